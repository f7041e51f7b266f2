apiVersion: v1
kind: Pod
metadata:
  name: app
  labels:
    tenant: a
spec:
  containers:
  - name: main
    image: registry.example/app:1
    resources:
      requests:
        cpu: '1'
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: pool
        labelSelector:
          matchExpressions:
          - key: tenant
            operator: Exists
        mismatchLabelKeys:
        - tenant
