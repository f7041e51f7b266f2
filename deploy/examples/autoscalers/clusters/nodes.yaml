# An invented cluster of two full nodes. They belong to the pool in each of the autoscaler examples.
---
apiVersion: v1
kind: Node
metadata:
  name: worker-0
  labels:
    kubernetes.io/hostname: worker-0
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: medium
    karpenter.sh/nodepool: workers
    pool: workers
spec:
  providerID: azure:///subscriptions/0/resourceGroups/shop/providers/Microsoft.Compute/virtualMachineScaleSets/aks-workers-10293847-vmss/virtualMachines/0
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 14Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: shop-0, namespace: shop}
spec:
  nodeName: worker-0
  containers:
    - {name: app, image: app, resources: {requests: {cpu: 3500m}}}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels:
    kubernetes.io/hostname: worker-1
    topology.kubernetes.io/zone: zone-a
    node.kubernetes.io/instance-type: medium
    karpenter.sh/nodepool: workers
    pool: workers
spec:
  providerID: azure:///subscriptions/0/resourceGroups/shop/providers/Microsoft.Compute/virtualMachineScaleSets/aks-workers-10293847-vmss/virtualMachines/1
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 14Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: shop-1, namespace: shop}
spec:
  nodeName: worker-1
  containers:
    - {name: app, image: app, resources: {requests: {cpu: 3500m}}}
