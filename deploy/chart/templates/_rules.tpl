{{/*
The alert rules. Prometheus's own template actions are written << >>, since Helm would take {{ }} for its own.

Every condition is wrapped in last_over_time(...[hold]). That carries an alert over a failed scrape, a restart or a
brief recovery, as keep_firing_for would on newer servers only.

A condition that reads a series of every probe is recorded first, since a subquery would read thousands of them again
at each of its steps. A record that ends in :timestamp holds the time of the scrape in which its condition was true.
The description looks up all its figures in that one scrape, so they always belong together.
*/}}
{{- define "capacity-exporter.rules" -}}
{{- $config := .Values.prometheusRule }}
{{- $hold := $config.hold }}
{{- $replica := "instance, pod, node, namespace" }}
{{- $required := "instance:capacity_probe_required_instances:max" }}
{{- $scraped := "instance:capacity_probe_info:timestamp" }}
{{- $low := "instance:capacity_probe_headroom_low:timestamp" }}
{{- $exhausted := "instance:capacity_probe_headroom_exhausted:timestamp" }}
{{- $failoverLow := "instance:capacity_probe_failover_headroom_low:timestamp" }}
{{- $runningOut := "probe:capacity_probe_spare_instances:running_out" }}
{{- $lacking := "instance:capacity_probe_shortage_instances:lasting" }}
{{- $notReady := "probe:capacity_probe_ready:none" }}
{{- $unaccounted := "instance:capacity_pending_pods:unaccounted" }}
{{- $atRisk := "instance:capacity_scenario_at_risk:timestamp" }}
{{- $tight := "pool:capacity_scenario_tight_pods:group" }}
{{- $lastingTight := "pool:capacity_scenario_tight_pods:lasting" }}
{{- $problem := "object:capacity_scenario_problem_pods:max" }}
{{- $lastingProblem := "object:capacity_scenario_problem_pods:lasting" }}
{{- $shortRunway := "pool_resource:capacity_pool_runway_weeks:short" }}
{{- $current := "job:capacity_exporter_current:group" }}
{{- /* A discovered probe is called KIND/NAME. */}}
{{- $written := "{probe=~\"[^/]+\"}" }}
{{- $shortage := "capacity_probe_shortage_instances" }}
{{- $why := "cause, where, limited_by, source" }}
{{- $nodeStartTime := $config.nodeStartTime }}
{{- $headroom := "capacity_probe_headroom_instances" }}
{{- $spare := "probe:capacity_probe_spare_instances:max" }}
{{- $onAutoscaler := "capacity_probe_counts_on{source=\"Autoscaler\"}" }}
{{- /* While nodes start, the headroom dips: those on order are no room, and their pods are not placed yet. */}}
{{- $nodesMayStart := printf "(%s and ignoring (source, reason, pool, basis) capacity_probe_scale_limited_by) unless ignoring (source, %s) %s offset %s < 0" $onAutoscaler $replica $spare $nodeStartTime }}
{{- $up := printf "up{job=%q}" $config.job }}
{{- $probeLabels := dict "namespace" "<< $labels.probe_namespace >>" "severity" "<< $labels.severity >>" }}
{{- $exporterLabels := dict "namespace" .Release.Namespace "severity" "warning" -}}
groups:
  - name: capacity-exporter
    rules:
      # The largest requirement of each probe with alerts of its own: a CapacityProbe, or a workload with a min-headroom.
      - record: {{ $required }}
        expr: |
          max without (source) (capacity_probe_required_instances > 0)
          and ignoring (source) (
            capacity_probe_required_instances{{ $written }} or capacity_probe_required_instances{source="spec"}
          )
      # The headroom less that requirement. Its history outlives the exporter's pods.
      - record: {{ $spare }}
        expr: |
          max without ({{ $replica }}) ({{ $headroom }} - {{ $required }})
      - record: {{ $scraped }}
        expr: |
          max without (workload_kind, workload_name) (
            timestamp(capacity_probe_info) and ignoring (severity, workload_kind, workload_name) {{ $required }}
          )
      - record: {{ $low }}
        expr: |
          {{ $scraped }} and ignoring (severity) (
            {{ $headroom }} < {{ $required }}
            unless ignoring (source) (
              {{ $nodesMayStart }}
            )
          )
      - record: {{ $exhausted }}
        expr: |
          {{ $low }} and ignoring (severity) {{ $headroom }} == 0
      - record: {{ $failoverLow }}
        expr: |
          0 * (capacity_probe_failover_instances < ignoring (topology_key) group_left () {{ $required }})
          + ignoring (topology_key, severity) group_left (severity) topk without (severity) (1, {{ $scraped }})
      # Two periods must agree, so that one big deployment is no trend. And half of the spare room must have gone
      # since this time yesterday, so that the daily rush is none either.
      - record: {{ $runningOut }}
        expr: |
          {{ $spare }} >= 0
          and predict_linear({{ $spare }}[3h], 86400) < 0
          and predict_linear({{ $spare }}[3h] offset 3h, 86400) < 0
          unless 2 * {{ $spare }} >= min_over_time({{ $spare }}[2h] offset 23h)
      # Only with --discover. Near a limit the headroom dips while nodes start, so such a cause must last longer.
      # A zone's nodes must have been down for a while too, since their alert has no wait of its own.
      - record: {{ $lacking }}
        expr: |
          (
            {{ $shortage }}{cause!~"PoolLimit|ClusterLimit|ZoneDown"}
            or {{ $shortage }}{cause="ZoneDown"}
              and on (cluster, job, cause, where) {{ $shortage }}{cause="ZoneDown"} offset {{ $config.zoneDownTime }}
            or {{ $shortage }}{cause=~"PoolLimit|ClusterLimit"}
              and on (cluster, job, cause, where) {{ $shortage }}{cause=~"PoolLimit|ClusterLimit"} offset {{ $nodeStartTime }}
          )
          * ignoring ({{ $why }}, severity, workload_kind, workload_name) group_left (severity)
            topk without (severity, workload_kind, workload_name) (1,
              capacity_probe_info and ignoring ({{ $why }}, severity, workload_kind, workload_name) {{ $shortage }}
            )
          and on (cluster, job) capacity_exporter_discovered_probes
      # A stale exporter makes every probe unready, and has one alert of its own.
      - record: {{ $notReady }}
        expr: |
          max without ({{ $replica }}) (
            capacity_probe_ready unless ignoring (probe_namespace, probe) capacity_exporter_stale == 1
          ) == 0
      # Not for a namespace in which CapacityShortage accounts for every such pod, nor for the pods of queued jobs.
      - record: {{ $unaccounted }}
        expr: |
          {{- if $config.alerts.CapacityQueueJobsBlocked.enabled }}
          (capacity_pending_pods - capacity_queue_pending_pods or capacity_pending_pods) > 0
          {{- else }}
          capacity_pending_pods > 0
          {{- end }}
          unless ignoring (reason, resource) (
            sum without (reason, resource) (capacity_pending_pods)
            <= ignoring (probe_namespace) label_replace(
              sum without (workload_kind, workload_name) (max without (probe, severity) (
                (capacity_probe_pending_pods and ignoring ({{ $why }}) {{ $shortage }})
                * ignoring (severity, workload_kind, workload_name) group_right () capacity_probe_info
              )),
              "pod_namespace", "$1", "probe_namespace", "(.+)"
            )
            and on (cluster, job) capacity_exporter_discovered_probes
          )
      # The discovered scenarios alert in their workloads' namespaces.
      - record: {{ $atRisk }}
        expr: |
          timestamp(capacity_scenario_info) and ignoring (severity) capacity_scenario_fits{scenario!~".+/.+"} == 0
      - record: {{ $tight }}
        expr: |
          group without (scenario, {{ $replica }}) (capacity_scenario_tight_pods{scenario="discovered/hpa-max"})
      - record: {{ $lastingTight }}
        expr: |
          {{ $tight }} and count_over_time({{ $tight }}[6h:5m]) >= 6
      # A rollout, a pod that is starting or a pod that runs for some minutes is no problem of the next upgrade.
      - record: {{ $problem }}
        expr: |
          max without ({{ $replica }}) (capacity_scenario_problem_pods)
      - record: {{ $lastingProblem }}
        expr: |
          {{ $problem }} and ignoring (reason) count_over_time((max without (reason) ({{ $problem }}))[60m:5m]) >= 9
      {{- include "capacity-exporter.runwayRecords" (dict "replica" $replica "weeks" $config.runwayWeeks) | nindent 6 }}
      # The overview dashboard reads this too, to tell "no alert fires" from "these rules are not loaded".
      - record: {{ $current }}
        expr: |
          group by (cluster, job) (
            capacity_exporter_stale == 0
            unless time() - capacity_exporter_last_cycle_timestamp_seconds > {{ max 600 (mul 3 (include "capacity-exporter.settings" $ | fromYaml).interval) }}
          )
      {{- /* A zone that is down is told sooner. Its wait is in its record, since the hold would carry a blip past a short `for`. */}}
      {{- $atOnce := mergeOverwrite (deepCopy $config) (dict "alerts" (dict "CapacityShortage" (dict "for" "0m"))) }}
      {{- with include "capacity-exporter.alert" (list $atOnce "CapacityShortage" (merge (dict "cause" "ZoneDown") $probeLabels)) }}
      {{- . | nindent 6 }}
          {{- include "capacity-exporter.shortageText" (dict "record" $lacking "hold" $hold) | nindent 10 }}
        expr: |
          count without (probe) (max without (limited_by, source, {{ $replica }}) (
            last_over_time({{ $lacking }}{cause="ZoneDown"}[{{ $hold }}])
          ))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityShortage" $probeLabels) }}
      {{- . | nindent 6 }}
          {{- include "capacity-exporter.shortageText" (dict "record" $lacking "hold" $hold) | nindent 10 }}
        expr: |
          count without (probe) (max without (limited_by, source, {{ $replica }}) (
            last_over_time({{ $lacking }}{cause!="ZoneDown"}[{{ $hold }}])
          ))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeHeadroomLow" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: A probe has less headroom than it requires.
          description: >-
            {{- include "capacity-exporter.probeText" (dict "record" $low "hold" $hold "room" $headroom) | nindent 12 }}
        expr: |
          group without ({{ $replica }}) (last_over_time({{ $low }}[{{ $hold }}]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeHeadroomExhausted" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: A probe that requires headroom has none left.
          description: >-
            {{- include "capacity-exporter.probeText" (dict "record" $exhausted "hold" $hold "room" $headroom) | nindent 12 }}
        expr: |
          group without ({{ $replica }}) (last_over_time({{ $exhausted }}[{{ $hold }}]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeHeadroomRunningOut" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: A probe's headroom is falling, and at this rate will be below its requirement within a day.
          description: >-
            {{- include "capacity-exporter.probeText" (dict "record" $scraped "hold" $hold "room" $headroom "more" "At the current rate, too few will fit within a day.") | nindent 12 }}
        expr: |
          group without ({{ $replica }}) (last_over_time({{ $scraped }}[{{ $hold }}]))
          and ignoring (severity) last_over_time({{ $runningOut }}[30m])
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeFailoverHeadroomLow" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: If one zone, node or other topology domain is lost, a probe has less headroom than it requires.
          description: >-
            {{- include "capacity-exporter.probeText" (dict "record" $failoverLow "hold" $hold "room" "capacity_probe_failover_instances") | nindent 12 }}
        expr: |
          group without ({{ $replica }}) (last_over_time({{ $failoverLow }}[{{ $hold }}]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeFailoverUnplacedPods" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: If one zone, node or other topology domain is lost, some of its pods stay Pending.
          description: >-
            Probe << $labels.probe_namespace >>/<< $labels.probe >> finds that if one {{ include "capacity-exporter.domainWord" "$labels.topology_key" }} is lost,
            << printf "%.0f" $value >> pod<< if ne $value 1.0 >>s<< end >>
            << if printf "capacity_probe_failover_verdict{cluster=%q,probe_namespace=%q,probe=%q,topology_key=%q,verdict='Tight'}" $labels.cluster $labels.probe_namespace $labels.probe $labels.topology_key | query >>may stay
            <<- else if eq $value 1.0 >>stays<< else >>stay<< end >> Pending.
            <<- $now := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q}" $labels.cluster $labels.job $labels.probe_namespace $labels.probe >>
            {{- include "capacity-exporter.problemText" "$now" | nindent 12 }}
        # Never critical: the pods may be anyone's.
        expr: |
          max without ({{ $replica }}) (last_over_time(label_replace(
            (capacity_probe_failover_stranded_pods > 0)
            * ignoring (topology_key, severity, workload_kind, workload_name) group_left (severity)
              topk without (severity, workload_kind, workload_name) (1, capacity_probe_info{{ $written }}),
            "severity", "warning", "severity", "critical"
          )[{{ $hold }}:]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeNotReady" (merge (dict "severity" "warning") $probeLabels)) }}
      {{- . | nindent 6 }}
          summary: The exporter cannot evaluate a probe, so the probe's headroom alerts cannot fire.
          description: >-
            The exporter cannot evaluate probe << $labels.probe_namespace >>/<< $labels.probe >>. To see why, run:
            << if match "/" $labels.probe >>capacity-exporter check --all -n << $labels.probe_namespace >>
            <<- else >>kubectl describe cprobe -n << $labels.probe_namespace >> << $labels.probe >><< end >>
        expr: |
          last_over_time({{ $notReady }}[{{ $hold }}])
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityProbeUnknown" $probeLabels) }}
      {{- . | nindent 6 }}
          summary: The exporter cannot tell whether workloads have enough headroom, so a shortage could go unnoticed.
          description: >-
            << if eq $labels.reason "Unreadable" >>The exporter cannot read the cluster's << $labels.where >>.
            <<- if match "[.](kueue[.]x-k8s[.]io|volcano[.]sh)$|^(podgroups|workloads)[.]scheduling[.]" $labels.where >> The chart's value rbac.queues grants that right.<< end >>
            <<- else if eq $labels.reason "Pool" >>The node size or the limit of << with $labels.where >>pool << . >><< else >>a pool<< end >> is unknown.
            <<- else if eq $labels.reason "Loss" >>The headroom after the loss of one {{ include "capacity-exporter.domainWord" "$labels.where" }} is unknown.
            <<- else if eq $labels.reason "Peak" >>The exporter cannot tell whether all HPAs can reach their maximums at once.
            <<- else if eq $labels.reason "Queue" >>It is unknown whether << with $labels.where >>queue << . >><< else >>a queue<< end >> would admit more jobs.
            <<- else >>The exporter's files describe only a part of the cluster.<< end >>
            In namespace << $labels.probe_namespace >>, << printf "%.0f" $value >> probe<< if ne $value 1.0 >>s<< end >> may have too little headroom:
            <<- range $number, $probe := printf "topk(10, max by (probe) (last_over_time(capacity_probe_unknown{cluster=%q,probe_namespace=%q,reason=%q,where=%q}[{{ $hold }}])))" $labels.cluster $labels.probe_namespace $labels.reason $labels.where | query | sortByLabel "probe" >>
            <<- if $number >>,<< end >> << $probe.Labels.probe >><< end >>.
        expr: |
          count without (probe) (max without ({{ $replica }}) (last_over_time(capacity_probe_unknown[{{ $hold }}])))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityScenarioAtRisk" (merge (dict "severity" "<< $labels.severity >>") $exporterLabels)) }}
      {{- . | nindent 6 }}
          summary: If a scenario happens, pods may stay Pending, a workload may have an outage, or a drain may be blocked.
          description: >-
            << $scenario := printf "cluster=%q,job=%q,scenario=%q" $labels.cluster $labels.job $labels.scenario ->>
            Scenario << $labels.scenario >>
            <<- range printf "topk(1, last_over_time({{ $atRisk }}{%s}[{{ $hold }}]))" $scenario | query >>
            <<- $scrape := printf "{%s,instance=%q} @ %.3f" $scenario .Labels.instance .Value >>
            << range printf "topk(1, capacity_scenario_verdict%s)" $scrape | query >>is << .Labels.verdict >>.<< else >>does not fit.<< end >>
            <<- range $left := printf "sort(bottomk(3, capacity_scenario_outage_replicas{state='left',%s))" (slice $scrape 1) | query >>
            If << $left.Labels.domain >> is lost, << $left.Labels.workload_namespace >>/<< $left.Labels.workload >> has << printf "%.0f" $left.Value >>
            <<- range printf "max(capacity_scenario_outage_replicas{state='wanted',workload_namespace=%q,workload=%q,%s)" $left.Labels.workload_namespace $left.Labels.workload (slice $scrape 1) | query >> of its << printf "%.0f" .Value >><< end >> replicas left.<< end >>
            <<- range printf "sort_desc(topk(3, capacity_scenario_workload_unplaced_pods%s))" $scrape | query >>
            << .Labels.workload_namespace >>/<< .Labels.workload >> lacks room for << printf "%.0f" .Value >> pod<< if ne .Value 1.0 >>s<< end >>
            because of << .Labels.reason >><< with .Labels.resource >> (<< . >>)<< end >>.<< end >>
            <<- range printf "sort_desc(topk(3, capacity_scenario_tight_pods%s))" $scrape | query >>
            Up to << printf "%.0f" .Value >> pod<< if ne .Value 1.0 >>s<< end >> may stay Pending<< with .Labels.pool >> in pool << . >><< end >>, depending on the order in which pods are scheduled.<< end >>
            <<- range printf "max(capacity_scenario_blocking_budgets%s) > 0" $scrape | query >>
            << printf "%.0f" .Value >> << if eq .Value 1.0 >>PodDisruptionBudget blocks<< else >>PodDisruptionBudgets block<< end >> the drain.<< end >><< end >>
            For details, run: kubectl describe cscenario << $labels.scenario >>
        expr: |
          group without ({{ $replica }}) (last_over_time({{ $atRisk }}[{{ $hold }}]))
      {{- end }}
      {{- range $name := list "CapacityScenarioZoneLoss" "CapacityScenarioUpgrade" }}
      {{- $isLoss := eq $name "CapacityScenarioZoneLoss" }}
      {{- $scenario := $isLoss | ternary "discovered/zone-loss" "discovered/upgrade" }}
      {{- with include "capacity-exporter.alert" (list $config $name (dict "namespace" "<< $labels.workload_namespace >>" "severity" (get $config.alerts $name).severity)) }}
      {{- . | nindent 6 }}
          summary: {{ $isLoss | ternary "If a zone is lost, some workloads have an outage or cannot replace their pods." "The next upgrade of the nodes would be blocked, or would leave workloads without some of their pods." }}
          description: >-
            {{ $isLoss | ternary "If a zone were lost" "If the nodes were upgraded" }}, namespace << $labels.workload_namespace >> would have << printf "%.0f" $value >> problem<< if ne $value 1.0 >>s<< end >>.
            <<- range printf "topk by (object) (1, last_over_time({{ $lastingProblem }}{cluster=%q,job=%q,scenario=%q,workload_namespace=%q}[30m]))" $labels.cluster $labels.job $labels.scenario $labels.workload_namespace | query | sortByLabel "object" >>
            << .Labels.object >>
            << if eq .Labels.reason "Outage" >>would have an outage, with << printf "%.0f" .Value >> of its replicas down.
            <<- else if eq .Labels.reason "DisruptionBudget" >>would never allow an eviction.
            <<- else if eq .Labels.reason "NoController" >>has no controller, so a drain would stop at this pod, or delete it with no replacement.
            <<- else >>would be missing << printf "%.0f" .Value >> pod<< if ne .Value 1.0 >>s<< end >> (limited by << .Labels.reason >>).<< end >><< end >>
            For details, run: capacity-exporter plan
            {{ $isLoss | ternary "--lose topology.kubernetes.io/zone" "--drain-selector kubernetes.io/hostname --batch 1 --surge-nodes 1" }}
        expr: |
          count without (object) (max without (reason) (
            last_over_time({{ $lastingProblem }}{scenario={{ quote $scenario }}}[30m])
          ))
      {{- end }}
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityPoolTight" (merge (dict "severity" "info") $exporterLabels)) }}
      {{- . | nindent 6 }}
          summary: A node pool may be too small for every HPA to reach its maximum at once.
          description: >-
            With every HPA at its maximum, a few pods may stay Pending<< with $labels.pool >> in pool << . >><< end >>,
            depending on the order in which they are scheduled. No workload is short now.
            To see an order that leaves pods Pending, run: capacity-exporter plan --scale hpa-max
        # Near its limit a pool is tight in one evaluation and not in the next, as pods move. So the alert waits for
        # half an hour in all, and ends only after some hours without.
        expr: |
          group without () (last_over_time({{ $lastingTight }}[6h]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityPoolRunwayShort" (merge (dict "severity" "info") $exporterLabels)) }}
      {{- . | nindent 6 }}
          summary: At the rate at which its pods' requests are growing, a node pool will be full within a few weeks.
          description: >-
            << with $labels.pool >>Pool << . >><< else >>The group of nodes that are in no pool<< end >>
            << if eq $value 0.0 >>has run<< else >>will run<< end >> out of
            << range printf "bottomk(1, last_over_time({{ $shortRunway }}{cluster=%q,job=%q,pool=%q}[1d]))" $labels.cluster $labels.job $labels.pool | query >><< .Labels.resource >><< else >>room<< end >>
            <<- if gt $value 0.0 >> in about << printf "%.1f" $value >> weeks, if its requests keep growing as they did last week<< end >>.
            This already counts the nodes that the autoscaler can add. For today's figures, run: capacity-exporter pools
        # It lasts a day, which carries it over a restart or an outage of the exporter.
        expr: |
          min without (resource, unit) (last_over_time({{ $shortRunway }}[1d]))
      {{- end }}
      {{- $notReadySeverity := printf "<< if eq $labels.scenario `discovered/zone-loss` >>%s<< else if eq $labels.scenario `discovered/upgrade` >>%s<< else >>warning<< end >>" $config.alerts.CapacityScenarioZoneLoss.severity $config.alerts.CapacityScenarioUpgrade.severity }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityScenarioNotReady" (merge (dict "severity" $notReadySeverity) $exporterLabels)) }}
      {{- . | nindent 6 }}
          summary: The exporter cannot evaluate a scenario, so the scenario's alert cannot fire.
          description: >-
            The exporter cannot evaluate scenario << $labels.scenario >>. To see why, run:
            << if eq $labels.scenario "discovered/hpa-max" >>capacity-exporter check --all -A
            <<- else if match "/" $labels.scenario >>kubectl logs -n {{ $.Release.Namespace }} -l app.kubernetes.io/name=capacity-exporter --tail=-1
            <<- else >>kubectl describe cscenario << $labels.scenario >><< end >>
        expr: |
          last_over_time((
            max without ({{ $replica }}) (
              capacity_scenario_ready unless ignoring (scenario) capacity_exporter_stale == 1
            ) == 0
          )[{{ $hold }}:])
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityPoolCannotGrow" (merge (dict "where" "<< $labels.pool >>") $exporterLabels)) }}
      {{- . | nindent 6 }}
          summary: A node pool that probes count on is stuck or at its limit, or the exporter cannot tell how far it can grow.
          description: >-
            << printf "%.0f" $value >> << if eq $value 1.0 >>probe counts<< else >>probes count<< end >> on << with $labels.pool >>pool << . >><< else >>the autoscaler<< end >>, which
            << if eq $labels.reason "Backoff" >>is stuck: the autoscaler is backing off after it failed to add a node.
            <<- else if eq $labels.reason "Unknown" >>has an unknown node size or limit. Until that is known, the headroom alerts of such probes have the severity info.
            <<- else >>is at its limit. No other pool can add a suitable node.<< end >>
            <<- range printf "topk(1, last_over_time(capacity_probe_scale_limited_by{cluster=%q,pool=%q,reason=%q}[20m]))" $labels.cluster $labels.pool $labels.reason | query >>
            For details, run: kubectl describe cprobe -n << .Labels.probe_namespace >> << .Labels.probe >><< end >>
        # A backoff clears by itself, fixed or not, and the next attempt hides it for up to 15 minutes.
        expr: |
          count without (probe_namespace, probe) (max without (basis, {{ $replica }}) (
            last_over_time((
              capacity_probe_scale_limited_by{reason="Backoff"}
              and ignoring (reason, pool, basis, source) {{ $onAutoscaler }}
            )[20m:])
            or last_over_time((
              (
                capacity_probe_scale_limited_by{reason="Unknown"}
                or capacity_probe_scale_limited_by{reason=~"PoolLimit|ClusterLimit"}
                  and ignoring (reason, pool, basis)
                  capacity_probe_scalable_instances <= capacity_probe_schedulable_instances{{ $written }}
              )
              and ignoring (reason, pool, basis, source) {{ $onAutoscaler }}
            )[{{ $hold }}:])
          ))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityPodsPending" (dict "namespace" "<< $labels.pod_namespace >>" "severity" "warning")) }}
      {{- . | nindent 6 }}
          summary: Pods stay Pending because the scheduler cannot place them.
          description: >-
            The scheduler cannot place << printf "%.0f" $value >> pod<< if ne $value 1.0 >>s<< end >> in namespace << $labels.pod_namespace >>
            <<- if eq $labels.reason "Unexplained" >>, although the exporter finds room, so a rule that the exporter does not know may apply.
            <<- else >> because of << $labels.reason >><< with $labels.resource >> (<< . >>)<< end >>.<< end >>
            For the scheduler's message and possible fixes, run: capacity-exporter pending -n << $labels.pod_namespace >>
        expr: |
          max without ({{ $replica }}) (last_over_time({{ $unaccounted }}[{{ $hold }}]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityQueueJobsBlocked" $exporterLabels) }}
      {{- . | nindent 6 }}
          summary: Jobs in a batch queue will not start by waiting.
          description: >-
            << printf "%.0f" $value >> job<< if ne $value 1.0 >>s<< end >>
            << if eq $labels.queue "(none)" >>without a queue<< else if eq $labels.queue "(other)" >>in queues that do not exist<< else >>in queue << $labels.queue >><< end >>
            << if eq $labels.state "Never" >>can never be admitted, even if every other job ends.
            <<- else >>cannot get all << if eq $value 1.0 >>its<< else >>their<< end >> pods, although no queue holds << if eq $value 1.0 >>it<< else >>them<< end >> back.<< end >>
            For the jobs, the reasons and possible fixes, run: capacity-exporter pending -A
        # Jobs that wait their turn are normal, however many there are.
        expr: |
          max without ({{ $replica }}) (last_over_time((capacity_queue_jobs{state=~"Never|Stuck"} > 0)[{{ $hold }}:]))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityExporterOutdatedCRD" $exporterLabels) }}
      {{- . | nindent 6 }}
          summary: capacity-exporter's CRDs are missing or from an earlier release, so the API server silently drops newer fields.
          description: >-
            << printf "%.0f" $value >> << if eq $value 1.0 >>CRD is<< else >>CRDs are<< end >> missing or outdated<< with $labels.cluster >> in cluster << . >><< end >>.
            Apply the CRDs of the release that is running. In a checkout of that release, run: kubectl apply -f deploy/crd.yaml
        expr: |
          count by (cluster, job) (max by (cluster, job, crd) (last_over_time((capacity_exporter_outdated_crd)[{{ $hold }}:])))
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityExporterDown" $exporterLabels) }}
      {{- . | nindent 6 }}
          summary: Prometheus cannot scrape capacity-exporter, so no headroom alert can fire.
          description: >-
            Prometheus cannot scrape any target of job << $labels.job >><< with $labels.cluster >> in cluster << . >><< end >>.
            Check that the exporter's pod is running, and that Prometheus lists it as a target.
        # Looking back a day finds one cluster of many whose target has gone, which absent() cannot.
        expr: |
          last_over_time((
            (group by (cluster, job) (last_over_time({{ $up }}[1d])) or absent_over_time({{ $up }}[1d]))
            unless on (cluster, job) {{ $up }} == 1
          )[{{ $hold }}:])
      {{- end }}
      {{- with include "capacity-exporter.alert" (list $config "CapacityExporterStale" $exporterLabels) }}
      {{- . | nindent 6 }}
          summary: capacity-exporter has no current view of the cluster, so no headroom alert can fire.
          description: >-
            Every replica of job << $labels.job >><< with $labels.cluster >> in cluster << . >><< end >>
            is unable to read the cluster from the API server, or has stopped evaluating probes. The exporter's log says why.
        expr: |
          last_over_time((group by (cluster, job) (capacity_exporter_stale) unless {{ $current }})[{{ $hold }}:])
      {{- end }}
{{- end }}

{{/* Takes (list config name labels). An alert as far as its first annotation, or nothing if it is switched off. */}}
{{- define "capacity-exporter.alert" -}}
{{- $config := index . 0 }}
{{- $name := index . 1 }}
{{- $alert := get $config.alerts $name }}
{{- if $alert.enabled -}}
- alert: {{ $name }}
  for: {{ $alert.for }}
  labels:
    {{- range $key, $value := merge dict (index . 2) $config.alertLabels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
  annotations:
    {{- with include "capacity-exporter.runbookUrl" $config }}
    runbook_url: {{ printf "%s#%s" . (lower $name) | quote }}
    {{- end }}
    {{- with $config.grafanaUrl }}
    dashboard_url: {{ printf "%s/d/%s" (trimSuffix "/" .) (include "capacity-exporter.dashboardPath" (dict "name" $name "hold" $config.hold)) | quote }}
    {{- end }}
{{- end }}
{{- end }}

{{/* Takes the prometheusRule values. The runbook's address, or nothing if a browser could not open it. */}}
{{- define "capacity-exporter.runbookUrl" -}}
{{- regexFind "^https?://[^#]+" (.runbookUrl | default "") }}
{{- end }}

{{/* Takes the variable that holds a topology key. "zone" or "node" for the well-known keys, and else the key. */}}
{{- define "capacity-exporter.domainWord" -}}
<< {{ . }} | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" >>
{{- end }}

{{/* Takes the record of the shortages, and the hold. */}}
{{- define "capacity-exporter.shortageText" -}}
summary: Workloads have less headroom than they require, all for the same cause.
description: >-
  << $short := printf "{cluster=%q,job=%q,probe_namespace=%q,cause=%q,where=%q,severity=%q}" $labels.cluster $labels.job $labels.probe_namespace $labels.cause $labels.where $labels.severity ->>
  << if eq $labels.cause "ZoneDown" >>Zone << $labels.where >> is down.
  <<- else if eq $labels.cause "NodesCordoned" >>Nodes<< with $labels.where >> of pool << . >><< end >> are cordoned.
  <<- else if eq $labels.cause "NodesUnhealthy" >>Nodes<< with $labels.where >> of pool << . >><< end >> are not ready or under pressure.
  <<- else if eq $labels.cause "NodesFull" >><< with $labels.where >>Pool << . >> is<< else >>The nodes are<< end >> short of room.
  <<- else if eq $labels.cause "PoolLimit" >>Pool << $labels.where >> reaches its limit before enough pods fit.
  <<- else if eq $labels.cause "ClusterLimit" >>The cluster reaches the autoscaler's limit before enough pods fit.
  <<- else if eq $labels.cause "PoolStuck" >><< with $labels.where >>Pool << . >><< else >>A pool<< end >> is stuck: the autoscaler is not adding nodes to it.
  <<- else if eq $labels.cause "Quota" >>Quota << $labels.where >> admits too few pods.
  <<- else if eq $labels.cause "Queue" >>Queue << $labels.where >> admits too few jobs.
  <<- else if eq $labels.where "QuotaRequests" >>A quota refuses pods that state no request or limit for a resource that it counts.
  <<- else if eq $labels.cause "Admission" >>The API server refuses pods (<< $labels.where >>).
  <<- else if eq $labels.cause "NoMatchingNode" >>No node has the labels that the pods' node selector or affinity requires.
  <<- else if eq $labels.cause "UntoleratedTaint" >>The nodes that the pods could use have a taint that the pods do not tolerate.
  <<- else if eq $labels.cause "Placement" >>The pods' own size, volumes or scheduling rules leave no node for another pod.
  <<- else if eq $labels.cause "OutdatedPod" >>A StatefulSet is waiting for a Pending pod of an earlier revision. Delete that pod.
  <<- else >>The scheduler cannot place some pods, although the exporter finds room for them.<< end >>
  In namespace << $labels.probe_namespace >>, << printf "%.0f" $value >> << if eq $value 1.0 >>workload is<< else >>workloads are<< end >> affected.
  <<- range printf "sort_desc(topk(10, topk by (probe) (1, last_over_time({{ .record }}%s[{{ .hold }}]))))" $short | query >>
  <<- $isJob := printf "last_over_time(capacity_probe_runnable_jobs{cluster=%q,job=%q,probe_namespace=%q,probe=%q}[{{ .hold }}])" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query >>
  << .Labels.probe >> lacks room for << printf "%.0f" .Value >> << if $isJob >>job<< else >>pod<< end >><< if ne .Value 1.0 >>s<< end >>
  << if eq .Labels.source "hpa" >>to reach its HPA's maximum
  <<- else if eq .Labels.source "peak" >>when every HPA is at its maximum
  <<- else if and (eq .Labels.source "replicas") (match "^cronjob/" .Labels.probe) >>for its next run
  <<- else if and (eq .Labels.source "replicas") $isJob >>to start
  <<- else if eq .Labels.source "replicas" >>to run all its replicas
  <<- else if eq .Labels.source "surge" >>to roll out an update
  <<- else if eq .Labels.source "nodes" >>to run on each of its nodes
  <<- else >>to keep its minimum headroom<< end >> (limited by << .Labels.limited_by >>)
  <<- range printf "max(capacity_probe_pending_pods{cluster=%q,job=%q,probe_namespace=%q,probe=%q}) > 0" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query ->>
  , and has << printf "%.0f" .Value >> Pending pod<< if ne .Value 1.0 >>s<< end >> now<< end >>.<< end >>
  For the next step, open the exporter's page or run: capacity-exporter check --all -n << $labels.probe_namespace >>
{{- end }}

{{/* Takes an alert's name and the hold. The dashboard of its probe, or else the overview of its namespace or cluster. */}}
{{- define "capacity-exporter.dashboardPath" -}}
<< $probe := $labels.probe >>
{{- if eq .name "CapacityShortage" -}}
<< if eq $value 1.0 >>
{{- "" -}}
<< range printf "last_over_time(instance:capacity_probe_shortage_instances:lasting{cluster=%q,probe_namespace=%q,cause=%q,where=%q,severity=%q}[{{ .hold }}])" $labels.cluster $labels.probe_namespace $labels.cause $labels.where $labels.severity | query >><< $probe = .Labels.probe >><< end >><< end >>
{{- end -}}
capacity-exporter-<< if $probe >>probe<< else >>overview<< end >>?var-job=<< urlquery $labels.job >>
{{- "" -}}
<< with $labels.cluster >>&var-cluster=<< urlquery . >><< end >>
{{- "" -}}
<< with or $labels.probe_namespace $labels.pod_namespace $labels.workload_namespace >>&var-probe_namespace=<< urlquery . >><< end >>
{{- "" -}}
<< with $probe >>&var-probe=<< urlquery . >><< end >>
{{- end }}

{{/*
Takes the record of the alert's condition, the hold, the metric that has the headroom, and any further sentence.
The figures are looked up, not carried as labels, whose changes would restart the alert.
*/}}
{{- define "capacity-exporter.probeText" -}}
<< $probe := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q" $labels.cluster $labels.job $labels.probe_namespace $labels.probe ->>
For probe << $labels.probe_namespace >>/<< $labels.probe >>,
<<- range printf "topk(1, last_over_time({{ .record }}{%s,topology_key=%q}[{{ .hold }}]))" $probe $labels.topology_key | query >>
<<- $scrape := printf "%s,instance=%q} @ %.3f" $probe .Labels.instance .Value >>
<<- $isJob := printf "capacity_probe_runnable_jobs{%s" $scrape | query >>
<<- range printf "min({{ .room }}{topology_key=%q,%s)" $labels.topology_key $scrape | query >>
<< if $isJob >><< if eq .Value 0.0 >>no<< else >><< printf "%.0f" .Value >><< end >> more job<< if ne .Value 1.0 >>s<< end >> can run
<<- else if eq .Value 0.0 >>no more pods fit<< else if eq .Value 1.0 >>1 more pod fits<< else >><< printf "%.0f" .Value >> more pods fit<< end >>
<<- if $labels.topology_key >> if one {{ include "capacity-exporter.domainWord" "$labels.topology_key" }} is lost<< end >>.{{ with .more }} {{ . }}{{ end }}<< end >>
<<- range printf "topk(1, capacity_probe_required_instances{%s)" $scrape | query >>
The probe requires << printf "%.0f" .Value >>
<< if eq .Labels.source "hpa" >>to reach its HPA's maximum.
<<- else if and (eq .Labels.source "replicas") $isJob >>for its workload to start.
<<- else if eq .Labels.source "replicas" >>for replicas that have no node.
<<- else if eq .Labels.source "surge" >>to roll out an update.
<<- else if eq .Labels.source "nodes" >>to run on each node of its DaemonSet.
<<- else >>as its minimum headroom.<< end >><< end >>
<<- range printf "topk(1, capacity_probe_limited_by{%s)" $scrape | query >>
Today's count is limited by << .Labels.reason >><< with .Labels.resource >> (<< . >>)<< end >>.<< end >>
<<- range printf "topk(1, capacity_probe_scale_limited_by{%s)" $scrape | query >>
What the autoscaler can add is limited by << .Labels.reason >><< with .Labels.pool >> in pool << . >><< end >>.<< end >>
<<- range printf "topk(1, capacity_probe_pending_pods{%s > 0)" $scrape | query >>
The scheduler cannot place << printf "%.0f" .Value >> of the workload's pods.<< end >>
{{- include "capacity-exporter.problemText" "$scrape" | nindent 0 }}<< end >>
{{- end }}

{{/* Takes a variable that ends a selector of one probe. The problem in the exporter's words, and the probe's pool. */}}
{{- define "capacity-exporter.problemText" -}}
<<- range printf "topk(1, capacity_probe_rank{%s)" {{ . }} | query >>
<<- with .Labels.problem >> << . >><< end >>
<<- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) >> Most of the nodes that the pod can use are in pool << .Labels.pool >>.<< end >><< end >>
{{- end }}
