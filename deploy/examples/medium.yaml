# Is there room for five more ordinary services?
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
          image: app  # never pulled: no pod is created
          resources:
            requests: {cpu: 1, memory: 2Gi}
