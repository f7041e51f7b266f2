# Do five more medium-sized pods fit?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: medium
spec:
  minHeadroom: 5
  template:
    spec:
      containers:
        - name: app
          image: app  # this is never pulled, because no pod is created
          resources:
            requests: {cpu: 1, memory: 2Gi}
