# A team that shares the GPU pool through Kueue.
---
apiVersion: v1
kind: Namespace
metadata: {name: research}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpu}
spec:
  nodeLabels: {pool: gpu}
  tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
---
# The quota is for two nodes, and the pool has one today.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: gpu
      resources:
      - {name: cpu, nominalQuota: '32'}
      - {name: memory, nominalQuota: 128Gi}
      - {name: nvidia.com/gpu, nominalQuota: '8'}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: training, namespace: research}
spec: {clusterQueue: research}
---
# This queue is held during the day.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: nightly, namespace: research}
spec: {clusterQueue: research, stopPolicy: Hold}
---
# Two jobs wait for the night, which is normal. The third asks for 12 GPUs, so it will never be admitted.
apiVersion: v1
kind: List
items:
- &waiting
  apiVersion: kueue.x-k8s.io/v1beta2
  kind: Workload
  metadata:
    name: job-sweep-a-4f2c1
    namespace: research
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: sweep-a, uid: sweep-a, controller: true}]
  spec:
    queueName: nightly
    podSets:
    - name: main
      count: 2
      template:
        spec:
          containers:
          - name: sweep
            image: registry.example/sweep:1
            resources:
              requests: {cpu: '4', memory: 16Gi}
              limits: {nvidia.com/gpu: '1'}
- <<: *waiting
  metadata:
    name: job-sweep-b-9d07e
    namespace: research
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: sweep-b, uid: sweep-b, controller: true}]
- <<: *waiting
  metadata:
    name: job-pretrain-61b8a
    namespace: research
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: pretrain, uid: pretrain, controller: true}]
  spec:
    queueName: training
    podSets:
    - name: main
      count: 3
      template:
        spec:
          containers:
          - name: pretrain
            image: registry.example/pretrain:1
            resources:
              requests: {cpu: '8', memory: 32Gi}
              limits: {nvidia.com/gpu: '4'}
---
# Can a job of two pods start? Kueue would admit four, but today's node runs only one.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: experiment, namespace: research}
spec:
  minHeadroom: 1
  template:
    metadata:
      labels: {kueue.x-k8s.io/queue-name: training}
      annotations: {kueue.x-k8s.io/pod-group-total-count: '2'}
    spec:
      containers:
      - name: experiment
        image: registry.example/experiment:1
        resources:
          requests: {cpu: '4', memory: 16Gi}
          limits: {nvidia.com/gpu: '1'}
