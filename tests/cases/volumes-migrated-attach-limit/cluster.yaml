apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
status:
  allocatable:
    cpu: '1'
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
    cpu: '1'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels:
    kubernetes.io/hostname: n3
status:
  allocatable:
    cpu: '1'
    memory: 16Gi
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels:
    kubernetes.io/hostname: n4
status:
  allocatable:
    cpu: '1'
    memory: 16Gi
    pods: '110'
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: n1
  annotations:
    storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/gce-pd
spec:
  drivers:
  - name: pd.csi.storage.gke.io
    nodeID: n1
    allocatable:
      count: 0
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: n2
spec:
  drivers:
  - name: pd.csi.storage.gke.io
    nodeID: n2
    allocatable:
      count: 0
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: n3
  annotations:
    storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/other
spec:
  drivers:
  - name: pd.csi.storage.gke.io
    nodeID: n3
    allocatable:
      count: 0
