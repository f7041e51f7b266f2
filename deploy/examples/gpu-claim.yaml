# Is there a free GPU that has more than 20Gi of memory? This is for GPUs that use dynamic resource allocation (DRA).
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: large-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: device.capacity["gpu.nvidia.com"].memory.isGreaterThan(quantity("20Gi"))
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: gpu-claim
spec:
  minHeadroom: 1
  severity: Info
  template:
    spec:
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: large-gpu}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: server
          image: server
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            claims: [{name: gpu}]
