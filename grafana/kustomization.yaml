# The dashboards as a ConfigMap, for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capacity-exporter
configMapGenerator:
  - name: capacity-exporter-dashboards
    files:
      - capacity-exporter-overview.json
      - capacity-exporter-probe.json
    options:
      # A new name for each change would leave the old dashboards behind, with the same uids.
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: capacity-exporter
        grafana_dashboard: "1"
