# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capacity-exporter-view
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [capacity-exporter.io]
    resources: [capacityprobes]
    verbs: [get, list, watch]
  # These are cluster-scoped, so this reaches only those whose role is bound for the whole cluster.
  - apiGroups: [capacity-exporter.io]
    resources: [capacityscenarios, capacitypools]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capacity-exporter-edit
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [capacity-exporter.io]
    resources: [capacityprobes]
    verbs: [create, update, patch, delete, deletecollection]
