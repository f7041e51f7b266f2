# For an autoscaler that publishes nothing, such as that of a managed cluster which hides its status: declare the pool.
# To try it without a cluster, in this folder:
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
