"""What an operator installs: the chart, the manifests, the alerts, the dashboards and the image."""
