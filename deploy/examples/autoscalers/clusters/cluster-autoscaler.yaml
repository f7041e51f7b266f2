# An invented status. In a real cluster, Cluster Autoscaler writes this ConfigMap, so do not apply it.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: kube-system}
data:
  status: |
    time: 2026-03-02 09:15:04.120731 +0000 UTC
    autoscalerStatus: Running
    clusterWide:
      health: {status: Healthy}
    nodeGroups:
    - name: aks-workers-10293847-vmss
      health: {status: Healthy, cloudProviderTarget: 2, minSize: 1, maxSize: 8, nodeCounts: {registered: {total: 2}}}
      scaleUp: {status: NoActivity}
    - name: aks-gpu-20394857-vmss
      health: {status: Healthy, cloudProviderTarget: 0, minSize: 0, maxSize: 3}
      scaleUp: {status: NoActivity}
