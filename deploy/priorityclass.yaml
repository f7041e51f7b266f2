# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: capacity-exporter-1000000
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
description: Keeps capacity-exporter running when the cluster is full. It is not meant for other pods.
value: 1000000
preemptionPolicy: PreemptLowerPriority
