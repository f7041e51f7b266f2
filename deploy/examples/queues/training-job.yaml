# Can an 8-node training job always start? The probe is Ok while Kueue would admit one more such job, and all 8 of its
# pods would then get a node. Apply it in the namespace of the LocalQueue, and set the chart's value rbac.queues.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: training-job
spec:
  minHeadroom: 1 # in whole jobs, because the template names a queue
  template:
    metadata:
      labels:
        kueue.x-k8s.io/queue-name: training # the LocalQueue
      annotations:
        kueue.x-k8s.io/pod-group-total-count: "8" # the pods of one job
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: trainer
          image: trainer
          resources:
            requests: {cpu: 32, memory: 256Gi}
            limits: {nvidia.com/gpu: 8}
