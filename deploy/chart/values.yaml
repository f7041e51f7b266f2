image:
  # A released chart names the released image here. To install from a checkout, build and push an image
  # (docs/install.md), and name it here.
  repository: capacity-exporter
  # If this is empty, the tag is the chart's appVersion.
  tag: ""
  # A digest, such as "sha256:...", pins the image and is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# The Secrets for a private registry, such as [{name: my-secret}].
imagePullSecrets: []

# Each replica does all the work, so a second one keeps the metrics available but does not make them faster.
# With two or more, the chart spreads the replicas over nodes and adds a PodDisruptionBudget.
replicaCount: 1
# The name of the chart's objects. If this is empty, the name is made from the release's name. Two releases in one
# cluster must have different names, because some of the objects are cluster-scoped.
fullnameOverride: ""

# The same file that `capacity-exporter --config` reads, as a map or as text (--set-file config=cluster.yaml). With it,
# the exporter and the command line share one description of the cluster.
# - A value below replaces the same setting in this file, unless that value is null, false or empty.
# - If the file names a scheduler-config or node-types file, give that file as scheduler.config or nodeTypes too.
# - The file may not set the exporter's address, TLS or authentication. Use exporter.port, tls and auth for those.
config: null

discover:
  # Keep a probe for every workload, so that you need not write any (docs/probes.md). This includes the kinds in
  # rbac.workloadKinds.
  enabled: false
  # Discover only the namespaces and the workloads that match these label selectors, written as for kubectl, such as
  # "kubernetes.io/metadata.name notin (dev,ci)". An empty selector matches everything.
  namespaceSelector: ""
  selector: ""

# Where a custom resource keeps its pod template and its number of pods (docs/probes.md). List each of these kinds in
# rbac.workloadKinds too.
#   - {kind: Widget.example.com, template: spec.pod, count: spec.size}
customKinds: []

tls:
  # To serve HTTPS, name a Secret of the type kubernetes.io/tls in the release's namespace. The exporter picks up a
  # renewed certificate without a restart.
  secretName: ""

auth:
  # Require a token that may get the non-resource URL /metrics. /healthz and /readyz stay open. Set tls.secretName too,
  # because callers would otherwise send their tokens unencrypted.
  enabled: false
  # Set this instead of tls.secretName if a service mesh encrypts the traffic to the pod.
  encryptedByMesh: false
  # The subjects that are given that right, such as [{kind: ServiceAccount, name: prometheus, namespace: monitoring}].
  readers: []

# Settings of `capacity-exporter serve`. One that is null or empty is taken from `config`, or else has its default.
exporter:
  # The address to listen on. Use "::" in an IPv6 cluster.
  host: 0.0.0.0
  port: 9480
  # How often every probe is evaluated. The default is 30.
  intervalSeconds: null
  # The exporter stops reporting counts once it has been unable to reach the API server for this long.
  # The default is 300.
  maxStalenessSeconds: null
  # The most per-node series that all probes together may export. The default is 50000.
  maxNodeSeries: null
  # What the headroom includes besides free room, for probes and scenarios that set no countOn: any of Placeholders,
  # Preemption and Autoscaler. By default, workloads count on Placeholders and Autoscaler, while pod templates and
  # scenarios count only on free room.
  countOn: []
  # The optional admission plugins that the API server runs: any of ExtendedResourceToleration, PodNodeSelector and
  # PodTolerationRestriction.
  admissionPlugins: []
  # The Kubernetes version whose rules the exporter follows, such as "1.36.2". The default is the API server's version.
  kubernetesVersion: ""
  # The control plane's feature gates that differ from that version's defaults, such as {DRAExtendedResource: true}.
  featureGates: {}
  # One of debug, info, warning and error. The default is info.
  logLevel: null
  # More flags. They win over every other setting, except that a repeatable flag adds to the chart's list.
  extraArgs: []
  # More environment variables, written as in a container. A CAPACITY_EXPORTER_ variable wins over the values above
  # and over `config`, except for the address to listen on, TLS and authentication.
  extraEnv: []

# What the exporter cannot learn about the schedulers from the API server (docs/accuracy.md).
scheduler:
  # The KubeSchedulerConfiguration, as a map or as text (--set-file scheduler.config=FILE).
  config: null
  # The names of other schedulers that filter nodes in the same way as the default scheduler.
  equivalent: []

