apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '110'
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: disks
provisioner: csi.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: claims
  namespace: default
spec:
  hard:
    persistentvolumeclaims: '3'
status:
  hard:
    persistentvolumeclaims: '3'
  used:
    persistentvolumeclaims: '0'
