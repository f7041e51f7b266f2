# Do ten more small pods fit?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: small
spec:
  minHeadroom: 10
  template:
    spec:
      containers:
        - name: app
          image: app  # this is never pulled, because no pod is created
          resources:
            requests: {cpu: 150m, memory: 100Mi}
