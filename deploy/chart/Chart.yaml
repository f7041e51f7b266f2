apiVersion: v2
name: capacity-exporter
description: Prometheus exporter of how many more copies of a pod a Kubernetes cluster would schedule
type: application
version: 0.2.0
appVersion: "0.2.0"
keywords: [capacity, scheduling, prometheus]
annotations:
  licenses: Apache-2.0
