# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: capacity-exporter-config
  namespace: "capacity-exporter"
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
data:
  config.yaml: |
    {}
