{{- $name := include "capacity-exporter.fullname" . }}
{{- $labels := include "capacity-exporter.labels" (list . dict) }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "capacity-exporter.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  # What the scheduler and admission read.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, resourcequotas, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
    verbs: [list, watch]
  {{- if include "capacity-exporter.schedulerConfig" . | contains "DoNotSchedule" }}
  # A default spread constraint takes its selector from these.
  - apiGroups: [""]
    resources: [services, replicationcontrollers]
    verbs: [list, watch]
  {{- end }}
  # Only OpenShift has these.
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas]
    verbs: [list, watch]
  # What a workloadRef can name, and its autoscalers; and what would run on a new node.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  {{- range .Values.rbac.workloadKinds }}
  {{- $parts := splitList "." . }}
  - apiGroups: [{{ rest $parts | join "." | quote }}]
    resources: [{{ first $parts | quote }}]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.rbac.queues }}
  # Batch queues, and the groups of pods that are placed together or not at all.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, cohorts, resourceflavors, topologies, workloads, workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [list, watch]
  {{- end }}
  # They decide how a drain goes, and which pods are preempted.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The nodes that an autoscaler may add. Most clusters have few of these kinds, or none.
  - apiGroups: [capacity-exporter.io]
    resources: [capacitypools]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas]
    verbs: [list, watch]
  # The probes. One is read again after a conflicting write.
  - apiGroups: [capacity-exporter.io]
    resources: [capacityprobes]
    verbs: [get, list, watch]
  - apiGroups: [capacity-exporter.io]
    resources: [capacityscenarios]
    verbs: [list, watch]
  # The only writes.
  - apiGroups: [capacity-exporter.io]
    resources: [capacityprobes/status, capacityscenarios/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if .Values.auth.enabled }}
  # To check the callers. These store nothing.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "capacity-exporter.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- $autoscaler := include "capacity-exporter.autoscaler" . | fromYaml }}
{{- with $autoscaler.statusConfigMap }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list .) }}
{{- include "capacity-exporter.readRole" (list $ (printf "%s-autoscaler-status" $name) $autoscaler.statusNamespace $rule) }}
{{- end }}
{{- if and $autoscaler.readMachines $autoscaler.isOpenShift }}
{{- $rule := dict "apiGroups" (list "machine.openshift.io") "resources" (list "machines" "machinesets") }}
{{- include "capacity-exporter.readRole" (list $ (printf "%s-machines" $name) "openshift-machine-api" $rule) }}
{{- $rule = dict "apiGroups" (list "autoscaling.openshift.io") "resources" (list "clusterautoscalers") "resourceNames" (list "default") }}
{{- include "capacity-exporter.readRole" (list $ (printf "%s-autoscaler-limits" $name) "" $rule) }}
{{- else if $autoscaler.readMachines }}
{{- $rule := dict "apiGroups" (list "cluster.x-k8s.io") "resources" (list "machinedeployments" "machinepools" "machinesets") }}
{{- include "capacity-exporter.readRole" (list $ (printf "%s-machines" $name) $autoscaler.machineNamespace $rule) }}
{{- end }}
{{- end }}
