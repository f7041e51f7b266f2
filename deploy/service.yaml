# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  name: capacity-exporter
  namespace: "capacity-exporter"
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/instance: "capacity-exporter"
  ports:
    - name: http
      port: 9480
      targetPort: http
