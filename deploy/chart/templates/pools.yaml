{{- range .Values.pools }}
---
apiVersion: capacity-exporter.io/v1alpha1
kind: CapacityPool
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "capacity-exporter.labels" (list $ (.labels | default dict)) | nindent 4 }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
