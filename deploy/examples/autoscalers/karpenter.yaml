# The exporter discovers Karpenter's NodePools, so a probe or a scenario only has to set countOn: [Autoscaler].
# To try this without a cluster, run in this folder:
#   capacity-exporter check --podspec karpenter.yaml --from clusters/nodes.yaml clusters/karpenter.yaml
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: karpenter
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
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: peak-within-limits
spec:
  scale:
    - toHPAMax: true
  countOn: [Autoscaler]
