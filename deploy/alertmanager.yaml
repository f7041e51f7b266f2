# Merge these routes and inhibit_rules into your Alertmanager's configuration. They give one notification per cause.
route:
  receiver: default
  routes:
    # A cause raises one alert in each namespace that it affects, so that child routes can notify each team.
    - matchers: [alertname = CapacityShortage]
      group_by: [alertname, cluster, cause, where]
      group_wait: 2m
      group_interval: 15m
    # These alerts wait longer, so that a shortage that explains them has time to silence them.
    - matchers: [alertname =~ "Capacity(Probe|Scenario|Pool|Pods|Queue|Exporter).+"]
      group_by: [alertname, cluster]
      group_wait: 3m
      group_interval: 15m
receivers:
  - name: default

inhibit_rules:
  # A shortage already names the probes of its namespace and severity that have too little headroom.
  - source_matchers: [alertname = CapacityShortage]
    target_matchers: [alertname =~ "CapacityProbeHeadroom(Low|Exhausted)"]
    equal: [cluster, probe_namespace, severity]
  - source_matchers: [alertname = CapacityShortage, cause =~ "PoolLimit|ClusterLimit|PoolStuck", severity != info]
    target_matchers: [alertname = CapacityPoolCannotGrow]
    equal: [cluster, where]
  # CapacityProbeUnknown says the same as these alerts, and also names the workloads.
  - source_matchers: [alertname = CapacityProbeUnknown, reason = Pool, severity != info]
    target_matchers: [alertname = CapacityPoolCannotGrow, reason = Unknown]
    equal: [cluster, where]
  - source_matchers: [alertname = CapacityProbeUnknown, reason = Peak, severity != info]
    target_matchers: [alertname = CapacityScenarioNotReady, scenario = discovered/hpa-max]
    equal: [cluster]
  # While a zone is down, alerts about what another loss would do can wait, unless they are critical.
  - source_matchers: [alertname = CapacityShortage, cause = ZoneDown, severity != info]
    target_matchers:
      - alertname =~ "CapacityProbe(Failover.+|HeadroomRunningOut)|CapacityScenario(AtRisk|ZoneLoss|Upgrade)|CapacityPodsPending"
      - severity != critical
    equal: [cluster]
  # Send only the worst of one probe's alerts.
  - source_matchers: [alertname = CapacityProbeHeadroomExhausted]
    target_matchers: [alertname = CapacityProbeHeadroomLow]
    equal: [cluster, probe_namespace, probe]
  - source_matchers: [alertname =~ "CapacityProbeHeadroom(Low|Exhausted)"]
    target_matchers: [alertname =~ "CapacityProbeHeadroomRunningOut|CapacityProbeFailover.+"]
    equal: [cluster, probe_namespace, probe]
