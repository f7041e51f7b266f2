apiVersion: v1
kind: Pod
metadata:
  name: app
  namespace: default
  labels:
    app: web
spec:
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: '1'
  volumes:
  - name: scratch
    ephemeral:
      volumeClaimTemplate:
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 5Gi
          storageClassName: disks
  - name: spill
    ephemeral:
      volumeClaimTemplate:
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 5Gi
          storageClassName: disks
