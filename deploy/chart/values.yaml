image:
  # No image is published: build and push one (docs/install.md), and name it here.
  repository: capacity-exporter
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:..." pins the image, and wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For a private registry: [{name: my-secret}].
imagePullSecrets: []

# Replicas need no leader. Each does all the work, so a second adds availability, not speed.
replicaCount: 1
# Replaces the name that the chart's objects take from the release.
fullnameOverride: ""

# A probe for every workload, with no object to write (docs/probes.md). It covers rbac.workloadKinds too.
discover:
  enabled: false
  # Label selectors as kubectl takes them, such as "kubernetes.io/metadata.name notin (dev,ci)". Empty means all.
  namespaceSelector: ""
  selector: ""

# Where other projects' kinds have their pod templates (docs/probes.md). List each under rbac.workloadKinds too.
#   - {kind: Widget.example.com, template: spec.pod, count: spec.size}
customKinds: []

# HTTPS, with a Secret of the type kubernetes.io/tls in the release's namespace. A renewed one is used without a restart.
tls:
  secretName: ""

# Let in only the tokens that may get the non-resource URL /metrics. The health routes stay open.
auth:
  # It needs tls.secretName, since callers would otherwise send their tokens unencrypted.
  enabled: false
  # Set this instead if a service mesh encrypts the traffic to the pod.
  encryptedByMesh: false
  # Who gets that right, as the subjects of a binding: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}].
  readers: []

# Flags of `capacity-exporter serve`.
exporter:
  # The address to listen on. Use "::" in an IPv6 cluster.
  host: 0.0.0.0
  port: 9480
  # How often every probe is evaluated.
  intervalSeconds: 30
  # Counts are withdrawn after this long out of touch with the API server.
  maxStalenessSeconds: 300
  # The budget of per-node series, over all probes.
  maxNodeSeries: 50000
  # What the headroom includes for probes and scenarios without a countOn: Placeholders, Preemption, Autoscaler.
  # If it is empty, workloads count on Placeholders and Autoscaler, and templates and scenarios on nothing.
  countOn: []
  # Which of ExtendedResourceToleration, PodNodeSelector and PodTolerationRestriction the API server runs.
  admissionPlugins: []
  # The version whose rules apply, such as "1.36.2". Empty means the API server's own.
  kubernetesVersion: ""
  # The control plane's gates, where they differ from that version's defaults, such as {DRAExtendedResource: true}.
  featureGates: {}
  # debug, info, warning or error.
  logLevel: info
  # Further arguments, and further environment variables as in a container.
  extraArgs: []
  extraEnv: []

# What no API object tells of the schedulers (docs/accuracy.md).
scheduler:
  # The KubeSchedulerConfiguration, as a map or as text (--set-file scheduler.config=FILE). It goes into a ConfigMap.
  config: null
  # The names of other schedulers that filter nodes as the default one does.
  equivalent: []

# The machine types that can be bought, as a list or as text (--set-file nodeTypes=FILE). They make the counts under
# Karpenter closer, and add prices (docs/autoscalers.md). They go into a ConfigMap.
nodeTypes: []

# What the exporter cannot learn from Cluster Autoscaler's status (docs/autoscalers.md). Karpenter needs none of it.
autoscaler:
  # The one ConfigMap that the exporter may read. Empty reads none, and creates no Role for it.
  statusConfigMap: cluster-autoscaler-status
  # Its namespace. Empty means kube-system, or on OpenShift openshift-machine-api.
  namespace: ""
  # Let the exporter read the machine objects of Cluster API or OpenShift, for pools at zero and OpenShift's limits.
  readMachines: false
  # Where Cluster API's are. Empty means every namespace.
  machineNamespace: ""
  # These are read from the autoscaler's pod. If that is not in the cluster, repeat them as they are given to it, such
  # as coresTotal: "0:400". Set maxNodesTotal to 0 to say that there is no such limit.
  maxNodesTotal: null
  coresTotal: ""
  memoryTotal: ""
  # Null means that of the autoscaler's pod, OpenShift's podPriorityThreshold, or else -10.
  expendablePodsPriorityCutoff: null
  # A workload whose pods are Pending for longer cannot count on the autoscaler. Empty means 15m, and 0s never.
  maxNodeProvisionTime: ""
  # An older status makes the pools unknown. Empty means 10m, and 0s never.
  maxStatusAge: ""

# The limit covers 5,000 nodes and 150,000 pods (docs/performance.md). No CPU limit, which would only delay answers.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 448Mi

# These two pass the restricted Pod Security profile. They name no user, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# A high priority keeps the exporter running when the cluster is full, which is when it is needed.
priorityClassName: ""
# These six go into the pod as they are.
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []

serviceAccount:
  # Set to false to use an existing account, and name it.
  create: true
  # Empty means the name of the chart's other objects.
  name: ""
  annotations: {}

