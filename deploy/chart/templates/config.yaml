apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "capacity-exporter.fullname" . }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capacity-exporter.labels" (list . dict) | nindent 4 }}
data:
  {{- include "capacity-exporter.configFiles" . | nindent 2 }}
