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
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            app: db
        namespaceSelector:
          matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: NotIn
            values:
            - blog
