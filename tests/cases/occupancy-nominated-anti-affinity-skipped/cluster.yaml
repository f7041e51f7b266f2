apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
status:
  allocatable:
    cpu: '3'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
status:
  allocatable:
    cpu: '2'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Pod
metadata:
  name: nominee
  namespace: default
  labels:
    app: cache
spec:
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: 100m
  nodeSelector:
    pool: none
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            app: web
status:
  phase: Pending
  nominatedNodeName: n1
