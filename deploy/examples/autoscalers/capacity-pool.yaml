# If the autoscaler publishes no status, as in some managed clusters, declare its pool in a CapacityPool.
# To try this without a cluster, run in this folder:
#   capacity-exporter check --podspec capacity-pool.yaml --from capacity-pool.yaml clusters/nodes.yaml
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata:
  name: workers
spec:
  nodeSelector: {pool: workers}
  limits: {nodes: 6}
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: declared-pool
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
