# Two workers publish GPUs for dynamic resource allocation, of which only the larger suit the model server.
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors:
  - cel: {expression: device.driver == "gpu.nvidia.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: worker-a1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: worker-a1
  pool: {name: worker-a1, generation: 1, resourceSliceCount: 1}
  devices:
  - {name: gpu-0, attributes: {productName: {string: NVIDIA L4}}, capacity: {memory: {value: 23034Mi}}}
  - {name: gpu-1, attributes: {productName: {string: NVIDIA L4}}, capacity: {memory: {value: 23034Mi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: worker-b1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: worker-b1
  pool: {name: worker-b1, generation: 1, resourceSliceCount: 1}
  devices:
  - {name: gpu-0, attributes: {productName: {string: NVIDIA L4}}, capacity: {memory: {value: 23034Mi}}}
  - {name: gpu-1, attributes: {productName: {string: Tesla T4}}, capacity: {memory: {value: 15Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-gpu, namespace: ml}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.nvidia.com
          selectors:
          - cel: {expression: 'device.capacity["gpu.nvidia.com"].memory.isGreaterThan(quantity("20Gi"))'}
