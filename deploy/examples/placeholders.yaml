# If the cluster reserves room with placeholder pods of negative priority, this probe counts that room as headroom.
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
