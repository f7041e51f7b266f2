# If any one zone is lost, does every pod fit on another node? This gives one alert for the whole cluster.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: zone-loss
spec:
  lose: topology.kubernetes.io/zone
---
# Could every HorizontalPodAutoscaler reach its maximum at the same time?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: peak
spec:
  scale:
    - toHPAMax: true
---
# Can the nodes be upgraded one at a time, without a blocked drain or pods that stay Pending?
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityScenario
metadata:
  name: upgrade
spec:
  drain:
    nodeSelector: {}
    batch: 1
  severity: Info
