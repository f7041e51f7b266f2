# Is a GPU free, on a node that also has the cpu and memory to go with it?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: gpu
spec:
  minHeadroom: 1
  severity: Info
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: trainer
          image: trainer
          resources:
            requests: {cpu: 2, memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
