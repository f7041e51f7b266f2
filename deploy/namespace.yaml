apiVersion: v1
kind: Namespace
metadata:
  name: capacity-exporter
  labels:
    pod-security.kubernetes.io/enforce: restricted
