{{- if and (.Values.podDisruptionBudget).enabled (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "capacity-exporter.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capacity-exporter.labels" (list . dict) | nindent 4 }}
spec:
  # Unlike minAvailable, this still allows a drain after someone scales the Deployment down to one replica.
  maxUnavailable: 1
  # A replica that is not ready serves nothing, so it must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "capacity-exporter.selectorLabels" . | nindent 6 }}
{{- end }}
