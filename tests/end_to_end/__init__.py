"""The suites that run real programs: a control plane, Prometheus, Alertmanager and Helm."""
