# Can the Deployment "web" reach its HPA's maximum, and roll out an update? The requirement comes from the workload.
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityProbe
metadata:
  name: web
spec:
  workloadRef: {kind: Deployment, name: web}
