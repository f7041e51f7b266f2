# Merge these routes and inhibit_rules into your Alertmanager's configuration. With them, one cause is one notification.
route:
  receiver: default
  routes:
    # There is an alert for each namespace that a cause reaches, so that routes below this one can tell its team.
    - matchers: [alertname = CapacityShortage]
      group_by: [alertname, cluster, cause, where]
      group_wait: 2m
      group_interval: 15m
    # They wait longer, for the shortage that may explain them.
    - matchers: [alertname =~ "Capacity(Probe|Scenario|Pool|Pods|Exporter).+"]
      group_by: [alertname, cluster]
      group_wait: 3m
      group_interval: 15m
receivers:
  - name: default

inhibit_rules:
  # A probe that is low is named in a shortage of its own namespace and severity.
  - source_matchers: [alertname = CapacityShortage]
    target_matchers: [alertname =~ "CapacityProbeHeadroom(Low|Exhausted)"]
    equal: [cluster, probe_namespace, severity]
  - source_matchers: [alertname = CapacityShortage, cause =~ "PoolLimit|ClusterLimit|PoolStuck", severity != info]
    target_matchers: [alertname = CapacityPoolCannotGrow]
    equal: [cluster, where]
  # The alert about the workloads says the same, and names them.
  - source_matchers: [alertname = CapacityProbeUnknown, reason = Pool, severity != info]
    target_matchers: [alertname = CapacityPoolCannotGrow, reason = Unknown]
    equal: [cluster, where]
  - source_matchers: [alertname = CapacityProbeUnknown, reason = Peak, severity != info]
    target_matchers: [alertname = CapacityScenarioNotReady, scenario = discovered/hpa-max]
    equal: [cluster]
  # What another loss would do can wait until the zone is back, unless it pages.
  - source_matchers: [alertname = CapacityShortage, cause = ZoneDown, severity != info]
    target_matchers:
      - alertname =~ "CapacityProbe(Failover.+|HeadroomRunningOut)|CapacityScenario(AtRisk|ZoneLoss|Upgrade)|CapacityPodsPending"
      - severity != critical
    equal: [cluster]
  # Of one probe's alerts, only the worst.
  - source_matchers: [alertname = CapacityProbeHeadroomExhausted]
    target_matchers: [alertname = CapacityProbeHeadroomLow]
    equal: [cluster, probe_namespace, probe]
  - source_matchers: [alertname =~ "CapacityProbeHeadroom(Low|Exhausted)"]
    target_matchers: [alertname =~ "CapacityProbeHeadroomRunningOut|CapacityProbeFailover.+"]
    equal: [cluster, probe_namespace, probe]
