# Does one large pod still fit? If the free room is scattered over many nodes, this fails long before the cluster is full.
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
          image: app  # this is never pulled, because no pod is created
          resources:
            requests: {cpu: 4, memory: 16Gi}