# The machine types that you can buy, as a list or as text (--set-file nodeTypes=FILE). They improve the estimate of
# the nodes that Karpenter would add, and they add prices to the answers (docs/autoscalers.md).
nodeTypes: []

# What the exporter cannot learn from Cluster Autoscaler's status (docs/autoscalers.md). Karpenter needs none of this.
autoscaler:
  # The ConfigMap that holds the status. The default is cluster-autoscaler-status. The chart creates a Role that lets
  # the exporter read this one ConfigMap. Set it to "" to read no status and create no Role.
  statusConfigMap: null
  # That ConfigMap's namespace. The default is kube-system, or openshift-machine-api on OpenShift.
  namespace: ""
  # Let the exporter read the machine objects of Cluster API or OpenShift. They describe pools that have no nodes, and
  # OpenShift's limits.
  readMachines: false
  # The namespace of Cluster API's machine objects. By default, the exporter looks in every namespace.
  machineNamespace: ""
  # The exporter reads these three limits from the autoscaler's pod. If that pod is not in the cluster, set them to the
  # autoscaler's flags, such as coresTotal: "0:400". A maxNodesTotal of 0 means that there is no such limit.
  maxNodesTotal: null
  coresTotal: ""
  memoryTotal: ""
  # The autoscaler adds no node for pods below this priority. The default is read from the autoscaler's pod or from
  # OpenShift's podPriorityThreshold, and is otherwise -10.
  expendablePodsPriorityCutoff: null
  # If a workload's pods are Pending for longer than this, its headroom no longer counts on the autoscaler. The default
  # is 15m, and 0s turns the check off.
  maxNodeProvisionTime: ""
  # If the status is older than this, the autoscaler's pools are reported as unknown. The default is 10m, and 0s turns
  # the check off.
  maxStatusAge: ""

# The memory limit is above the highest peak that was measured: 534 MiB, with discovery on 5,000 nodes and 150,000 pods
# (docs/performance.md). The request suits about 500 nodes. For thousands of nodes, raise the request to 576Mi, because
# a node that is short of memory first evicts the pods that use more than they request.
# There is no CPU limit, because throttling would only delay the answers.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 768Mi

# These two contexts pass the restricted Pod Security profile. They name no user, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# An existing PriorityClass for the exporter. If you name one, the chart creates none.
priorityClassName: ""
# A PriorityClass of the chart's own keeps the exporter running when the cluster is full, which is when you need it.
# The chart does not use the built-in system-* classes: they outrank every workload, and some hosted platforms allow
# them outside kube-system only with a ResourceQuota.
priorityClass:
  # If this is null, it follows rbac.create, because both need the right to create cluster-scoped objects.
  create: null
  # The exporter can preempt only pods of lower priority, and only pods of higher priority can preempt the exporter.
  value: 1000000
  # With Never, the exporter preempts no pod. It then stays Pending if it has to move while the cluster is full.
  preemptionPolicy: PreemptLowerPriority

# With two or more replicas, a drain evicts only one of them at a time. With one replica, no budget is created.
podDisruptionBudget:
  enabled: true
# With two or more replicas, put them on different nodes, and prefer different zones. They share a node if they can use
# only one. This is left out if you set topologySpreadConstraints, or a podAffinity or podAntiAffinity in affinity.
spreadReplicas: true

# These six values are copied into the pod.
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []

serviceAccount:
  # To use an existing account, set this to false and give the account's name.
  create: true
  # If this is empty, the account has the same name as the chart's other objects.
  name: ""
  annotations: {}

rbac:
  # Create the exporter's roles and their bindings. Set this to false if you may not create cluster-scoped objects, and
  # have an administrator create them.
  create: true
  # Let the built-in view role read probes, scenarios and pools, and let the edit and admin roles write probes.
  aggregateRoles: true
  # More kinds of workload that the exporter may read, as PLURAL.GROUP. Examples are rollouts.argoproj.io,
  # services.serving.knative.dev, deploymentconfigs.apps.openshift.io, replicationcontrollers, and an operator's kind.
  # If an operator's kind is not listed here, the exporter learns about its workloads from their pods.
  workloadKinds: []
  # Let the exporter read Kueue's objects, Volcano's queues, and the PodGroups of Volcano, coscheduling and Kubernetes.
  # Without this, the answer for a job that has a queue or is a gang is Unknown.
  queues: false

