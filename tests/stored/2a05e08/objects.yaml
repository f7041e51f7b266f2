apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: warehouse-reserved
  namespace: data
spec:
  minHeadroom: 1
  countOn:
  - Placeholders
  template:
    spec:
      containers:
      - name: warehouse
        image: registry.example/warehouse:1
        resources:
          requests:
            cpu: '2'
            memory: 16Gi
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: training-scaled
  namespace: ml
spec:
  minHeadroom: 3
  countOn:
  - Autoscaler
  template:
    spec:
      containers:
      - name: train
        image: registry.example/train:1
        resources:
          requests:
            cpu: '4'
            memory: 16Gi
          limits:
            nvidia.com/gpu: '1'
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: inference
  namespace: ml
spec:
  minHeadroom: 2
  template:
    spec:
      resourceClaims:
      - name: gpu
        resourceClaimTemplateName: large-gpu
      containers:
      - name: server
        image: registry.example/server:1
        resources:
          requests:
            cpu: 250m
            memory: 1Gi
          claims:
          - name: gpu
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: peak
spec:
  scale:
  - toHPAMax: true
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: zone-loss
spec:
  lose: topology.kubernetes.io/zone
  countOn:
  - Placeholders
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: upgrade
spec:
  drain:
    nodeSelector:
      matchExpressions:
      - key: pool
        operator: In
        values:
        - general
        - cache
    batch: 1
  countOn:
  - Placeholders
  severity: Info
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata:
  name: spare
spec:
  nodeSelector:
    pool: spare
  limits:
    nodes: 3
    cpu: '16'
  node:
    labels:
      kubernetes.io/os: linux
    taints:
    - key: spare
      effect: NoSchedule
    allocatable:
      cpu: '8'
      memory: 32Gi
