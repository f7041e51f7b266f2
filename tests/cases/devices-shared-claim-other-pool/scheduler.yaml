apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: default-scheduler
- schedulerName: batch
  plugins:
    filter:
      disabled:
      - name: InterPodAffinity
      - name: TaintToleration
