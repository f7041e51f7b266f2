# Is there room for ten more small pods?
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
          image: app  # never pulled: no pod is created
          resources:
            requests: {cpu: 150m, memory: 100Mi}
