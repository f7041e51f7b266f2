# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: capacity-exporter
  namespace: "capacity-exporter"
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
spec:
  # So that the job is the same whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: capacity-exporter
      app.kubernetes.io/instance: "capacity-exporter"
  endpoints:
    - port: http
      path: /metrics
