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
kind: PersistentVolume
metadata:
  name: pv-data
spec:
  capacity:
    storage: 5Gi
  accessModes:
  - ReadWriteOncePod
  claimRef:
    namespace: default
    name: data
  csi:
    driver: csi.example.com
    volumeHandle: data
status:
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: default
  annotations:
    pv.kubernetes.io/bind-completed: 'yes'
spec:
  accessModes:
  - ReadWriteOncePod
  resources:
    requests:
      storage: 5Gi
  volumeName: pv-data
status:
  phase: Bound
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
  volumes:
  - name: data
    persistentVolumeClaim:
      claimName: data
status:
  phase: Pending
  nominatedNodeName: n1
