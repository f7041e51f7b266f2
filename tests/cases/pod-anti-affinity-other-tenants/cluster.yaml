apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
    pool: one
spec: {}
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
    pool: one
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels:
    kubernetes.io/hostname: n3
    pool: two
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels:
    kubernetes.io/hostname: n4
    pool: three
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Pod
metadata:
  name: other-tenant
  labels:
    tenant: b
spec:
  containers:
  - name: main
    image: registry.example/app:1
    resources:
      requests:
        cpu: 100m
  nodeName: n3
status:
  phase: Running
