{{- define "capacity-exporter.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "capacity-exporter.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "capacity-exporter.fullname" .) -}}
{{- else -}}
{{- /* Falling back on "default" would hand cluster-wide read access to every pod in the namespace. */ -}}
{{- required "serviceAccount.name must be set when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end }}

{{- define "capacity-exporter.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "capacity-exporter.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ extraLabels). The chart's own labels win, since selectors depend on them. */}}
{{- define "capacity-exporter.labels" -}}
{{- $root := first . -}}
{{- $labels := include "capacity-exporter.selectorLabels" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- range $key, $value := last . -}}
{{- if not (or (hasKey $labels $key) (kindIs "invalid" $value)) }}{{ $_ := set $labels $key (toString $value) }}{{ end -}}
{{- end -}}
{{- toYaml $labels -}}
{{- end }}

{{/*
The name of the PriorityClass that the chart creates, or nothing if it creates none. A class's value and policy cannot
be changed, so they are part of the name: an upgrade that changes them replaces the class.
*/}}
{{- define "capacity-exporter.ownPriorityClass" -}}
{{- with .Values.priorityClass -}}
{{- if and (kindIs "bool" .create | ternary .create $.Values.rbac.create) (not $.Values.priorityClassName) -}}
{{- include "capacity-exporter.fullname" $ }}-{{ int64 .value }}{{ if eq .preemptionPolicy "Never" }}-never{{ end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Where the exporter's settings have it look for the autoscaler's objects, as YAML. Its Roles must be there. */}}
{{- define "capacity-exporter.autoscaler" -}}
{{- $settings := include "capacity-exporter.settings" . | fromYaml }}
{{- $namespace := get $settings "autoscaler-namespace" | default "" | toString }}
{{- $status := index $settings "status-config-map-name" }}
{{- $isOpenShift := or (.Capabilities.APIVersions.Has "autoscaling.openshift.io/v1") (eq $namespace "openshift-machine-api") }}
{{- dict
  "isOpenShift" $isOpenShift
  "readMachines" .Values.autoscaler.readMachines
  "machineNamespace" (get $settings "machine-namespace")
  "statusConfigMap" (kindIs "invalid" $status | ternary "cluster-autoscaler-status" $status)
  "statusNamespace" ($namespace | default (ternary "openshift-machine-api" "kube-system" $isOpenShift))
  | toYaml
}}
{{- end }}

{{/* Takes (list root name namespace rule). Lets the exporter list and watch there, or with no namespace everywhere. */}}
{{- define "capacity-exporter.readRole" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $namespace := index . 2 }}
{{- $rule := merge (dict "verbs" (list "list" "watch")) (index . 3) }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "capacity-exporter.labels" (list $root dict) | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "capacity-exporter.serviceAccountName" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- else }}
rules:
  {{- list $rule | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
