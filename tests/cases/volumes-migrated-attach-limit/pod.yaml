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
  - name: disk
    gcePersistentDisk:
      pdName: one
