{{- with .Values.scheduler.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "capacity-exporter.fullname" $ }}-scheduler
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "capacity-exporter.labels" (list $ dict) | nindent 4 }}
data:
  scheduler.yaml: |
    {{- include "capacity-exporter.schedulerConfig" $ | nindent 4 }}
{{- end }}
