# Publishes a snapshot of the cluster every five minutes, for teams that may not read nodes. It needs no CRD or exporter.
# Whoever may fetch it sees every namespace's workloads: read docs/operations.md#publishing-a-snapshot first.
#
# Set your image near the end of this file, and apply it. Then let each team's account read the snapshot:
#   kubectl -n capacity-snapshot create rolebinding shop --role=read-snapshot --serviceaccount=shop:ci
#
# The team then fetches the snapshot, and checks its release against it:
#   id=$(kubectl -n capacity-snapshot get configmap latest -o jsonpath='{.data.snapshot}')
#   kubectl -n capacity-snapshot get configmaps -l "snapshot=$id" -o jsonpath='{range .items[*]}{.binaryData.part}{end}' \
#     | base64 -d > cluster.json.gz
#   capacity-exporter plan -f release.yaml -n shop --required --from cluster.json.gz --max-snapshot-age 15m
apiVersion: v1
kind: Namespace
metadata:
  name: capacity-snapshot # keep nothing else here, since the roles below cover all its ConfigMaps
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# This ConfigMap names the newest complete snapshot. A ConfigMap holds at most 1 MiB, so a snapshot may span several.
apiVersion: v1
kind: ConfigMap
metadata:
  name: latest
  namespace: capacity-snapshot
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-snapshot
  namespace: capacity-snapshot
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: publisher
  namespace: capacity-snapshot
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: publish-snapshot
  namespace: capacity-snapshot
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, deletecollection]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [latest]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: publish-snapshot
  namespace: capacity-snapshot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: publish-snapshot}
subjects:
  - {kind: ServiceAccount, name: publisher, namespace: capacity-snapshot}
---
# The kinds that the exporter lists by default. If you added more, such as in rbac.workloadKinds, add them here too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capacity-snapshot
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
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [capacity-exporter.io]
    resources: [capacitypools]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas]
    verbs: [list]
  # If the cluster has Kueue or a gang scheduler, uncomment these rules. They match the chart's rbac.queues.
  # - apiGroups: [kueue.x-k8s.io]
  #   resources: [clusterqueues, localqueues, cohorts, resourceflavors, topologies, workloads, workloadpriorityclasses]
  #   verbs: [list]
  # - apiGroups: [scheduling.volcano.sh]
  #   resources: [podgroups, queues]
  #   verbs: [list]
  # - apiGroups: [scheduling.x-k8s.io]
  #   resources: [podgroups]
  #   verbs: [list]
  # - apiGroups: [scheduling.k8s.io]
  #   resources: [podgroups, workloads]
  #   verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capacity-snapshot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capacity-snapshot}
subjects:
  - {kind: ServiceAccount, name: publisher, namespace: capacity-snapshot}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capacity-snapshot-autoscaler-status
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capacity-snapshot-autoscaler-status
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capacity-snapshot-autoscaler-status}
subjects:
  - {kind: ServiceAccount, name: publisher, namespace: capacity-snapshot}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: publish-snapshot
  namespace: capacity-snapshot
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        spec:
          serviceAccountName: publisher
          restartPolicy: Never
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: tmp, emptyDir: {}}
          containers:
            - name: publish
              command: [python3, -c] # the image has no kubectl, but it has Kubernetes' Python client
              args:
                - |
                  import base64, pathlib, subprocess, uuid
                  from kubernetes import client, config

                  NAMESPACE = "capacity-snapshot"
                  PART_BYTES = 750_000  # a multiple of 3, so that the parts' base64 can be joined

                  subprocess.run(["capacity-exporter", "snapshot", "-o", "cluster.json.gz"], check=True)
                  data, new = pathlib.Path("cluster.json.gz").read_bytes(), uuid.uuid4().hex
                  config.load_incluster_config()
                  api = client.CoreV1Api()

                  # The current snapshot stays until the next run, since a team may be fetching it.
                  current = (api.read_namespaced_config_map("latest", NAMESPACE).data or {}).get("snapshot", "")
                  api.delete_collection_namespaced_config_map(NAMESPACE, label_selector=f"snapshot,snapshot!={current}")
                  for number, start in enumerate(range(0, len(data), PART_BYTES)):
                      metadata = {"name": f"{new}-{number:04}", "labels": {"snapshot": new}}
                      part = {"part": base64.b64encode(data[start : start + PART_BYTES]).decode()}
                      api.create_namespaced_config_map(NAMESPACE, {"metadata": metadata, "binaryData": part})
                  api.patch_namespaced_config_map("latest", NAMESPACE, {"data": {"snapshot": new}})
                  print(f"Published {len(data):,} bytes as {new}")
              workingDir: /tmp
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              image: capacity-exporter:0.2.0
