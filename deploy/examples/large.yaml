# Is there still a gap for one big pod? Fragmentation shows here long before the cluster is full.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: large
spec:
  minHeadroom: 1
  template:
    spec:
      containers:
        - name: app
          image: app  # never pulled: no pod is created
          resources:
            requests: {cpu: 4, memory: 16Gi}
