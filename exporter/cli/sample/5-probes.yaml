# Each probe shows something that a sum of requests would miss.
---
# Can the autoscaler reach its maximum, with the injected sidecar counted? And what is left without a zone?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: web, namespace: shop}
spec:
  workloadRef: {kind: Deployment, name: web}
  groupBy: [topology.kubernetes.io/zone]
  survive: [topology.kubernetes.io/zone]
---
# Three anti-affine replicas fill three nodes, so the next rollout will hang.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: cache, namespace: shop}
spec:
  workloadRef: {kind: Deployment, name: cache}
  severity: Critical
---
# Plenty of memory is free, but no gap is this large until the placeholders give way.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: warehouse, namespace: data}
spec:
  minHeadroom: 1
  template:
    spec:
      containers:
      - name: warehouse
        image: registry.example/warehouse:1
        resources:
          requests: {cpu: '2', memory: 16Gi}
---
# The same pod, in a cluster that keeps its spare room in placeholders on purpose.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: warehouse-reserved, namespace: data}
spec:
  minHeadroom: 1
  countOn: [Placeholders]
  template:
    spec:
      containers:
      - name: warehouse
        image: registry.example/warehouse:1
        resources:
          requests: {cpu: '2', memory: 16Gi}
---
# Two of its pods have no node, and it must not wait for new nodes.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: finetune, namespace: ml}
spec:
  workloadRef: {kind: Job, name: finetune}
  countOn: []
---
# Spread over zones and over spot and on-demand nodes: the scheduler's order of placement stops short of the best.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: balanced, namespace: shop}
spec:
  template:
    metadata:
      labels: {app: balanced}
    spec:
      containers:
      - name: balanced
        image: registry.example/balanced:1
        resources:
          requests: {cpu: 250m, memory: 256Mi}
      topologySpreadConstraints:
      - &spread
        topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: balanced}
      - {<<: *spread, topologyKey: capacity-type}
---
# It asks for nothing; a LimitRange gives it 100m, and the quota runs out before the nodes do.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: no-requests, namespace: dev}
spec:
  minHeadroom: 5
  severity: Info
  template:
    spec:
      containers:
      - {name: tool, image: 'registry.example/tool:1'}
---
# Three GPUs are free, but memory runs out first.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: training, namespace: ml}
spec:
  minHeadroom: 1
  template:
    spec:
      containers:
      - name: train
        image: registry.example/train:1
        resources:
          requests: {cpu: '4', memory: 16Gi}
          limits: {nvidia.com/gpu: '1'}
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists}
---
# The same pod, counting on the GPU pool: the Pending pods get their node first, and the rest is headroom.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: training-scaled, namespace: ml}
spec:
  minHeadroom: 3
  countOn: [Autoscaler]
  template:
    spec:
      containers:
      - name: train
        image: registry.example/train:1
        resources:
          requests: {cpu: '4', memory: 16Gi}
          limits: {nvidia.com/gpu: '1'}
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists}
---
# A GPU by a device claim: three of the four are large enough.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: inference, namespace: ml}
spec:
  minHeadroom: 2
  template:
    spec:
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: large-gpu}
      containers:
      - name: server
        image: registry.example/server:1
        resources:
          requests: {cpu: 250m, memory: 1Gi}
          claims: [{name: gpu}]
---
# A general measure of room.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: small, namespace: default}
spec:
  minHeadroom: 50
  groupBy: [pool]
  survive: [kubernetes.io/hostname]
  template:
    spec:
      containers:
      - name: small
        image: registry.example/small:1
        resources:
          requests: {cpu: 150m, memory: 100Mi}
---
# A slip never reads as a pod that asks for nothing.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata: {name: typo, namespace: dev}
spec:
  template:
    spec:
      containers:
      - name: app
        image: registry.example/app:1
        resources:
          reqests: {cpu: '1'}