service:
  port: 9480
  labels: {}
  annotations: {}

# Has Prometheus scrape the exporter. This needs the Prometheus operator.
serviceMonitor:
  enabled: false
  # kube-prometheus-stack ignores the ServiceMonitor unless it has the label {release: <the stack's release name>}.
  labels: {}
  # If these are empty, Prometheus's own settings apply.
  interval: ""
  scrapeTimeout: ""
  # These are copied into the ServiceMonitor's endpoint.
  relabelings: []
  metricRelabelings: []
  # Used with tls. If this is empty, Prometheus verifies the name NAME.NAMESPACE.svc against ca.crt in the TLS Secret.
  tlsConfig: {}
  # Used with auth. If this is empty, Prometheus sends the token of its own service account.
  authorization: {}

# The alerts that docs/alerts.md describes. This needs the Prometheus operator.
prometheusRule:
  enabled: false
  # kube-prometheus-stack ignores the PrometheusRule unless it has the label {release: <the stack's release name>}.
  labels: {}
  # Labels to add to every alert, for routing.
  alertLabels: {}
  # The http or https address at which your team can read docs/alerts.md. Each alert's runbook_url is this address,
  # "#" and the alert's name in lower case. Without such an address, alerts have no runbook_url.
  runbookUrl: ""
  # Grafana's address, such as https://grafana.example.com. If it is set, each alert has a dashboard_url.
  grafanaUrl: ""
  # The job label of the exporter's target. The default is the label that the chart's ServiceMonitor gives it.
  job: capacity-exporter
  # An alert keeps firing for this long after its condition ends, so that a failed scrape does not resolve it. Keep
  # this shorter than each `for` below that is not 0m.
  hold: 5m
  # If a probe counts on the autoscaler, its headroom alerts wait this much longer, so that new nodes can start.
  nodeStartTime: 10m
  # When a zone is down, CapacityShortage waits this long instead of its usual `for`.
  zoneDownTime: 2m
  # CapacityPoolRunwayShort fires if a pool would be full within this many weeks at its current growth.
  runwayWeeks: 4
  # Switch an alert off, or change how long its condition must last before it fires.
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
    # Discovery checks these two scenarios by itself. To be notified, raise the severity to warning or critical.
    CapacityScenarioZoneLoss: {enabled: true, for: 0m, severity: info}
    CapacityScenarioUpgrade: {enabled: true, for: 0m, severity: info}
    CapacityScenarioNotReady: {enabled: true, for: 15m}
    CapacityPoolTight: {enabled: true, for: 0m}
    CapacityPoolRunwayShort: {enabled: true, for: 0m}
    CapacityPoolCannotGrow: {enabled: true, for: 30m}
    CapacityPodsPending: {enabled: true, for: 15m}
    # Keep this well below Kueue's waitForPodsReady timeout (30m), after which a stuck job waits in its queue again.
    CapacityQueueJobsBlocked: {enabled: true, for: 15m}
    CapacityExporterOutdatedCRD: {enabled: true, for: 15m}
    CapacityExporterDown: {enabled: true, for: 15m}
    CapacityExporterStale: {enabled: true, for: 15m}

# A ConfigMap that holds the dashboards, for Grafana's sidecar to load.
dashboards:
  enabled: false
  # The default is the release's namespace. If the sidecar watches only Grafana's namespace, name that one.
  namespace: ""
  # The labels that the sidecar selects. To remove the default label, set it to null.
  labels:
    grafana_dashboard: "1"
  # The ConfigMap's annotations, such as {grafana_folder: Capacity}.
  annotations: {}

# A NetworkPolicy that limits who can reach the exporter.
networkPolicy:
  enabled: false
  labels: {}
  # The peers that may connect, written as in a NetworkPolicy.
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Egress rules. If there are none, egress is not restricted. The exporter connects only to the API server.
  egress: []

# CapacityProbes to install with the release. A probe's namespace must exist, and defaults to the release's.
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
