# This cluster's autoscaler publishes nothing, so its pools are declared.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata: {name: general}
spec:
  nodeSelector: {pool: general}
  limits: {nodes: 12}
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata: {name: gpu}
spec:
  nodeSelector: {pool: gpu}
  limits: {nodes: 4}
