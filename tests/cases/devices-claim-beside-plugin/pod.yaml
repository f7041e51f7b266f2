apiVersion: v1
kind: Pod
metadata:
  name: app
  namespace: shop
  labels:
    app: web
    version: v2
spec:
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: '1'
      limits:
        example.com/accel: '1'
  resourceClaims:
  - name: own-0
    resourceClaimTemplateName: own-0
  - name: own-1
    resourceClaimTemplateName: own-1
  initContainers:
  - name: warm
    image: registry.example/app:1
    resources:
      limits:
        example.com/accel: '1'
