# In a cluster that keeps its spare room in placeholder pods of negative priority, count that room as headroom.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: placeholders
spec:
  minHeadroom: 4
  countOn: [Placeholders]
  template:
    spec:
      containers:
        - name: app
          image: app
          resources:
            requests: {cpu: "1", memory: 2Gi}
