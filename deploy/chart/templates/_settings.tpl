{{/* The exporter's settings: what the chart's values and its `config` become in the file that --config reads. */}}

{{/* The value `config` as YAML, with the keys under `serve` moved to the top, where they replace the shared ones. */}}
{{- define "capacity-exporter.givenConfig" -}}
{{- $config := .Values.config | default dict | deepCopy }}
{{- if kindIs "string" $config }}
{{- $config = fromYaml $config }}
{{- with $config.Error }}{{ fail (printf "config must be a YAML map of settings. To pass a file, use --set-file config=FILE. %s" .) }}{{ end }}
{{- end }}
{{- $ofServe := $config.serve | default dict }}
{{- if not (kindIs "map" $ofServe) }}{{ fail "In config, serve must be a map of settings." }}{{ end }}
{{- range $key, $value := $ofServe }}{{ $_ := set $config $key $value }}{{ end }}
{{- omit $config "serve" | toYaml }}
{{- end }}

{{/* Takes (list root config). Fails on a setting that could not work in the pod. */}}
{{- define "capacity-exporter.checkConfig" -}}
{{- $values := (first .).Values }}
{{- $config := last . }}
{{- $ofThePod := dict "listen" "exporter.host and exporter.port" "tls-cert-file" "tls.secretName" "tls-key-file" "tls.secretName" "auth" "auth.enabled" "encrypted-by-mesh" "auth.encryptedByMesh" }}
{{- range $key, $instead := $ofThePod }}
{{- if get $config $key }}
{{- fail (printf "config sets %s, which the chart's other objects depend on. Remove it from config, and set the chart's %s instead." $key $instead) }}
{{- end }}
{{- end }}
{{- range $key := list "kubeconfig" "context" "from" }}
{{- if get $config $key }}
{{- fail (printf "config sets %s, but the exporter's pod reads the cluster that it runs in. Move %s under the commands that use it, such as check." $key $key) }}
{{- end }}
{{- end }}
{{- range $key, $value := dict "scheduler-config" (list "scheduler.config" $values.scheduler.config) "node-types" (list "nodeTypes" $values.nodeTypes) }}
{{- if and (get $config $key) (not (last $value)) }}
{{- fail (printf "config sets %s to a file that the chart has not been given. Add --set-file %s=%v" $key (first $value) (get $config $key)) }}
{{- end }}
{{- end }}
{{- if kindIs "float64" (get $config "kubernetes-version") }}
{{- fail "In config, put kubernetes-version in quotes. YAML reads a version such as 1.30 as the number 1.3." }}
{{- end }}
{{- if $values.rbac.create }}
{{- range include "capacity-exporter.asArguments" (get $config "discover-kinds") | fromYamlArray | join "," | nospace | splitList "," | compact }}
{{- if not (has . ($values.rbac.workloadKinds | default list)) }}
{{- fail (printf "config has %s in discover-kinds, but the exporter would have no right to list it. Add it to the chart's rbac.workloadKinds." .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a repeatable setting: a list, a map or one value. A YAML list of the values that its flag would be given. */}}
{{- define "capacity-exporter.asArguments" -}}
{{- $arguments := kindIs "slice" . | ternary . (list . | compact) }}
{{- if kindIs "map" . }}
{{- $arguments = list }}
{{- range $name, $value := . }}{{ $arguments = append $arguments (printf "%s=%v" $name $value) }}{{ end }}
{{- end }}
{{- toYaml $arguments }}
{{- end }}

{{/* The content of config.yaml. A dedicated value that is set replaces the same key of `config`. */}}
{{- define "capacity-exporter.settings" -}}
{{- $settings := include "capacity-exporter.givenConfig" . | fromYaml }}
{{- include "capacity-exporter.checkConfig" (list . $settings) }}
{{- $exporter := .Values.exporter }}
{{- $autoscaler := .Values.autoscaler }}
{{- $customKinds := list }}
{{- range .Values.customKinds }}
{{- $customKinds = append $customKinds (printf "%s:template=%s:count=%v" .kind .template (.count | default 1)) }}
{{- end }}
{{- $dedicated := dict
  "interval" $exporter.intervalSeconds
  "max-staleness" $exporter.maxStalenessSeconds
  "max-node-series" $exporter.maxNodeSeries
  "log-level" $exporter.logLevel
  "count-on" $exporter.countOn
  "admission-plugins" $exporter.admissionPlugins
  "kubernetes-version" $exporter.kubernetesVersion
  "feature-gates" $exporter.featureGates
  "discover" .Values.discover.enabled
  "custom-kind" $customKinds
  "scheduler-config" (and .Values.scheduler.config "scheduler.yaml")
  "equivalent-scheduler" .Values.scheduler.equivalent
  "node-types" (and .Values.nodeTypes "node-types.yaml")
  "autoscaler-namespace" $autoscaler.namespace
  "machine-namespace" $autoscaler.machineNamespace
  "max-nodes-total" $autoscaler.maxNodesTotal
  "cores-total" $autoscaler.coresTotal
  "memory-total" $autoscaler.memoryTotal
  "expendable-pods-priority-cutoff" $autoscaler.expendablePodsPriorityCutoff
  "max-node-provision-time" $autoscaler.maxNodeProvisionTime
  "max-status-age" $autoscaler.maxStatusAge
}}
{{- if or .Values.discover.enabled $settings.discover }}
{{- $_ := set $dedicated "discover-namespace-selector" .Values.discover.namespaceSelector }}
{{- $_ = set $dedicated "discover-selector" .Values.discover.selector }}
{{- $_ = set $dedicated "discover-kinds" (without (.Values.rbac.workloadKinds | default list) "podtemplates") }}
{{- end }}
{{- range $key, $value := $dedicated }}
{{- /* The number 0 is a setting, although Helm takes it for empty. */}}
{{- if or $value (eq (toString $value) "0") }}{{ $_ := set $settings $key $value }}{{ end }}
{{- end }}
{{- if kindIs "string" $autoscaler.statusConfigMap }}
{{- $_ := set $settings "status-config-map-name" $autoscaler.statusConfigMap }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* The ConfigMap's data: config.yaml, and the files that it names. */}}
{{- define "capacity-exporter.configFiles" -}}
{{- $files := dict "config.yaml" (include "capacity-exporter.settings" . | printf "%s\n") }}
{{- if .Values.scheduler.config }}
{{- $_ := set $files "scheduler.yaml" (include "capacity-exporter.schedulerConfig" .) }}
{{- end }}
{{- with .Values.nodeTypes }}
{{- $_ := set $files "node-types.yaml" (kindIs "string" . | ternary . (toYaml .)) }}
{{- end }}
{{- toYaml $files }}
{{- end }}

{{- define "capacity-exporter.schedulerConfig" -}}
{{- $typed := dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" }}
{{- $config := .Values.scheduler.config }}
{{- kindIs "string" $config | ternary (toString $config) (toYaml (merge (kindIs "map" $config | ternary $config dict | deepCopy) $typed)) }}
{{- end }}

{{/*
exporter.extraArgs as a YAML list. A repeatable flag replaces the file's list, so where extraArgs has such a flag,
the file's list is given as flags too, and extraArgs adds to it.
*/}}
{{- define "capacity-exporter.extraArgs" -}}
{{- $settings := include "capacity-exporter.settings" . | fromYaml }}
{{- $extra := .Values.exporter.extraArgs | default list }}
{{- $flags := list }}
{{- range $extra }}{{ $flags = append $flags (splitList "=" . | first) }}{{ end }}
{{- $repeated := list }}
{{- range $key := list "admission-plugins" "count-on" "custom-kind" "discover-kinds" "equivalent-scheduler" "feature-gates" }}
{{- if has (printf "--%s" $key) $flags }}
{{- range include "capacity-exporter.asArguments" (get $settings $key) | fromYamlArray }}
{{- $repeated = append $repeated (printf "--%s=%v" $key .) }}
{{- end }}
{{- end }}
{{- end }}
{{- concat $repeated $extra | default list | toYaml }}
{{- end }}
