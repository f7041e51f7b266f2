{{- with include "capacity-exporter.ownPriorityClass" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ . }}
  labels:
    {{- include "capacity-exporter.labels" (list $ dict) | nindent 4 }}
description: Keeps capacity-exporter running when the cluster is full. It is not meant for other pods.
value: {{ int64 $.Values.priorityClass.value }}
preemptionPolicy: {{ $.Values.priorityClass.preemptionPolicy }}
{{- end }}
