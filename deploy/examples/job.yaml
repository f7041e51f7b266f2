# A Job that counts once how many more pods fit. It needs neither the CRDs nor a running exporter.
# Set your image near the end of this file, and then run:
#   kubectl apply -f deploy/examples/job.yaml
#   kubectl -n default wait --for=condition=Complete job/capacity-check
#   kubectl -n default logs job/capacity-check
apiVersion: v1
kind: ConfigMap
metadata:
  name: capacity-check
  namespace: default
data:
  pod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: small-pod
    spec:
      containers:
        - name: app
          image: app
          resources:
            requests: {cpu: 150m, memory: 100Mi}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capacity-check
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capacity-check
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, resourcequotas, persistentvolumeclaims, persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
    verbs: [list]
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list]
  # To count the nodes that an autoscaler may add. For Cluster Autoscaler, also add the Role from deploy/rbac.yaml.
  - apiGroups: [capacity-exporter.io]
    resources: [capacitypools]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capacity-check
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capacity-check
subjects:
  - kind: ServiceAccount
    name: capacity-check
    namespace: default
---
apiVersion: batch/v1
kind: Job
metadata:
  name: capacity-check
  namespace: default
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      serviceAccountName: capacity-check
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: pod
          configMap: {name: capacity-check}
      containers:
        - name: check
          args: [check, --podspec=/test-pod/pod.yaml, --verbose]
          env:
            - {name: CC_INCLUSTER, value: "true"}
          volumeMounts:
            - {name: pod, mountPath: /test-pod}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          image: capacity-exporter:0.2.0
