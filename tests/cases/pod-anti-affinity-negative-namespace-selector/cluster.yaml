apiVersion: v1
kind: Namespace
metadata:
  name: blog
  labels:
    kubernetes.io/metadata.name: blog
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
status:
  allocatable:
    cpu: '2'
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
  name: db
  namespace: blog
  labels:
    app: db
spec:
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: '1'
  nodeName: n1
status:
  phase: Running
---
apiVersion: v1
kind: Pod
metadata:
  name: picky
  namespace: blog
  labels:
    app: cache
spec:
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: '1'
  nodeName: n2
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            app: web
        namespaceSelector:
          matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: NotIn
            values:
            - default
status:
  phase: Running
