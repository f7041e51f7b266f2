# A Job of two pods for Kueue's LocalQueue training. Before you submit it, ask whether it would be admitted and run:
#   capacity-exporter check --podspec job.yaml -n research
apiVersion: batch/v1
kind: Job
metadata:
  name: experiment
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: trainer
          resources:
            requests: {cpu: 4, memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
