{{- if and .Values.rbac.create .Values.auth.enabled }}
{{- $name := printf "%s-reader" (include "capacity-exporter.fullname" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "capacity-exporter.labels" (list . dict) | nindent 4 }}
rules:
  # It opens the page and its JSON too.
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- with .Values.auth.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "capacity-exporter.labels" (list $ dict) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  {{- range . }}
  {{- /* The API server would add the group, and every server-side apply would take it away again. */}}
  {{- $defaults := eq .kind "ServiceAccount" | ternary dict (dict "apiGroup" "rbac.authorization.k8s.io") }}
  {{- merge (deepCopy .) $defaults | list | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
