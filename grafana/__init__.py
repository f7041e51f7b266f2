"""The dashboards as code. `python -m grafana.generate` writes their JSON."""

import warnings

# The SDK deprecates the classic schema, but that is the one that older Grafanas load too.
warnings.filterwarnings("ignore", "Prefer using dashboardv2")
