# How far can a service that is spread evenly over zones grow, today and after losing a zone?
# To ask whether all the pods that are running now would fit on other nodes, use scenarios.yaml.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: zone-spread
spec:
  minHeadroom: 6
  groupBy: [topology.kubernetes.io/zone]
  survive: [topology.kubernetes.io/zone]
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
      containers:
        - name: web
          image: web
          resources:
            requests: {cpu: 500m, memory: 512Mi}
