# Cluster Autoscaler's groups are found by themselves. One at zero needs a description of its node.
# To try it without a cluster, in this folder:
#   capacity-exporter check --podspec cluster-autoscaler.yaml --max-status-age=0 \
#     --from cluster-autoscaler.yaml clusters/nodes.yaml clusters/cluster-autoscaler.yaml
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata:
  name: gpu
spec:
  group: aks-gpu-20394857-vmss
  node:
    labels: {pool: gpu, topology.kubernetes.io/zone: zone-a}
    taints:
      - {key: nvidia.com/gpu, effect: NoSchedule}
    allocatable: {cpu: 3900m, memory: 14Gi, nvidia.com/gpu: 1}
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: cluster-autoscaler
spec:
  minHeadroom: 10
  countOn: [Autoscaler]
  template:
    spec:
      containers:
        - name: app
          image: app
          resources:
            requests: {cpu: "1", memory: 1Gi}
