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
  initContainers:
  - name: ports
    image: registry.example/app:1
    resources: {}
    ports:
    - containerPort: 443
      hostPort: 443
    restartPolicy: Always
  resourceClaims:
  - name: own-0
    resourceClaimTemplateName: own-0
  - name: own-1
    resourceClaimTemplateName: own-1
  - name: common
    resourceClaimName: common
  schedulerName: batch