rbac:
  # The exporter's roles and their bindings.
  create: true
  # Let the built-in view role read probes, scenarios and pools, and the edit and admin roles write probes.
  aggregateRoles: true
  # Further kinds that a workloadRef may name, as PLURAL.GROUP: rollouts.argoproj.io, services.serving.knative.dev,
  # deploymentconfigs.apps.openshift.io, replicationcontrollers, an operator's kind, or any with a pod template.
  # Without the right, an operator's workload is learnt from its pods.
  workloadKinds: []

service:
  port: 9480
  labels: {}
  annotations: {}

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  # kube-prometheus-stack selects only {release: <its release name>}.
  labels: {}
  # Empty means Prometheus's own setting.
  interval: ""
  scrapeTimeout: ""
  # As in a ServiceMonitor's endpoint.
  relabelings: []
  metricRelabelings: []
  # With tls. Empty checks the Service's name, NAME.NAMESPACE.svc, against ca.crt in that Secret.
  tlsConfig: {}
  # With auth. Empty sends the token of Prometheus's own service account.
  authorization: {}

# The alerts of docs/alerts.md. Needs the Prometheus operator.
prometheusRule:
  enabled: false
  # kube-prometheus-stack selects only {release: <its release name>}.
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # The http or https address at which your team can read docs/alerts.md. Each alert's runbook_url is this address,
  # "#" and the alert's name in lower case. Without such an address, alerts have no runbook_url.
  runbookUrl: ""
  # Grafana's address, such as https://grafana.example.com. With it, each alert has a dashboard_url.
  grafanaUrl: ""
  # The job label of the exporter's target. The default is what the ServiceMonitor gives.
  job: capacity-exporter
  # An alert outlasts its condition by this long, so a failed scrape does not resolve it. Keep it below every `for`.
  hold: 5m
  # The headroom alerts of a probe that counts on the autoscaler wait this much longer.
  nodeStartTime: 10m
  # CapacityShortage fires this long after a zone has gone down, in place of its `for`.
  zoneDownTime: 2m
  # CapacityPoolRunwayShort fires when a pool is on course to be full within this many weeks.
  runwayWeeks: 4
  # Switch each alert off, or change how long its condition must last.
  alerts:
    CapacityShortage: {enabled: true, for: 10m}
    CapacityProbeHeadroomLow: {enabled: true, for: 15m}
    CapacityProbeHeadroomExhausted: {enabled: true, for: 10m}
    CapacityProbeHeadroomRunningOut: {enabled: true, for: 1h}
    CapacityProbeFailoverHeadroomLow: {enabled: true, for: 30m}
    CapacityProbeFailoverUnplacedPods: {enabled: true, for: 30m}
    CapacityProbeNotReady: {enabled: true, for: 15m}
    CapacityProbeUnknown: {enabled: true, for: 15m}
    CapacityScenarioAtRisk: {enabled: true, for: 30m}
    # What discovery finds with nothing written. Raise the severity to warning or critical to be told.
    CapacityScenarioZoneLoss: {enabled: true, for: 0m, severity: info}
    CapacityScenarioUpgrade: {enabled: true, for: 0m, severity: info}
    CapacityScenarioNotReady: {enabled: true, for: 15m}
    CapacityPoolTight: {enabled: true, for: 0m}
    CapacityPoolRunwayShort: {enabled: true, for: 0m}
    CapacityPoolCannotGrow: {enabled: true, for: 30m}
    CapacityPodsPending: {enabled: true, for: 15m}
    CapacityExporterOutdatedCRD: {enabled: true, for: 15m}
    CapacityExporterDown: {enabled: true, for: 15m}
    CapacityExporterStale: {enabled: true, for: 15m}

# A ConfigMap of the dashboards, for Grafana's sidecar.
dashboards:
  enabled: false
  # Empty means the release's namespace. Name Grafana's if its sidecar watches no other.
  namespace: ""
  # What the sidecar selects. Set the default to null to remove it.
  labels:
    grafana_dashboard: "1"
  # For example {grafana_folder: Capacity}.
  annotations: {}

# Limits who can reach the exporter.
networkPolicy:
  enabled: false
  labels: {}
  # The peers let in, as in a NetworkPolicy.
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Egress rules. Empty leaves egress open; the exporter needs only the API server.
  egress: []

# CapacityProbes to install with the release. The namespace defaults to the release's, and must exist.
#   - name: web
#     namespace: shop
#     labels: {team: shop}
#     spec:
#       workloadRef: {kind: Deployment, name: web}
#       minHeadroom: 10
probes: []

# CapacityScenarios to install with the release.
#   - name: zone-loss
#     spec:
#       lose: topology.kubernetes.io/zone
scenarios: []

# CapacityPools to install with the release.
#   - name: workers
#     spec:
#       nodeSelector: {pool: workers}
#       limits: {nodes: 20}
pools: []
