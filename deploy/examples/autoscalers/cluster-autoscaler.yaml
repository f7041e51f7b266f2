# The exporter discovers Cluster Autoscaler's node groups. If a group has no nodes, describe its node in a CapacityPool.
# To try this without a cluster, run in this folder:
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
