{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "capacity-exporter.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capacity-exporter.labels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  # So that the job is the same whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "capacity-exporter.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- with .Values.tls.secretName }}
      scheme: https
      {{- $serverName := printf "%s.%s.svc" (include "capacity-exporter.fullname" $) $.Release.Namespace }}
      {{- $fromSecret := dict "serverName" $serverName "ca" (dict "secret" (dict "name" . "key" "ca.crt")) }}
      tlsConfig:
        {{- $.Values.serviceMonitor.tlsConfig | default $fromSecret | toYaml | nindent 8 }}
      {{- end }}
      {{- if .Values.auth.enabled }}
      {{- with .Values.serviceMonitor.authorization }}
      authorization:
        {{- toYaml . | nindent 8 }}
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- end }}
      {{- range $key := list "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
