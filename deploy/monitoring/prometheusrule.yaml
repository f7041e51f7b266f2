# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capacity-exporter
  namespace: "capacity-exporter"
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
spec:
  groups:
    - name: capacity-exporter
      rules:
        # The largest requirement of each probe with alerts of its own: a CapacityProbe, or a workload with a min-headroom.
        - record: instance:capacity_probe_required_instances:max
          expr: |
            max without (source) (capacity_probe_required_instances > 0)
            and ignoring (source) (
              capacity_probe_required_instances{probe=~"[^/]+"} or capacity_probe_required_instances{source="spec"}
            )
        # The headroom less that requirement. Its history outlives the exporter's pods.
        - record: probe:capacity_probe_spare_instances:max
          expr: |
            max without (instance, pod, node, namespace) (capacity_probe_headroom_instances - instance:capacity_probe_required_instances:max)
        - record: instance:capacity_probe_info:timestamp
          expr: |
            max without (workload_kind, workload_name) (
              timestamp(capacity_probe_info) and ignoring (severity, workload_kind, workload_name) instance:capacity_probe_required_instances:max
            )
        - record: instance:capacity_probe_headroom_low:timestamp
          expr: |
            instance:capacity_probe_info:timestamp and ignoring (severity) (
              capacity_probe_headroom_instances < instance:capacity_probe_required_instances:max
              unless ignoring (source) (
                (capacity_probe_counts_on{source="Autoscaler"} and ignoring (source, reason, pool, basis) capacity_probe_scale_limited_by) unless ignoring (source, instance, pod, node, namespace) probe:capacity_probe_spare_instances:max offset 10m < 0
              )
            )
        - record: instance:capacity_probe_headroom_exhausted:timestamp
          expr: |
            instance:capacity_probe_headroom_low:timestamp and ignoring (severity) capacity_probe_headroom_instances == 0
        - record: instance:capacity_probe_failover_headroom_low:timestamp
          expr: |
            0 * (capacity_probe_failover_instances < ignoring (topology_key) group_left () instance:capacity_probe_required_instances:max)
            + ignoring (topology_key, severity) group_left (severity) topk without (severity) (1, instance:capacity_probe_info:timestamp)
        # Two periods must agree, so that one big deployment is no trend. And half of the spare room must have gone
        # since this time yesterday, so that the daily rush is none either.
        - record: probe:capacity_probe_spare_instances:running_out
          expr: |
            probe:capacity_probe_spare_instances:max >= 0
            and predict_linear(probe:capacity_probe_spare_instances:max[3h], 86400) < 0
            and predict_linear(probe:capacity_probe_spare_instances:max[3h] offset 3h, 86400) < 0
            unless 2 * probe:capacity_probe_spare_instances:max >= min_over_time(probe:capacity_probe_spare_instances:max[2h] offset 23h)
        # Only with --discover. Near a limit the headroom dips while nodes start, so such a cause must last longer.
        # A zone's nodes must have been down for a while too, since their alert has no wait of its own.
        - record: instance:capacity_probe_shortage_instances:lasting
          expr: |
            (
              capacity_probe_shortage_instances{cause!~"PoolLimit|ClusterLimit|ZoneDown"}
              or capacity_probe_shortage_instances{cause="ZoneDown"}
                and on (cluster, job, cause, where) capacity_probe_shortage_instances{cause="ZoneDown"} offset 2m
              or capacity_probe_shortage_instances{cause=~"PoolLimit|ClusterLimit"}
                and on (cluster, job, cause, where) capacity_probe_shortage_instances{cause=~"PoolLimit|ClusterLimit"} offset 10m
            )
            * ignoring (cause, where, limited_by, source, severity, workload_kind, workload_name) group_left (severity)
              topk without (severity, workload_kind, workload_name) (1,
                capacity_probe_info and ignoring (cause, where, limited_by, source, severity, workload_kind, workload_name) capacity_probe_shortage_instances
              )
            and on (cluster, job) capacity_exporter_discovered_probes
        # A stale exporter makes every probe unready, and has one alert of its own.
        - record: probe:capacity_probe_ready:none
          expr: |
            max without (instance, pod, node, namespace) (
              capacity_probe_ready unless ignoring (probe_namespace, probe) capacity_exporter_stale == 1
            ) == 0
        # Not for a namespace in which CapacityShortage accounts for every such pod, nor for the pods of queued jobs.
        - record: instance:capacity_pending_pods:unaccounted
          expr: |
            (capacity_pending_pods - capacity_queue_pending_pods or capacity_pending_pods) > 0
            unless ignoring (reason, resource) (
              sum without (reason, resource) (capacity_pending_pods)
              <= ignoring (probe_namespace) label_replace(
                sum without (workload_kind, workload_name) (max without (probe, severity) (
                  (capacity_probe_pending_pods and ignoring (cause, where, limited_by, source) capacity_probe_shortage_instances)
                  * ignoring (severity, workload_kind, workload_name) group_right () capacity_probe_info
                )),
                "pod_namespace", "$1", "probe_namespace", "(.+)"
              )
              and on (cluster, job) capacity_exporter_discovered_probes
            )
        # The discovered scenarios alert in their workloads' namespaces.
        - record: instance:capacity_scenario_at_risk:timestamp
          expr: |
            timestamp(capacity_scenario_info) and ignoring (severity) capacity_scenario_fits{scenario!~".+/.+"} == 0
        - record: pool:capacity_scenario_tight_pods:group
          expr: |
            group without (scenario, instance, pod, node, namespace) (capacity_scenario_tight_pods{scenario="discovered/hpa-max"})
        - record: pool:capacity_scenario_tight_pods:lasting
          expr: |
            pool:capacity_scenario_tight_pods:group and count_over_time(pool:capacity_scenario_tight_pods:group[6h:5m]) >= 6
        # A rollout, a pod that is starting or a pod that runs for some minutes is no problem of the next upgrade.
        - record: object:capacity_scenario_problem_pods:max
          expr: |
            max without (instance, pod, node, namespace) (capacity_scenario_problem_pods)
        - record: object:capacity_scenario_problem_pods:lasting
          expr: |
            object:capacity_scenario_problem_pods:max and ignoring (reason) count_over_time((max without (reason) (object:capacity_scenario_problem_pods:max))[60m:5m]) >= 9
        # Placeholders give way to other pods, and would hide their growth.
        - record: pool_resource:capacity_pool_demand:sum
          expr: |
            max without (instance, pod, node, namespace) (
              sum without (zone) (capacity_pool_requested) - sum without (zone) (capacity_pool_placeholder_requested)
              or sum without (zone) (capacity_pool_requested)
            )
        # What the pool could hold at its limit, less the share that is unusable in every resource. Memory that is unusable only
        # because cpu runs out first is still there for pods that grow in memory.
        - record: pool_resource:capacity_pool_usable:sum
          expr: |
            max without (instance, pod, node, namespace) (
              (sum without (zone) (capacity_pool_allocatable) + capacity_pool_addable or sum without (zone) (capacity_pool_allocatable)) > 0
              unless ignoring (resource, unit, state) capacity_pool_scaling{state="Unknown"}
            )
            * ignoring (resource, unit) group_left () clamp_min(1 - min without (resource, unit, instance, pod, node, namespace) (
              sum without (zone) (capacity_pool_unusable) / (sum without (zone) (capacity_pool_allocatable) > 0)
            ), 0.01)
        # The day's best, so that a drain or a backoff does not count; and not the week's busiest tenth, such as one night.
        - record: pool_resource:capacity_pool_usable:left
          expr: |
            max_over_time(pool_resource:capacity_pool_usable:sum[1d]) - quantile_over_time(0.9, pool_resource:capacity_pool_demand:sum[1w:1h])
            and pool_resource:capacity_pool_usable:sum
        - record: pool_resource:capacity_pool_demand:daily_peak
          expr: |
            quantile_over_time(0.9, pool_resource:capacity_pool_demand:sum[1d:1h])
        # A day is compared with the same weekday, and the week's median leaves out one night's batch and the weekend.
        - record: pool_resource:capacity_pool_demand:delta1w
          expr: |
            pool_resource:capacity_pool_demand:daily_peak - pool_resource:capacity_pool_demand:daily_peak offset 1w
        - record: pool_resource:capacity_pool_demand:weekly_growth
          expr: |
            quantile_over_time(0.5, pool_resource:capacity_pool_demand:delta1w[1w:1h]) and count_over_time(pool_resource:capacity_pool_demand:delta1w[1w:1h]) >= 66
        # 0 for a pool that is within 1% of full, and +Inf for one that has no limit or whose requests do not grow.
        - record: pool_resource:capacity_pool_runway_weeks:min
          expr: |
            0 * (pool_resource:capacity_pool_demand:sum >= 100 * pool_resource:capacity_pool_usable:left) and pool_resource:capacity_pool_demand:weekly_growth
            or pool_resource:capacity_pool_usable:left / clamp_min(pool_resource:capacity_pool_demand:weekly_growth, 0)
        - record: pool:capacity_pool_runway_weeks:min
          expr: |
            min without (resource, unit) (pool_resource:capacity_pool_runway_weeks:min)
        - record: pool_resource:capacity_pool_demand:delta1d
          expr: |
            pool_resource:capacity_pool_demand:daily_peak - pool_resource:capacity_pool_demand:daily_peak offset 1d
        # One large deployment looks like growth for a week. This is the growth that came on most days, or for over nine days.
        - record: pool_resource:capacity_pool_demand:lasting_weekly_growth
          expr: |
            max without (daily) (
              label_replace(7 * quantile_over_time(0.5, pool_resource:capacity_pool_demand:delta1d[1w:1h]), "daily", "yes", "", "")
              or min_over_time(pool_resource:capacity_pool_demand:weekly_growth[9d:1h]) and last_over_time(pool_resource:capacity_pool_demand:weekly_growth[6h] offset 210h)
            )
        # The lasting growth is an underestimate, so it need only fill the pool in twice the time. Nearly every day must be
        # as high as a week before, which chance seldom gives. Once short, a pool stays so until it has a week more than the
        # threshold, also when it is full and its requests can rise no further.
        - record: pool_resource:capacity_pool_runway_weeks:short
          expr: |
            pool_resource:capacity_pool_runway_weeks:min < 4
            and pool_resource:capacity_pool_usable:left < 2 * 4 * pool_resource:capacity_pool_demand:lasting_weekly_growth
            and pool_resource:capacity_pool_demand:weekly_growth > 0.005 * pool_resource:capacity_pool_demand:daily_peak
            and pool_resource:capacity_pool_demand:lasting_weekly_growth > 0.005 * pool_resource:capacity_pool_demand:daily_peak
            and quantile_over_time(0.1, pool_resource:capacity_pool_demand:delta1w[1w:1h]) >= 0
            or pool_resource:capacity_pool_runway_weeks:min < 4 + 1 and last_over_time(pool_resource:capacity_pool_runway_weeks:short[1d])
        # The overview dashboard reads this too, to tell "no alert fires" from "these rules are not loaded".
        - record: job:capacity_exporter_current:group
          expr: |
            group by (cluster, job) (
              capacity_exporter_stale == 0
              unless time() - capacity_exporter_last_cycle_timestamp_seconds > 600
            )
        - alert: CapacityShortage
          for: 0m
          labels:
            cause: "ZoneDown"
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: Workloads have less headroom than they require, all for the same cause.
            description: >-
              {{ $short := printf "{cluster=%q,job=%q,probe_namespace=%q,cause=%q,where=%q,severity=%q}" $labels.cluster $labels.job $labels.probe_namespace $labels.cause $labels.where $labels.severity -}}
              {{ if eq $labels.cause "ZoneDown" }}Zone {{ $labels.where }} is down.
              {{- else if eq $labels.cause "NodesCordoned" }}Nodes{{ with $labels.where }} of pool {{ . }}{{ end }} are cordoned.
              {{- else if eq $labels.cause "NodesUnhealthy" }}Nodes{{ with $labels.where }} of pool {{ . }}{{ end }} are not ready or under pressure.
              {{- else if eq $labels.cause "NodesFull" }}{{ with $labels.where }}Pool {{ . }} is{{ else }}The nodes are{{ end }} short of room.
              {{- else if eq $labels.cause "PoolLimit" }}Pool {{ $labels.where }} reaches its limit before enough pods fit.
              {{- else if eq $labels.cause "ClusterLimit" }}The cluster reaches the autoscaler's limit before enough pods fit.
              {{- else if eq $labels.cause "PoolStuck" }}{{ with $labels.where }}Pool {{ . }}{{ else }}A pool{{ end }} is stuck: the autoscaler is not adding nodes to it.
              {{- else if eq $labels.cause "Quota" }}Quota {{ $labels.where }} admits too few pods.
              {{- else if eq $labels.cause "Queue" }}Queue {{ $labels.where }} admits too few jobs.
              {{- else if eq $labels.where "QuotaRequests" }}A quota refuses pods that state no request or limit for a resource that it counts.
              {{- else if eq $labels.cause "Admission" }}The API server refuses pods ({{ $labels.where }}).
              {{- else if eq $labels.cause "NoMatchingNode" }}No node has the labels that the pods' node selector or affinity requires.
              {{- else if eq $labels.cause "UntoleratedTaint" }}The nodes that the pods could use have a taint that the pods do not tolerate.
              {{- else if eq $labels.cause "Placement" }}The pods' own size, volumes or scheduling rules leave no node for another pod.
              {{- else if eq $labels.cause "OutdatedPod" }}A StatefulSet is waiting for a Pending pod of an earlier revision. Delete that pod.
              {{- else }}The scheduler cannot place some pods, although the exporter finds room for them.{{ end }}
              In namespace {{ $labels.probe_namespace }}, {{ printf "%.0f" $value }} {{ if eq $value 1.0 }}workload is{{ else }}workloads are{{ end }} affected.
              {{- range printf "sort_desc(topk(10, topk by (probe) (1, last_over_time(instance:capacity_probe_shortage_instances:lasting%s[5m]))))" $short | query }}
              {{- $isJob := printf "last_over_time(capacity_probe_runnable_jobs{cluster=%q,job=%q,probe_namespace=%q,probe=%q}[5m])" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query }}
              {{ .Labels.probe }} lacks room for {{ printf "%.0f" .Value }} {{ if $isJob }}job{{ else }}pod{{ end }}{{ if ne .Value 1.0 }}s{{ end }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum
              {{- else if eq .Labels.source "peak" }}when every HPA is at its maximum
              {{- else if and (eq .Labels.source "replicas") (match "^cronjob/" .Labels.probe) }}for its next run
              {{- else if and (eq .Labels.source "replicas") $isJob }}to start
              {{- else if eq .Labels.source "replicas" }}to run all its replicas
              {{- else if eq .Labels.source "surge" }}to roll out an update
              {{- else if eq .Labels.source "nodes" }}to run on each of its nodes
              {{- else }}to keep its minimum headroom{{ end }} (limited by {{ .Labels.limited_by }})
              {{- range printf "max(capacity_probe_pending_pods{cluster=%q,job=%q,probe_namespace=%q,probe=%q}) > 0" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query -}}
              , and has {{ printf "%.0f" .Value }} Pending pod{{ if ne .Value 1.0 }}s{{ end }} now{{ end }}.{{ end }}
              For the next step, open the exporter's page or run: capacity-exporter check --all -n {{ $labels.probe_namespace }}
          expr: |
            count without (probe) (max without (limited_by, source, instance, pod, node, namespace) (
              last_over_time(instance:capacity_probe_shortage_instances:lasting{cause="ZoneDown"}[5m])
            ))
        - alert: CapacityShortage
          for: 10m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: Workloads have less headroom than they require, all for the same cause.
            description: >-
              {{ $short := printf "{cluster=%q,job=%q,probe_namespace=%q,cause=%q,where=%q,severity=%q}" $labels.cluster $labels.job $labels.probe_namespace $labels.cause $labels.where $labels.severity -}}
              {{ if eq $labels.cause "ZoneDown" }}Zone {{ $labels.where }} is down.
              {{- else if eq $labels.cause "NodesCordoned" }}Nodes{{ with $labels.where }} of pool {{ . }}{{ end }} are cordoned.
              {{- else if eq $labels.cause "NodesUnhealthy" }}Nodes{{ with $labels.where }} of pool {{ . }}{{ end }} are not ready or under pressure.
              {{- else if eq $labels.cause "NodesFull" }}{{ with $labels.where }}Pool {{ . }} is{{ else }}The nodes are{{ end }} short of room.
              {{- else if eq $labels.cause "PoolLimit" }}Pool {{ $labels.where }} reaches its limit before enough pods fit.
              {{- else if eq $labels.cause "ClusterLimit" }}The cluster reaches the autoscaler's limit before enough pods fit.
              {{- else if eq $labels.cause "PoolStuck" }}{{ with $labels.where }}Pool {{ . }}{{ else }}A pool{{ end }} is stuck: the autoscaler is not adding nodes to it.
              {{- else if eq $labels.cause "Quota" }}Quota {{ $labels.where }} admits too few pods.
              {{- else if eq $labels.cause "Queue" }}Queue {{ $labels.where }} admits too few jobs.
              {{- else if eq $labels.where "QuotaRequests" }}A quota refuses pods that state no request or limit for a resource that it counts.
              {{- else if eq $labels.cause "Admission" }}The API server refuses pods ({{ $labels.where }}).
              {{- else if eq $labels.cause "NoMatchingNode" }}No node has the labels that the pods' node selector or affinity requires.
              {{- else if eq $labels.cause "UntoleratedTaint" }}The nodes that the pods could use have a taint that the pods do not tolerate.
              {{- else if eq $labels.cause "Placement" }}The pods' own size, volumes or scheduling rules leave no node for another pod.
              {{- else if eq $labels.cause "OutdatedPod" }}A StatefulSet is waiting for a Pending pod of an earlier revision. Delete that pod.
              {{- else }}The scheduler cannot place some pods, although the exporter finds room for them.{{ end }}
              In namespace {{ $labels.probe_namespace }}, {{ printf "%.0f" $value }} {{ if eq $value 1.0 }}workload is{{ else }}workloads are{{ end }} affected.
              {{- range printf "sort_desc(topk(10, topk by (probe) (1, last_over_time(instance:capacity_probe_shortage_instances:lasting%s[5m]))))" $short | query }}
              {{- $isJob := printf "last_over_time(capacity_probe_runnable_jobs{cluster=%q,job=%q,probe_namespace=%q,probe=%q}[5m])" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query }}
              {{ .Labels.probe }} lacks room for {{ printf "%.0f" .Value }} {{ if $isJob }}job{{ else }}pod{{ end }}{{ if ne .Value 1.0 }}s{{ end }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum
              {{- else if eq .Labels.source "peak" }}when every HPA is at its maximum
              {{- else if and (eq .Labels.source "replicas") (match "^cronjob/" .Labels.probe) }}for its next run
              {{- else if and (eq .Labels.source "replicas") $isJob }}to start
              {{- else if eq .Labels.source "replicas" }}to run all its replicas
              {{- else if eq .Labels.source "surge" }}to roll out an update
              {{- else if eq .Labels.source "nodes" }}to run on each of its nodes
              {{- else }}to keep its minimum headroom{{ end }} (limited by {{ .Labels.limited_by }})
              {{- range printf "max(capacity_probe_pending_pods{cluster=%q,job=%q,probe_namespace=%q,probe=%q}) > 0" $labels.cluster $labels.job $labels.probe_namespace .Labels.probe | query -}}
              , and has {{ printf "%.0f" .Value }} Pending pod{{ if ne .Value 1.0 }}s{{ end }} now{{ end }}.{{ end }}
              For the next step, open the exporter's page or run: capacity-exporter check --all -n {{ $labels.probe_namespace }}
          expr: |
            count without (probe) (max without (limited_by, source, instance, pod, node, namespace) (
              last_over_time(instance:capacity_probe_shortage_instances:lasting{cause!="ZoneDown"}[5m])
            ))
        - alert: CapacityProbeHeadroomLow
          for: 15m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: A probe has less headroom than it requires.
            description: >-
              {{ $probe := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q" $labels.cluster $labels.job $labels.probe_namespace $labels.probe -}}
              For probe {{ $labels.probe_namespace }}/{{ $labels.probe }},
              {{- range printf "topk(1, last_over_time(instance:capacity_probe_headroom_low:timestamp{%s,topology_key=%q}[5m]))" $probe $labels.topology_key | query }}
              {{- $scrape := printf "%s,instance=%q} @ %.3f" $probe .Labels.instance .Value }}
              {{- $isJob := printf "capacity_probe_runnable_jobs{%s" $scrape | query }}
              {{- range printf "min(capacity_probe_headroom_instances{topology_key=%q,%s)" $labels.topology_key $scrape | query }}
              {{ if $isJob }}{{ if eq .Value 0.0 }}no{{ else }}{{ printf "%.0f" .Value }}{{ end }} more job{{ if ne .Value 1.0 }}s{{ end }} can run
              {{- else if eq .Value 0.0 }}no more pods fit{{ else if eq .Value 1.0 }}1 more pod fits{{ else }}{{ printf "%.0f" .Value }} more pods fit{{ end }}
              {{- if $labels.topology_key }} if one {{ $labels.topology_key | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is lost{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_required_instances{%s)" $scrape | query }}
              The probe requires {{ printf "%.0f" .Value }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum.
              {{- else if and (eq .Labels.source "replicas") $isJob }}for its workload to start.
              {{- else if eq .Labels.source "replicas" }}for replicas that have no node.
              {{- else if eq .Labels.source "surge" }}to roll out an update.
              {{- else if eq .Labels.source "nodes" }}to run on each node of its DaemonSet.
              {{- else }}as its minimum headroom.{{ end }}{{ end }}
              {{- range printf "topk(1, capacity_probe_limited_by{%s)" $scrape | query }}
              Today's count is limited by {{ .Labels.reason }}{{ with .Labels.resource }} ({{ . }}){{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_scale_limited_by{%s)" $scrape | query }}
              What the autoscaler can add is limited by {{ .Labels.reason }}{{ with .Labels.pool }} in pool {{ . }}{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_pending_pods{%s > 0)" $scrape | query }}
              The scheduler cannot place {{ printf "%.0f" .Value }} of the workload's pods.{{ end }}
              {{- range printf "topk(1, capacity_probe_rank{%s)" $scrape | query }}
              {{- with .Labels.problem }} {{ . }}{{ end }}
              {{- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) }} Most of the nodes that the pod can use are in pool {{ .Labels.pool }}.{{ end }}{{ end }}{{ end }}
          expr: |
            group without (instance, pod, node, namespace) (last_over_time(instance:capacity_probe_headroom_low:timestamp[5m]))
        - alert: CapacityProbeHeadroomExhausted
          for: 10m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: A probe that requires headroom has none left.
            description: >-
              {{ $probe := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q" $labels.cluster $labels.job $labels.probe_namespace $labels.probe -}}
              For probe {{ $labels.probe_namespace }}/{{ $labels.probe }},
              {{- range printf "topk(1, last_over_time(instance:capacity_probe_headroom_exhausted:timestamp{%s,topology_key=%q}[5m]))" $probe $labels.topology_key | query }}
              {{- $scrape := printf "%s,instance=%q} @ %.3f" $probe .Labels.instance .Value }}
              {{- $isJob := printf "capacity_probe_runnable_jobs{%s" $scrape | query }}
              {{- range printf "min(capacity_probe_headroom_instances{topology_key=%q,%s)" $labels.topology_key $scrape | query }}
              {{ if $isJob }}{{ if eq .Value 0.0 }}no{{ else }}{{ printf "%.0f" .Value }}{{ end }} more job{{ if ne .Value 1.0 }}s{{ end }} can run
              {{- else if eq .Value 0.0 }}no more pods fit{{ else if eq .Value 1.0 }}1 more pod fits{{ else }}{{ printf "%.0f" .Value }} more pods fit{{ end }}
              {{- if $labels.topology_key }} if one {{ $labels.topology_key | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is lost{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_required_instances{%s)" $scrape | query }}
              The probe requires {{ printf "%.0f" .Value }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum.
              {{- else if and (eq .Labels.source "replicas") $isJob }}for its workload to start.
              {{- else if eq .Labels.source "replicas" }}for replicas that have no node.
              {{- else if eq .Labels.source "surge" }}to roll out an update.
              {{- else if eq .Labels.source "nodes" }}to run on each node of its DaemonSet.
              {{- else }}as its minimum headroom.{{ end }}{{ end }}
              {{- range printf "topk(1, capacity_probe_limited_by{%s)" $scrape | query }}
              Today's count is limited by {{ .Labels.reason }}{{ with .Labels.resource }} ({{ . }}){{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_scale_limited_by{%s)" $scrape | query }}
              What the autoscaler can add is limited by {{ .Labels.reason }}{{ with .Labels.pool }} in pool {{ . }}{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_pending_pods{%s > 0)" $scrape | query }}
              The scheduler cannot place {{ printf "%.0f" .Value }} of the workload's pods.{{ end }}
              {{- range printf "topk(1, capacity_probe_rank{%s)" $scrape | query }}
              {{- with .Labels.problem }} {{ . }}{{ end }}
              {{- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) }} Most of the nodes that the pod can use are in pool {{ .Labels.pool }}.{{ end }}{{ end }}{{ end }}
          expr: |
            group without (instance, pod, node, namespace) (last_over_time(instance:capacity_probe_headroom_exhausted:timestamp[5m]))
        - alert: CapacityProbeHeadroomRunningOut
          for: 1h
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: A probe's headroom is falling, and at this rate will be below its requirement within a day.
            description: >-
              {{ $probe := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q" $labels.cluster $labels.job $labels.probe_namespace $labels.probe -}}
              For probe {{ $labels.probe_namespace }}/{{ $labels.probe }},
              {{- range printf "topk(1, last_over_time(instance:capacity_probe_info:timestamp{%s,topology_key=%q}[5m]))" $probe $labels.topology_key | query }}
              {{- $scrape := printf "%s,instance=%q} @ %.3f" $probe .Labels.instance .Value }}
              {{- $isJob := printf "capacity_probe_runnable_jobs{%s" $scrape | query }}
              {{- range printf "min(capacity_probe_headroom_instances{topology_key=%q,%s)" $labels.topology_key $scrape | query }}
              {{ if $isJob }}{{ if eq .Value 0.0 }}no{{ else }}{{ printf "%.0f" .Value }}{{ end }} more job{{ if ne .Value 1.0 }}s{{ end }} can run
              {{- else if eq .Value 0.0 }}no more pods fit{{ else if eq .Value 1.0 }}1 more pod fits{{ else }}{{ printf "%.0f" .Value }} more pods fit{{ end }}
              {{- if $labels.topology_key }} if one {{ $labels.topology_key | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is lost{{ end }}. At the current rate, too few will fit within a day.{{ end }}
              {{- range printf "topk(1, capacity_probe_required_instances{%s)" $scrape | query }}
              The probe requires {{ printf "%.0f" .Value }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum.
              {{- else if and (eq .Labels.source "replicas") $isJob }}for its workload to start.
              {{- else if eq .Labels.source "replicas" }}for replicas that have no node.
              {{- else if eq .Labels.source "surge" }}to roll out an update.
              {{- else if eq .Labels.source "nodes" }}to run on each node of its DaemonSet.
              {{- else }}as its minimum headroom.{{ end }}{{ end }}
              {{- range printf "topk(1, capacity_probe_limited_by{%s)" $scrape | query }}
              Today's count is limited by {{ .Labels.reason }}{{ with .Labels.resource }} ({{ . }}){{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_scale_limited_by{%s)" $scrape | query }}
              What the autoscaler can add is limited by {{ .Labels.reason }}{{ with .Labels.pool }} in pool {{ . }}{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_pending_pods{%s > 0)" $scrape | query }}
              The scheduler cannot place {{ printf "%.0f" .Value }} of the workload's pods.{{ end }}
              {{- range printf "topk(1, capacity_probe_rank{%s)" $scrape | query }}
              {{- with .Labels.problem }} {{ . }}{{ end }}
              {{- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) }} Most of the nodes that the pod can use are in pool {{ .Labels.pool }}.{{ end }}{{ end }}{{ end }}
          expr: |
            group without (instance, pod, node, namespace) (last_over_time(instance:capacity_probe_info:timestamp[5m]))
            and ignoring (severity) last_over_time(probe:capacity_probe_spare_instances:running_out[30m])
        - alert: CapacityProbeFailoverHeadroomLow
          for: 30m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: If one zone, node or other topology domain is lost, a probe has less headroom than it requires.
            description: >-
              {{ $probe := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q" $labels.cluster $labels.job $labels.probe_namespace $labels.probe -}}
              For probe {{ $labels.probe_namespace }}/{{ $labels.probe }},
              {{- range printf "topk(1, last_over_time(instance:capacity_probe_failover_headroom_low:timestamp{%s,topology_key=%q}[5m]))" $probe $labels.topology_key | query }}
              {{- $scrape := printf "%s,instance=%q} @ %.3f" $probe .Labels.instance .Value }}
              {{- $isJob := printf "capacity_probe_runnable_jobs{%s" $scrape | query }}
              {{- range printf "min(capacity_probe_failover_instances{topology_key=%q,%s)" $labels.topology_key $scrape | query }}
              {{ if $isJob }}{{ if eq .Value 0.0 }}no{{ else }}{{ printf "%.0f" .Value }}{{ end }} more job{{ if ne .Value 1.0 }}s{{ end }} can run
              {{- else if eq .Value 0.0 }}no more pods fit{{ else if eq .Value 1.0 }}1 more pod fits{{ else }}{{ printf "%.0f" .Value }} more pods fit{{ end }}
              {{- if $labels.topology_key }} if one {{ $labels.topology_key | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is lost{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_required_instances{%s)" $scrape | query }}
              The probe requires {{ printf "%.0f" .Value }}
              {{ if eq .Labels.source "hpa" }}to reach its HPA's maximum.
              {{- else if and (eq .Labels.source "replicas") $isJob }}for its workload to start.
              {{- else if eq .Labels.source "replicas" }}for replicas that have no node.
              {{- else if eq .Labels.source "surge" }}to roll out an update.
              {{- else if eq .Labels.source "nodes" }}to run on each node of its DaemonSet.
              {{- else }}as its minimum headroom.{{ end }}{{ end }}
              {{- range printf "topk(1, capacity_probe_limited_by{%s)" $scrape | query }}
              Today's count is limited by {{ .Labels.reason }}{{ with .Labels.resource }} ({{ . }}){{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_scale_limited_by{%s)" $scrape | query }}
              What the autoscaler can add is limited by {{ .Labels.reason }}{{ with .Labels.pool }} in pool {{ . }}{{ end }}.{{ end }}
              {{- range printf "topk(1, capacity_probe_pending_pods{%s > 0)" $scrape | query }}
              The scheduler cannot place {{ printf "%.0f" .Value }} of the workload's pods.{{ end }}
              {{- range printf "topk(1, capacity_probe_rank{%s)" $scrape | query }}
              {{- with .Labels.problem }} {{ . }}{{ end }}
              {{- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) }} Most of the nodes that the pod can use are in pool {{ .Labels.pool }}.{{ end }}{{ end }}{{ end }}
          expr: |
            group without (instance, pod, node, namespace) (last_over_time(instance:capacity_probe_failover_headroom_low:timestamp[5m]))
        - alert: CapacityProbeFailoverUnplacedPods
          for: 30m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: If one zone, node or other topology domain is lost, some of its pods stay Pending.
            description: >-
              Probe {{ $labels.probe_namespace }}/{{ $labels.probe }} finds that if one {{ $labels.topology_key | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is lost,
              {{ printf "%.0f" $value }} pod{{ if ne $value 1.0 }}s{{ end }}
              {{ if printf "capacity_probe_failover_verdict{cluster=%q,probe_namespace=%q,probe=%q,topology_key=%q,verdict='Tight'}" $labels.cluster $labels.probe_namespace $labels.probe $labels.topology_key | query }}may stay
              {{- else if eq $value 1.0 }}stays{{ else }}stay{{ end }} Pending.
              {{- $now := printf "cluster=%q,job=%q,probe_namespace=%q,probe=%q}" $labels.cluster $labels.job $labels.probe_namespace $labels.probe }}
              {{- range printf "topk(1, capacity_probe_rank{%s)" $now | query }}
              {{- with .Labels.problem }} {{ . }}{{ end }}
              {{- if and .Labels.pool (not (match "^(Nodes|Pool)." .Labels.cause)) }} Most of the nodes that the pod can use are in pool {{ .Labels.pool }}.{{ end }}{{ end }}
          # Never critical: the pods may be anyone's.
          expr: |
            max without (instance, pod, node, namespace) (last_over_time(label_replace(
              (capacity_probe_failover_stranded_pods > 0)
              * ignoring (topology_key, severity, workload_kind, workload_name) group_left (severity)
                topk without (severity, workload_kind, workload_name) (1, capacity_probe_info{probe=~"[^/]+"}),
              "severity", "warning", "severity", "critical"
            )[5m:]))
        - alert: CapacityProbeNotReady
          for: 15m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "warning"
          annotations:
            summary: The exporter cannot evaluate a probe, so the probe's headroom alerts cannot fire.
            description: >-
              The exporter cannot evaluate probe {{ $labels.probe_namespace }}/{{ $labels.probe }}. To see why, run:
              {{ if match "/" $labels.probe }}capacity-exporter check --all -n {{ $labels.probe_namespace }}
              {{- else }}kubectl describe cprobe -n {{ $labels.probe_namespace }} {{ $labels.probe }}{{ end }}
          expr: |
            last_over_time(probe:capacity_probe_ready:none[5m])
        - alert: CapacityProbeUnknown
          for: 15m
          labels:
            namespace: "{{ $labels.probe_namespace }}"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: The exporter cannot tell whether workloads have enough headroom, so a shortage could go unnoticed.
            description: >-
              {{ if eq $labels.reason "Unreadable" }}The exporter cannot read the cluster's {{ $labels.where }}.
              {{- if match "[.](kueue[.]x-k8s[.]io|volcano[.]sh)$|^(podgroups|workloads)[.]scheduling[.]" $labels.where }} The chart's value rbac.queues grants that right.{{ end }}
              {{- else if eq $labels.reason "Pool" }}The node size or the limit of {{ with $labels.where }}pool {{ . }}{{ else }}a pool{{ end }} is unknown.
              {{- else if eq $labels.reason "Loss" }}The headroom after the loss of one {{ $labels.where | reReplaceAll "^topology.kubernetes.io/" "" | reReplaceAll "^kubernetes.io/hostname$" "node" }} is unknown.
              {{- else if eq $labels.reason "Peak" }}The exporter cannot tell whether all HPAs can reach their maximums at once.
              {{- else if eq $labels.reason "Queue" }}It is unknown whether {{ with $labels.where }}queue {{ . }}{{ else }}a queue{{ end }} would admit more jobs.
              {{- else }}The exporter's files describe only a part of the cluster.{{ end }}
              In namespace {{ $labels.probe_namespace }}, {{ printf "%.0f" $value }} probe{{ if ne $value 1.0 }}s{{ end }} may have too little headroom:
              {{- range $number, $probe := printf "topk(10, max by (probe) (last_over_time(capacity_probe_unknown{cluster=%q,probe_namespace=%q,reason=%q,where=%q}[5m])))" $labels.cluster $labels.probe_namespace $labels.reason $labels.where | query | sortByLabel "probe" }}
              {{- if $number }},{{ end }} {{ $probe.Labels.probe }}{{ end }}.
          expr: |
            count without (probe) (max without (instance, pod, node, namespace) (last_over_time(capacity_probe_unknown[5m])))
        - alert: CapacityScenarioAtRisk
          for: 30m
          labels:
            namespace: "capacity-exporter"
            severity: "{{ $labels.severity }}"
          annotations:
            summary: If a scenario happens, pods may stay Pending, a workload may have an outage, or a drain may be blocked.
            description: >-
              {{ $scenario := printf "cluster=%q,job=%q,scenario=%q" $labels.cluster $labels.job $labels.scenario -}}
              Scenario {{ $labels.scenario }}
              {{- range printf "topk(1, last_over_time(instance:capacity_scenario_at_risk:timestamp{%s}[5m]))" $scenario | query }}
              {{- $scrape := printf "{%s,instance=%q} @ %.3f" $scenario .Labels.instance .Value }}
              {{ range printf "topk(1, capacity_scenario_verdict%s)" $scrape | query }}is {{ .Labels.verdict }}.{{ else }}does not fit.{{ end }}
              {{- range $left := printf "sort(bottomk(3, capacity_scenario_outage_replicas{state='left',%s))" (slice $scrape 1) | query }}
              If {{ $left.Labels.domain }} is lost, {{ $left.Labels.workload_namespace }}/{{ $left.Labels.workload }} has {{ printf "%.0f" $left.Value }}
              {{- range printf "max(capacity_scenario_outage_replicas{state='wanted',workload_namespace=%q,workload=%q,%s)" $left.Labels.workload_namespace $left.Labels.workload (slice $scrape 1) | query }} of its {{ printf "%.0f" .Value }}{{ end }} replicas left.{{ end }}
              {{- range printf "sort_desc(topk(3, capacity_scenario_workload_unplaced_pods%s))" $scrape | query }}
              {{ .Labels.workload_namespace }}/{{ .Labels.workload }} lacks room for {{ printf "%.0f" .Value }} pod{{ if ne .Value 1.0 }}s{{ end }}
              because of {{ .Labels.reason }}{{ with .Labels.resource }} ({{ . }}){{ end }}.{{ end }}
              {{- range printf "sort_desc(topk(3, capacity_scenario_tight_pods%s))" $scrape | query }}
              Up to {{ printf "%.0f" .Value }} pod{{ if ne .Value 1.0 }}s{{ end }} may stay Pending{{ with .Labels.pool }} in pool {{ . }}{{ end }}, depending on the order in which pods are scheduled.{{ end }}
              {{- range printf "max(capacity_scenario_blocking_budgets%s) > 0" $scrape | query }}
              {{ printf "%.0f" .Value }} {{ if eq .Value 1.0 }}PodDisruptionBudget blocks{{ else }}PodDisruptionBudgets block{{ end }} the drain.{{ end }}{{ end }}
              For details, run: kubectl describe cscenario {{ $labels.scenario }}
          expr: |
            group without (instance, pod, node, namespace) (last_over_time(instance:capacity_scenario_at_risk:timestamp[5m]))
        - alert: CapacityScenarioZoneLoss
          for: 0m
          labels:
            namespace: "{{ $labels.workload_namespace }}"
            severity: "info"
          annotations:
            summary: If a zone is lost, some workloads have an outage or cannot replace their pods.
            description: >-
              If a zone were lost, namespace {{ $labels.workload_namespace }} would have {{ printf "%.0f" $value }} problem{{ if ne $value 1.0 }}s{{ end }}.
              {{- range printf "topk by (object) (1, last_over_time(object:capacity_scenario_problem_pods:lasting{cluster=%q,job=%q,scenario=%q,workload_namespace=%q}[30m]))" $labels.cluster $labels.job $labels.scenario $labels.workload_namespace | query | sortByLabel "object" }}
              {{ .Labels.object }}
              {{ if eq .Labels.reason "Outage" }}would have an outage, with {{ printf "%.0f" .Value }} of its replicas down.
              {{- else if eq .Labels.reason "DisruptionBudget" }}would never allow an eviction.
              {{- else if eq .Labels.reason "NoController" }}has no controller, so a drain would stop at this pod, or delete it with no replacement.
              {{- else }}would be missing {{ printf "%.0f" .Value }} pod{{ if ne .Value 1.0 }}s{{ end }} (limited by {{ .Labels.reason }}).{{ end }}{{ end }}
              For details, run: capacity-exporter plan
              --lose topology.kubernetes.io/zone
          expr: |
            count without (object) (max without (reason) (
              last_over_time(object:capacity_scenario_problem_pods:lasting{scenario="discovered/zone-loss"}[30m])
            ))
        - alert: CapacityScenarioUpgrade
          for: 0m
          labels:
            namespace: "{{ $labels.workload_namespace }}"
            severity: "info"
          annotations:
            summary: The next upgrade of the nodes would be blocked, or would leave workloads without some of their pods.
            description: >-
              If the nodes were upgraded, namespace {{ $labels.workload_namespace }} would have {{ printf "%.0f" $value }} problem{{ if ne $value 1.0 }}s{{ end }}.
              {{- range printf "topk by (object) (1, last_over_time(object:capacity_scenario_problem_pods:lasting{cluster=%q,job=%q,scenario=%q,workload_namespace=%q}[30m]))" $labels.cluster $labels.job $labels.scenario $labels.workload_namespace | query | sortByLabel "object" }}
              {{ .Labels.object }}
              {{ if eq .Labels.reason "Outage" }}would have an outage, with {{ printf "%.0f" .Value }} of its replicas down.
              {{- else if eq .Labels.reason "DisruptionBudget" }}would never allow an eviction.
              {{- else if eq .Labels.reason "NoController" }}has no controller, so a drain would stop at this pod, or delete it with no replacement.
              {{- else }}would be missing {{ printf "%.0f" .Value }} pod{{ if ne .Value 1.0 }}s{{ end }} (limited by {{ .Labels.reason }}).{{ end }}{{ end }}
              For details, run: capacity-exporter plan
              --drain-selector kubernetes.io/hostname --batch 1 --surge-nodes 1
          expr: |
            count without (object) (max without (reason) (
              last_over_time(object:capacity_scenario_problem_pods:lasting{scenario="discovered/upgrade"}[30m])
            ))
        - alert: CapacityPoolTight
          for: 0m
          labels:
            namespace: "capacity-exporter"
            severity: "info"
          annotations:
            summary: A node pool may be too small for every HPA to reach its maximum at once.
            description: >-
              With every HPA at its maximum, a few pods may stay Pending{{ with $labels.pool }} in pool {{ . }}{{ end }},
              depending on the order in which they are scheduled. No workload is short now.
              To see an order that leaves pods Pending, run: capacity-exporter plan --scale hpa-max
          # Near its limit a pool is tight in one evaluation and not in the next, as pods move. So the alert waits for
          # half an hour in all, and ends only after some hours without.
          expr: |
            group without () (last_over_time(pool:capacity_scenario_tight_pods:lasting[6h]))
        - alert: CapacityPoolRunwayShort
          for: 0m
          labels:
            namespace: "capacity-exporter"
            severity: "info"
          annotations:
            summary: At the rate at which its pods' requests are growing, a node pool will be full within a few weeks.
            description: >-
              {{ with $labels.pool }}Pool {{ . }}{{ else }}The group of nodes that are in no pool{{ end }}
              {{ if eq $value 0.0 }}has run{{ else }}will run{{ end }} out of
              {{ range printf "bottomk(1, last_over_time(pool_resource:capacity_pool_runway_weeks:short{cluster=%q,job=%q,pool=%q}[1d]))" $labels.cluster $labels.job $labels.pool | query }}{{ .Labels.resource }}{{ else }}room{{ end }}
              {{- if gt $value 0.0 }} in about {{ printf "%.1f" $value }} weeks, if its requests keep growing as they did last week{{ end }}.
              This already counts the nodes that the autoscaler can add. For today's figures, run: capacity-exporter pools
          # It lasts a day, which carries it over a restart or an outage of the exporter.
          expr: |
            min without (resource, unit) (last_over_time(pool_resource:capacity_pool_runway_weeks:short[1d]))
        - alert: CapacityScenarioNotReady
          for: 15m
          labels:
            namespace: "capacity-exporter"
            severity: "{{ if eq $labels.scenario `discovered/zone-loss` }}info{{ else if eq $labels.scenario `discovered/upgrade` }}info{{ else }}warning{{ end }}"
          annotations:
            summary: The exporter cannot evaluate a scenario, so the scenario's alert cannot fire.
            description: >-
              The exporter cannot evaluate scenario {{ $labels.scenario }}. To see why, run:
              {{ if eq $labels.scenario "discovered/hpa-max" }}capacity-exporter check --all -A
              {{- else if match "/" $labels.scenario }}kubectl logs -n capacity-exporter -l app.kubernetes.io/name=capacity-exporter --tail=-1
              {{- else }}kubectl describe cscenario {{ $labels.scenario }}{{ end }}
          expr: |
            last_over_time((
              max without (instance, pod, node, namespace) (
                capacity_scenario_ready unless ignoring (scenario) capacity_exporter_stale == 1
              ) == 0
            )[5m:])
        - alert: CapacityPoolCannotGrow
          for: 30m
          labels:
            namespace: "capacity-exporter"
            severity: "warning"
            where: "{{ $labels.pool }}"
          annotations:
            summary: A node pool that probes count on is stuck or at its limit, or the exporter cannot tell how far it can grow.
            description: >-
              {{ printf "%.0f" $value }} {{ if eq $value 1.0 }}probe counts{{ else }}probes count{{ end }} on {{ with $labels.pool }}pool {{ . }}{{ else }}the autoscaler{{ end }}, which
              {{ if eq $labels.reason "Backoff" }}is stuck: the autoscaler is backing off after it failed to add a node.
              {{- else if eq $labels.reason "Unknown" }}has an unknown node size or limit. Until that is known, the headroom alerts of such probes have the severity info.
              {{- else }}is at its limit. No other pool can add a suitable node.{{ end }}
              {{- range printf "topk(1, last_over_time(capacity_probe_scale_limited_by{cluster=%q,pool=%q,reason=%q}[20m]))" $labels.cluster $labels.pool $labels.reason | query }}
              For details, run: kubectl describe cprobe -n {{ .Labels.probe_namespace }} {{ .Labels.probe }}{{ end }}
          # A backoff clears by itself, fixed or not, and the next attempt hides it for up to 15 minutes.
          expr: |
            count without (probe_namespace, probe) (max without (basis, instance, pod, node, namespace) (
              last_over_time((
                capacity_probe_scale_limited_by{reason="Backoff"}
                and ignoring (reason, pool, basis, source) capacity_probe_counts_on{source="Autoscaler"}
              )[20m:])
              or last_over_time((
                (
                  capacity_probe_scale_limited_by{reason="Unknown"}
                  or capacity_probe_scale_limited_by{reason=~"PoolLimit|ClusterLimit"}
                    and ignoring (reason, pool, basis)
                    capacity_probe_scalable_instances <= capacity_probe_schedulable_instances{probe=~"[^/]+"}
                )
                and ignoring (reason, pool, basis, source) capacity_probe_counts_on{source="Autoscaler"}
              )[5m:])
            ))
        - alert: CapacityPodsPending
          for: 15m
          labels:
            namespace: "{{ $labels.pod_namespace }}"
            severity: "warning"
          annotations:
            summary: Pods stay Pending because the scheduler cannot place them.
            description: >-
              The scheduler cannot place {{ printf "%.0f" $value }} pod{{ if ne $value 1.0 }}s{{ end }} in namespace {{ $labels.pod_namespace }}
              {{- if eq $labels.reason "Unexplained" }}, although the exporter finds room, so a rule that the exporter does not know may apply.
              {{- else }} because of {{ $labels.reason }}{{ with $labels.resource }} ({{ . }}){{ end }}.{{ end }}
              For the scheduler's message and possible fixes, run: capacity-exporter pending -n {{ $labels.pod_namespace }}
          expr: |
            max without (instance, pod, node, namespace) (last_over_time(instance:capacity_pending_pods:unaccounted[5m]))
        - alert: CapacityQueueJobsBlocked
          for: 15m
          labels:
            namespace: "capacity-exporter"
            severity: "warning"
          annotations:
            summary: Jobs in a batch queue will not start by waiting.
            description: >-
              {{ printf "%.0f" $value }} job{{ if ne $value 1.0 }}s{{ end }}
              {{ if eq $labels.queue "(none)" }}without a queue{{ else if eq $labels.queue "(other)" }}in queues that do not exist{{ else }}in queue {{ $labels.queue }}{{ end }}
              {{ if eq $labels.state "Never" }}can never be admitted, even if every other job ends.
              {{- else }}cannot get all {{ if eq $value 1.0 }}its{{ else }}their{{ end }} pods, although no queue holds {{ if eq $value 1.0 }}it{{ else }}them{{ end }} back.{{ end }}
              For the jobs, the reasons and possible fixes, run: capacity-exporter pending -A
          # Jobs that wait their turn are normal, however many there are.
          expr: |
            max without (instance, pod, node, namespace) (last_over_time((capacity_queue_jobs{state=~"Never|Stuck"} > 0)[5m:]))
        - alert: CapacityExporterOutdatedCRD
          for: 15m
          labels:
            namespace: "capacity-exporter"
            severity: "warning"
          annotations:
            summary: capacity-exporter's CRDs are missing or from an earlier release, so the API server silently drops newer fields.
            description: >-
              {{ printf "%.0f" $value }} {{ if eq $value 1.0 }}CRD is{{ else }}CRDs are{{ end }} missing or outdated{{ with $labels.cluster }} in cluster {{ . }}{{ end }}.
              Apply the CRDs of the release that is running. In a checkout of that release, run: kubectl apply -f deploy/crd.yaml
          expr: |
            count by (cluster, job) (max by (cluster, job, crd) (last_over_time((capacity_exporter_outdated_crd)[5m:])))
        - alert: CapacityExporterDown
          for: 15m
          labels:
            namespace: "capacity-exporter"
            severity: "warning"
          annotations:
            summary: Prometheus cannot scrape capacity-exporter, so no headroom alert can fire.
            description: >-
              Prometheus cannot scrape any target of job {{ $labels.job }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }}.
              Check that the exporter's pod is running, and that Prometheus lists it as a target.
          # Looking back a day finds one cluster of many whose target has gone, which absent() cannot.
          expr: |
            last_over_time((
              (group by (cluster, job) (last_over_time(up{job="capacity-exporter"}[1d])) or absent_over_time(up{job="capacity-exporter"}[1d]))
              unless on (cluster, job) up{job="capacity-exporter"} == 1
            )[5m:])
        - alert: CapacityExporterStale
          for: 15m
          labels:
            namespace: "capacity-exporter"
            severity: "warning"
          annotations:
            summary: capacity-exporter has no current view of the cluster, so no headroom alert can fire.
            description: >-
              Every replica of job {{ $labels.job }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }}
              is unable to read the cluster from the API server, or has stopped evaluating probes. The exporter's log says why.
          expr: |
            last_over_time((group by (cluster, job) (capacity_exporter_stale) unless job:capacity_exporter_current:group)[5m:])
