# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacityprobes.capacity-exporter.io
  labels:
    app.kubernetes.io/name: capacity-exporter
spec:
  group: capacity-exporter.io
  scope: Namespaced
  names:
    kind: CapacityProbe
    listKind: CapacityProbeList
    plural: capacityprobes
    singular: capacityprobe
    shortNames: [cprobe]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: State
          type: string
          jsonPath: .status.state
          description: Whether enough pods fit. Ok and Full need no action.
        - name: Headroom
          type: integer
          jsonPath: .status.headroomInstances
          description: How many more pods (or whole jobs) fit, including the room that the probe counts on.
        - name: Required
          type: integer
          jsonPath: .status.requiredInstances
          description: The headroom that the probe requires.
        - name: Limited-By
          type: string
          jsonPath: .status.limitedBy
          description: The resource or rule that stops the next pod. Every probe has one, even if it is Ok.
        - name: Cause
          type: string
          jsonPath: .status.cause
          description: Why the state is not Ok.
        - name: Evaluated
          type: date
          jsonPath: .status.lastEvaluationTime
          description: >-
            When the status was last evaluated. If that is well over five minutes ago, the exporter has stopped.
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Problem
          type: string
          jsonPath: .status.problem
          description: What is wrong, in a sentence.
        - name: Schedulable
          type: integer
          priority: 1
          jsonPath: .status.schedulableInstances
          description: How many more pods fit on today's nodes, within quota and without preemption.
        - name: Scalable
          type: integer
          priority: 1
          jsonPath: .status.scalableInstances
          description: How many more pods would fit after the autoscaler has added all the nodes that it may.
        - name: Pending
          type: integer
          priority: 1
          jsonPath: .status.pendingPods
          description: How many of the workload's pods are Pending because the scheduler cannot place them.
        - name: Exact
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Exact")].status
          description: Whether the exporter models every rule that affects the count.
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.message
          description: Why the first pod that does not fit would not be scheduled.
      schema:
        openAPIV3Schema:
          description: >-
            A CapacityProbe asks how many more copies of a pod the cluster would schedule in the probe's namespace. No
            pod is created. Each probe counts all the free room as its own, so do not add up the counts of several
            probes.
          type: object
          required: [spec]
          properties:
            apiVersion:
              description: The version of this object's schema, capacity-exporter.io/v1alpha1.
              type: string
            kind:
              description: The kind of this object, CapacityProbe.
              type: string
            metadata:
              type: object
            spec:
              description: The pod to count, and the headroom that it requires.
              type: object
              x-kubernetes-validations:
                - rule: has(self.template) != has(self.workloadRef)
                  message: set exactly one of template and workloadRef
              properties:
                # No schema here: one would silently drop a misspelt key, and "reqests" would read as "asks for nothing".
                template:
                  description: >-
                    A pod template (metadata and spec), as in a Deployment. The exporter validates it, and reports
                    mistakes in the Ready condition. Set either this or workloadRef.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                workloadRef:
                  description: >-
                    A workload in the probe's namespace. The exporter counts pods of its current pod template. The probe
                    then also requires the headroom to reach its HPA's maximum and to roll out an update. Set either
                    this or template.
                  type: object
                  required: [kind, name]
                  properties:
                    name:
                      description: The workload's name.
                      type: string
                      minLength: 1
                      maxLength: 253
                    apiVersion:
                      description: >-
                        The workload's API version. It is required for any kind that the field kind does not list.
                      type: string
                      maxLength: 317
                    kind:
                      description: >-
                        One of Deployment, StatefulSet, ReplicaSet, DaemonSet, Job, CronJob, ReplicationController,
                        Rollout and DeploymentConfig. If you also set apiVersion, it can be any other kind that owns
                        pods.
                      type: string
                      minLength: 1
                      maxLength: 63
                  x-kubernetes-validations:
                    - rule: >-
                        (has(self.apiVersion) && self.apiVersion.contains('.')) || self.kind in ['Deployment',
                        'StatefulSet', 'ReplicaSet', 'Job', 'CronJob', 'DaemonSet', 'ReplicationController', 'Rollout',
                        'DeploymentConfig']
                      fieldPath: .kind
                      message: >-
                        expected Deployment, StatefulSet, ReplicaSet, DaemonSet, Job, CronJob, ReplicationController,
                        Rollout or DeploymentConfig, or another project's kind with its apiVersion
                minHeadroom:
                  description: >-
                    How many more pods must fit. If fewer fit, the SufficientHeadroom condition turns False, an Event is
                    posted, and the headroom alerts fire. For a job that has a queue or is a gang, it counts whole jobs.
                  type: integer
                  format: int64
                  minimum: 0
                countOn:
                  description: >-
                    What the headroom includes besides free room. Placeholders adds the room held by pods of negative
                    priority that this pod may preempt. Preemption adds the room held by all pods of lower priority.
                    Autoscaler adds the nodes that the autoscaler may still add. If this field is absent, the exporter's
                    --count-on applies. Without that flag, a workloadRef counts on Placeholders and Autoscaler, and a
                    template counts only on free room.
                  type: array
                  maxItems: 8
                  items:
                    description: One source of room.
                    type: string
                    enum: [Placeholders, Preemption, Autoscaler]
                severity:
                  description: The severity of this probe's headroom alerts.
                  type: string
                  enum: [Info, Warning, Critical]
                  default: Warning
                perNodeMetrics:
                  description: >-
                    Whether to export, for each node, how many pods fit and what stops the next one. This adds up to two
                    series for each node.
                  type: boolean
                  default: true
                groupBy:
                  description: >-
                    Node label keys, such as topology.kubernetes.io/zone. The count is also reported for each value
                    of each key.
                  type: array
                  maxItems: 8
                  items:
                    description: A node label key.
                    type: string
                    minLength: 1
                    maxLength: 317
                survive:
                  description: >-
                    Node label keys, such as topology.kubernetes.io/zone or kubernetes.io/hostname. For each key, the
                    exporter simulates the loss of the zone, node or other topology domain that matters most, places its
                    pods on the other nodes, and counts again.
                  type: array
                  maxItems: 4
                  items:
                    description: A node label key.
                    type: string
                    minLength: 1
                    maxLength: 317
            status:
              description: >-
                The latest answer. The exporter writes it when it changes, and every five minutes. A count that is not
                known is left out, so 0 always means that no more pods fit.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes.
                  type: integer
                  format: int64
                state:
                  description: >-
                    The probe's state. From worst to best, these are the states. Exhausted: no more pods fit, but some
                    are required. Refused: the API server would refuse the pod. Low: fewer pods fit than are required.
                    AtRisk: enough pods fit now, but not after a loss or with every HPA at its maximum. NotReady: the
                    probe has no current answer. Unknown: something could not be read or worked out, so the headroom may
                    not be enough. Full: no more pods fit, and none is required, so nothing is wrong. Ok: enough pods
                    fit.
                  type: string
                cause:
                  description: Why the state is not Ok, in one word, such as NodesFull, NodesCordoned, Quota or Queue.
                  type: string
                problem:
                  description: >-
                    What is wrong, in a sentence. A probe that is Ok has this field only if its spec or its workload
                    probably contains a mistake.
                  type: string
                schedulableInstances:
                  description: >-
                    How many more pods fit on today's nodes, within quota. It is the smaller of fittingInstances and
                    quotaInstances.
                  type: integer
                  format: int64
                headroomInstances:
                  description: >-
                    How many more pods fit, including the room that spec.countOn names. This is the number that is
                    compared with requiredInstances. It is 0 while the scheduler cannot place some of the workload's
                    pods, even if the exporter finds room for them. For a job that has a queue or is a gang, it counts
                    whole jobs.
                  type: integer
                  format: int64
                scalableInstances:
                  description: >-
                    How many more pods would fit after the autoscaler has grown the pools to their limits. Pending pods
                    are placed first, and quota applies. The field is absent if there is no pool, or if no pod is known
                    to fit and a pool's node size or limit is unknown.
                  type: integer
                  format: int64
                scalableAtMostInstances:
                  description: >-
                    An upper bound on scalableInstances, whichever node types the autoscaler chooses. A larger
                    requirement certainly cannot be met. The field is absent if a pool is unknown, or has no limit on a
                    resource that the pod requests.
                  type: integer
                  format: int64
                scaleBasis:
                  description: >-
                    How reliable scalableInstances is. Limit: that many pods fit if the cloud provider delivers the
                    nodes. Estimate: the real number may be higher or lower. AtLeast: more may fit, because a pool is
                    unknown or has no limit.
                  type: string
                  enum: [Limit, Estimate, AtLeast]
                scaleLimitedBy:
                  description: >-
                    What keeps scalableInstances from being higher. If several things do, this is the most urgent one.
                  type: object
                  properties:
                    reason:
                      description: >-
                        One of PoolLimit, ClusterLimit, Backoff, Unknown, Unlimited, MinValues, ZoneNotChosen,
                        Expendable, NoPool, Quota and Admission, or a scheduling rule of the pod, such as
                        PodAntiAffinity.
                      type: string
                    pool:
                      description: The pool that the reason applies to, if it applies to one pool.
                      type: string
                    limit:
                      description: The limit, such as maxSize, limits.cpu or cores-total.
                      type: string
                pools:
                  description: >-
                    Up to 20 pools whose new nodes would or might take the pod. The pools that limit the count come
                    first.
                  type: array
                  items:
                    description: One pool.
                    type: object
                    properties:
                      name:
                        description: The pool's name.
                        type: string
                      source:
                        description: >-
                          Where the exporter learnt of the pool. One of CapacityPool, Karpenter and ClusterAutoscaler.
                        type: string
                      state:
                        description: >-
                          Growing if the pool can add nodes as far as its limits allow, Blocked if something else stops
                          it, or Unknown.
                        type: string
                      nodes:
                        description: How many nodes the pool has.
                        type: integer
                        format: int64
                      nodesLeft:
                        description: >-
                          How many more nodes the pool's limits allow. It is absent if the pool is unknown or has no
                          limit.
                        type: integer
                        format: int64
                      limitedBy:
                        description: >-
                          The limit or the reason that keeps this pool from taking more pods, if there is one.
                        type: string
                      message:
                        description: Why the pool is blocked or unknown, and what to declare in a CapacityPool.
                        type: string
                atMostInstances:
                  description: >-
                    An upper bound on the count, in whichever order the scheduler fills the nodes. It equals the count
                    if the order makes no difference.
                  type: integer
                  format: int64
                pendingPods:
                  description: >-
                    How many of the workload's pods are Pending because the scheduler cannot place them. It is absent
                    for a probe without a workloadRef.
                  type: integer
                  format: int64
                admittedJobs:
                  description: >-
                    How many more copies of the whole job its queue would admit. It is present only for a job that has a
                    queue or is a gang. A gang without a queue is admitted if it fits.
                  type: integer
                  format: int64
                runnableJobs:
                  description: >-
                    How many of the admitted jobs would also get all their pods, up to the first that would not.
                    schedulableInstances counts the pods of these jobs.
                  type: integer
                  format: int64
                podsPerJob:
                  description: How many pods one job has.
                  type: integer
                  format: int64
                queue:
                  description: The ClusterQueue or the Volcano queue that admits the job.
                  type: string
                flavor:
                  description: The ResourceFlavor of the first job that would not run, if it is known.
                  type: string
                queueMessage:
                  description: Why the queue would not admit more than admittedJobs, in Kueue's own words if it has any.
                  type: string
                fittingInstances:
                  description: How many more pods fit on the nodes, ignoring quota.
                  type: integer
                  format: int64
                quotaInstances:
                  description: >-
                    How many more pods the namespace's ResourceQuotas allow. It is absent if no quota applies.
                  type: integer
                  format: int64
                preemptingInstances:
                  description: How many more pods would fit if pods of lower priority were preempted.
                  type: integer
                  format: int64
                requiredInstances:
                  description: >-
                    The headroom that the probe requires, which is the largest of its requirements. For a job that has a
                    queue or is a gang, it counts whole jobs.
                  type: integer
                  format: int64
                requiredBy:
                  description: >-
                    Where requiredInstances comes from. spec: the probe's minHeadroom. hpa: the pods that must still be
                    placed for the workload to reach its HPA's maximum. replicas: the workload's replicas that have no
                    node. surge: the extra pods that a rolling update creates. nodes: one pod on each node of a
                    DaemonSet.
                  type: string
                  enum: [spec, hpa, replicas, surge, nodes]
                limitedBy:
                  description: >-
                    What stops the next pod. It is a resource, such as cpu, or a rule, such as TopologySpread. Every
                    count has a limit, so this field alone does not mean that something is wrong.
                  type: string
                lastEvaluationTime:
                  description: When the exporter last knew the cluster to be in the state that this answer describes.
                  type: string
                  format: date-time
                message:
                  description: >-
                    Why the first pod that does not fit would fail, in the scheduler's or the API server's own words.
                  type: string
                requests:
                  description: One pod's requests for each resource, after defaults and admission have been applied.
                  type: object
                  additionalProperties:
                    type: string
                largestRequests:
                  description: >-
                    For each resource, the most that one more pod could request and still fit, with its other requests
                    unchanged. A resource is left out if the pod would not fit with any amount of it.
                  type: object
                  additionalProperties:
                    type: string
                notes:
                  description: Notes on where the pod's defaults came from, and warnings about the probe.
                  type: array
                  items:
                    description: One note.
                    type: string
                groups:
                  description: >-
                    For each key in spec.groupBy, how many more pods fit in each zone or other topology domain.
                  type: array
                  items:
                    description: The counts for one key.
                    type: object
                    properties:
                      topologyKey:
                        description: The node label key.
                        type: string
                      domains:
                        description: The key's topology domains.
                        type: array
                        items:
                          description: The nodes that share one value of the key.
                          type: object
                          properties:
                            name:
                              description: The label's value. It is empty for the nodes that do not have the label.
                              type: string
                            schedulableInstances:
                              description: How many more pods fit on these nodes, ignoring quota.
                              type: integer
                              format: int64
                      omittedDomains:
                        description: How many topology domains were left out to keep the status small.
                        type: integer
                        format: int64
                failover:
                  description: The answer after the worst loss, for each key in spec.survive.
                  type: array
                  items:
                    description: The answer if one zone, node or other topology domain of one key is lost.
                    type: object
                    properties:
                      topologyKey:
                        description: The node label key.
                        type: string
                      domain:
                        description: >-
                          The topology domain whose loss leaves the least headroom, as the value of its label.
                        type: string
                      schedulableInstances:
                        description: >-
                          How many more pods would fit after the lost nodes' pods have been placed on other nodes.
                        type: integer
                        format: int64
                      unplacedPods:
                        description: How many of the lost nodes' pods would stay Pending.
                        type: integer
                        format: int64
                      strandedPods:
                        description: >-
                          The most pods that stay Pending if any one topology domain is lost. Pods that can run only
                          there, for example because of their volume, are not counted. It is absent if there are none.
                        type: integer
                        format: int64
                      strandedDomain:
                        description: >-
                          The topology domain whose loss leaves those pods Pending. It can differ from the one in the
                          field domain.
                        type: string
                      strandedBy:
                        description: >-
                          The reason, such as SpreadOverLostDomain or Quota, if those pods are the workload's own and
                          more nodes would not help them.
                        type: string
                      outage:
                        description: The loss that leaves the workload with too few replicas, if there is one.
                        type: object
                        properties:
                          domain:
                            description: The topology domain that is lost.
                            type: string
                          left:
                            description: How many replicas are ready once replacements have been placed.
                            type: integer
                            format: int64
                          of:
                            description: How many replicas the workload should have.
                            type: integer
                            format: int64
                      verdict:
                        description: >-
                          Set together with strandedPods. Short if pods stay Pending in whichever order they are
                          scheduled, and Tight if that is not certain.
                        type: string
                      lastEvaluationTime:
                        description: When the cluster was in the state that these figures describe.
                        type: string
                        format: date-time
                conditions:
                  description: >-
                    Ready is True if the probe has a current answer. Exact is True if the exporter models every rule
                    that affects the count. SufficientHeadroom is True if the headroom is at least requiredInstances.
                    SurvivesLoss, for a probe with spec.survive, is True if that still holds after each loss. FitsAtPeak
                    appears only while it is False, when the workload's pods would not all fit with every HPA at its
                    maximum.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    description: One aspect of the probe's state.
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        description: Ready, Exact, SufficientHeadroom, SurvivesLoss or FitsAtPeak.
                        type: string
                        maxLength: 316
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: The reason for the condition's status, as one CamelCase word.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      message:
                        description: The reason for the condition's status, in a sentence. It may be empty.
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        description: When the condition's status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The metadata.generation that this condition describes.
                        type: integer
                        format: int64
                        minimum: 0
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacityscenarios.capacity-exporter.io
  labels:
    app.kubernetes.io/name: capacity-exporter
spec:
  group: capacity-exporter.io
  # Its answer names every team's workloads and pods.
  scope: Cluster
  names:
    kind: CapacityScenario
    listKind: CapacityScenarioList
    plural: capacityscenarios
    singular: capacityscenario
    shortNames: [cscenario]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Verdict
          type: string
          jsonPath: .status.verdict
          description: Fits if everything fits, Short if it does not, and Tight if that is not certain.
        - name: Unplaced
          type: integer
          jsonPath: .status.unplacedPods
          description: How many pods would stay Pending.
        - name: Worst-Domain
          type: string
          jsonPath: .status.worstDomain
          description: The zone, node or other topology domain whose loss leaves the most pods Pending.
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          description: Whether the scenario has a current verdict.
        - name: Evaluated
          type: date
          jsonPath: .status.lastEvaluationTime
          description: >-
            When the status was last evaluated. If that is well over five minutes ago, the exporter has stopped.
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.message
          description: The verdict in a sentence, or why there is none.
      schema:
        openAPIV3Schema:
          description: >-
            A CapacityScenario asks whether all workloads would fit together through a peak, a drain, or the loss of a
            zone or node. The exporter only simulates this, and changes nothing in the cluster.
          type: object
          properties:
            apiVersion:
              description: The group and version, capacity-exporter.io/v1alpha1.
              type: string
            kind:
              description: Always CapacityScenario.
              type: string
            metadata:
              type: object
            spec:
              description: >-
                What to simulate. The steps happen in the order scale, drain, lose. If none of them is set, the scenario
                asks whether the pods that are Pending now would fit.
              type: object
              properties:
                scale:
                  description: >-
                    Rules for workloads that are all scaled at the same time. If several rules select one workload, the
                    last one applies.
                  type: array
                  maxItems: 64
                  items:
                    description: One rule, which selects workloads and gives their new number of replicas.
                    type: object
                    x-kubernetes-validations:
                      - rule: >-
                          (has(self.toHPAMax) && self.toHPAMax ? 1 : 0) + (has(self.percent) ? 1 : 0)
                          + (has(self.replicas) ? 1 : 0) == 1
                        message: exactly one of toHPAMax, percent and replicas is required
                    properties:
                      namespaces:
                        description: >-
                          The namespaces in which to select workloads. The default is all namespaces. Each namespace
                          that you name must have a workload that the rule selects.
                        type: array
                        maxItems: 256
                        items:
                          description: A namespace's name.
                          type: string
                          minLength: 1
                          maxLength: 63
                      selector:
                        description: >-
                          Selects workloads by their own labels together with the labels of their pod template.
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all have these values.
                            type: object
                            additionalProperties:
                              type: string
                          matchExpressions:
                            description: Requirements that must all be met.
                            type: array
                            maxItems: 256
                            items:
                              description: One requirement.
                              type: object
                              required: [key, operator]
                              properties:
                                key:
                                  description: The label key.
                                  type: string
                                operator:
                                  description: How the label relates to the values.
                                  type: string
                                  enum: [In, NotIn, Exists, DoesNotExist]
                                values:
                                  description: The values for the operators In and NotIn.
                                  type: array
                                  items:
                                    description: A label value.
                                    type: string
                      workloadRef:
                        description: Selects only the workload of this kind and name.
                        type: object
                        required: [kind, name]
                        x-kubernetes-validations:
                          - rule: >-
                              (has(self.apiVersion) && self.apiVersion.contains('.')) || self.kind in ['Deployment',
                              'StatefulSet', 'ReplicaSet', 'ReplicationController', 'Rollout', 'DeploymentConfig']
                            fieldPath: .kind
                            message: expected a kind that has replicas, with its apiVersion if it is another project's
                        properties:
                          apiVersion:
                            description: >-
                              The workload's API version. It is required for any kind that the field kind does not list.
                            type: string
                            maxLength: 317
                          kind:
                            description: >-
                              One of Deployment, StatefulSet, ReplicaSet, ReplicationController, Rollout and
                              DeploymentConfig. If you also set apiVersion, it can be any other kind that has a pod
                              template at spec.template.
                            type: string
                            minLength: 1
                            maxLength: 63
                          name:
                            description: The workload's name.
                            type: string
                            minLength: 1
                            maxLength: 253
                      toHPAMax:
                        description: >-
                          Scales each workload to the maxReplicas of its HPA. Workloads without an HPA are not scaled.
                        type: boolean
                      percent:
                        description: >-
                          Scales each workload to this percentage of its current replicas, rounded up. For example, 150
                          scales 4 replicas to 6.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 10000
                      replicas:
                        description: Scales each workload to this number of replicas.
                        type: integer
                        format: int32
                        minimum: 0
                lose:
                  description: >-
                    A node label key, such as topology.kubernetes.io/zone. The exporter simulates the loss of each of
                    its topology domains in turn, and reports the worst. Write KEY=VALUE to simulate the loss of only
                    one.
                  type: string
                  minLength: 1
                  maxLength: 381
                lostNodes:
                  description: >-
                    What happens to the lost nodes. With Unreachable, the default, they stay in the cluster with a
                    taint, as in an outage. With Deleted, the nodes and their pods are removed from the cluster.
                  type: string
                  enum: [Unreachable, Deleted]
                drain:
                  description: The nodes to cordon and drain. Pods are evicted only as their PodDisruptionBudgets allow.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.nodeSelector) || (has(self.nodes) && size(self.nodes) > 0)
                      message: nodes or nodeSelector is required; an empty nodeSelector selects every node
                    - rule: "!has(self.surgeNodes) || self.surgeNodes == 0 || has(self.batch)"
                      message: surgeNodes needs batch, since only an upgrade replaces the nodes that it drains
                  properties:
                    nodes:
                      description: The names of nodes to drain, in addition to those that nodeSelector selects.
                      type: array
                      maxItems: 5000
                      items:
                        description: A node's name.
                        type: string
                        minLength: 1
                        maxLength: 253
                    nodeSelector:
                      description: Selects the nodes to drain by their labels. An empty selector selects every node.
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must all have these values.
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          description: Requirements that must all be met.
                          type: array
                          maxItems: 256
                          items:
                            description: One requirement.
                            type: object
                            required: [key, operator]
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the label relates to the values.
                                type: string
                                enum: [In, NotIn, Exists, DoesNotExist]
                              values:
                                description: The values for the operators In and NotIn.
                                type: array
                                items:
                                  description: A label value.
                                  type: string
                    batch:
                      description: >-
                        How many nodes are drained at a time, as in an upgrade. Each node comes back empty before the
                        next batch. Without this field, all the nodes are drained together and do not come back.
                      type: integer
                      format: int32
                      minimum: 1
                    surgeNodes:
                      description: >-
                        How many new nodes join before the old nodes that they replace are drained and deleted. It
                        requires batch.
                      type: integer
                      format: int32
                      minimum: 0
                countOn:
                  description: >-
                    What the scenario may use besides free room. With Placeholders, pods of negative priority may stay
                    Pending. With Preemption, so may every pod that is preempted. With Autoscaler, the pools add nodes
                    up to their limits. If this field is absent, the exporter's --count-on applies.
                  type: array
                  maxItems: 8
                  items:
                    description: One source of room.
                    type: string
                    enum: [Placeholders, Preemption, Autoscaler]
                severity:
                  description: The severity of the scenario's alert.
                  type: string
                  enum: [Info, Warning, Critical]
                  default: Warning
            status:
              description: The latest answer.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes.
                  type: integer
                  format: int64
                lastEvaluationTime:
                  description: When the cluster was in the state that the last verdict describes.
                  type: string
                  format: date-time
                verdict:
                  description: >-
                    Fits if everything fits in whichever order the pods are scheduled. Short if no order works. Tight if
                    the result depends on that order, or on something that the exporter does not model.
                  type: string
                message:
                  description: The verdict in a sentence, or why there is none.
                  type: string
                unplacedPods:
                  description: >-
                    How many pods stay Pending, after the worst loss if there is one. For the verdict Tight, it is the
                    number in an order that fails.
                  type: integer
                  format: int64
                worstDomain:
                  description: >-
                    The zone, node or other topology domain whose loss is the worst. The shortfalls describe that loss.
                  type: string
                shortfalls:
                  description: The workloads that have the most pods that stay Pending.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload.
                    type: object
                    properties:
                      namespace:
                        description: The workload's namespace.
                        type: string
                      workload:
                        description: >-
                          The workload as KIND/NAME in lower case, or "pods" for the pods that have no controller.
                        type: string
                      pods:
                        description: How many of the workload's pods stay Pending.
                        type: integer
                        format: int64
                      preemptedPods:
                        description: How many of those pods were preempted by pods of higher priority.
                        type: integer
                        format: int64
                      limitedBy:
                        description: The resource or rule that stops most of those pods.
                        type: string
                      message:
                        description: Why those pods are stopped, in the scheduler's or the API server's own words.
                        type: string
                tightPools:
                  description: >-
                    The pools in which pods may stay Pending, depending on the order in which they are scheduled.
                  type: array
                  maxItems: 20
                  items:
                    description: One pool.
                    type: object
                    properties:
                      pool:
                        description: The pool's name. It is empty for the nodes that are in no pool.
                        type: string
                      pods:
                        description: How many pods stay Pending in an order that fails.
                        type: integer
                        format: int64
                shortDomains:
                  description: The zones, nodes or other topology domains whose loss leaves the most pods Pending.
                  type: array
                  maxItems: 20
                  items:
                    description: One topology domain.
                    type: object
                    properties:
                      name:
                        description: The label's value.
                        type: string
                      unplacedPods:
                        description: How many pods stay Pending if this topology domain is lost.
                        type: integer
                        format: int64
                blockingBudgets:
                  description: >-
                    The PodDisruptionBudgets that block the drain, because they would never allow an eviction.
                  type: array
                  maxItems: 20
                  items:
                    description: One budget.
                    type: object
                    properties:
                      namespace:
                        description: The budget's namespace.
                        type: string
                      name:
                        description: The budget's name.
                        type: string
                      message:
                        description: Why the budget allows no eviction.
                        type: string
                outages:
                  description: The workloads that have too few replicas left after a loss, worst first.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload after one loss.
                    type: object
                    properties:
                      domain:
                        description: The topology domain that is lost.
                        type: string
                      namespace:
                        description: The workload's namespace.
                        type: string
                      workload:
                        description: The workload as KIND/NAME in lower case.
                        type: string
                      left:
                        description: How many replicas are ready once replacements have been placed.
                        type: integer
                        format: int64
                      of:
                        description: How many replicas the workload should have.
                        type: integer
                        format: int64
                failedJobs:
                  description: The Jobs that fail when their pods are evicted. They do not change the verdict.
                  type: array
                  maxItems: 20
                  items:
                    description: One Job.
                    type: object
                    properties:
                      namespace:
                        description: The Job's namespace.
                        type: string
                      workload:
                        description: The Job, as job/NAME.
                        type: string
                undrainablePods:
                  description: The pods that kubectl drain evicts only with --force or --delete-emptydir-data.
                  type: array
                  maxItems: 20
                  items:
                    description: One pod.
                    type: object
                    properties:
                      namespace:
                        description: The pod's namespace.
                        type: string
                      name:
                        description: The pod's name.
                        type: string
                      cause:
                        description: >-
                          NoController if nothing would replace the pod, or EmptyDir if the data in its emptyDir volume
                          would be lost.
                        type: string
                addedNodes:
                  description: >-
                    An estimate of the nodes that the autoscaler adds, in the case that fails or else in the case that
                    needs the most nodes.
                  type: array
                  maxItems: 20
                  items:
                    description: The nodes that one pool adds.
                    type: object
                    properties:
                      pool:
                        description: The pool's name.
                        type: string
                      nodes:
                        description: How many nodes the pool adds.
                        type: integer
                        format: int64
                tiedPods:
                  description: >-
                    How many pods are expected to go down with their own zone or node, for example because their volume
                    is there. This is the total over all the losses. These pods are not counted in unplacedPods.
                  type: integer
                  format: int64
                tiedWorkloads:
                  description: The workloads that have the most of the pods in tiedPods.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload.
                    type: object
                    properties:
                      namespace:
                        description: The workload's namespace.
                        type: string
                      workload:
                        description: >-
                          The workload as KIND/NAME in lower case, or "pods" for the pods that have no controller.
                        type: string
                      pods:
                        description: How many of the workload's pods go down with their zone or node.
                        type: integer
                        format: int64
                      cause:
                        description: >-
                          Why the pods are not replaced elsewhere. One of Volume, NodeSelector, NoController,
                          StatefulSet, PodReplacementPolicy and Toleration.
                        type: string
                      loneReplica:
                        description: True if the pod is the workload's only replica.
                        type: boolean
                notes:
                  description: Notes on what the exporter does not model, and on anything else that affects the verdict.
                  type: array
                  maxItems: 20
                  items:
                    description: One note, in a sentence.
                    type: string
                conditions:
                  description: >-
                    Ready is True if the scenario has a current verdict. Fits is True if that verdict is Fits.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    description: One aspect of the scenario's state.
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        description: Ready or Fits.
                        type: string
                        maxLength: 316
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: The reason for the condition's status, as one CamelCase word.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      message:
                        description: The reason for the condition's status, in a sentence. It may be empty.
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        description: When the condition's status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The metadata.generation that this condition describes.
                        type: integer
                        format: int64
                        minimum: 0
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitypools.capacity-exporter.io
  labels:
    app.kubernetes.io/name: capacity-exporter
spec:
  group: capacity-exporter.io
  scope: Cluster
  names:
    kind: CapacityPool
    listKind: CapacityPoolList
    plural: capacitypools
    singular: capacitypool
    shortNames: [cpool]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Group
          type: string
          jsonPath: .spec.group
          description: The autoscaler's node group or NodePool that this object describes.
        - name: Max-Nodes
          type: string
          jsonPath: .spec.limits.nodes
          description: The most nodes that the pool may have.
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: >-
            A CapacityPool tells the exporter about nodes that an autoscaler may add. Use it to declare a pool that the
            exporter cannot discover, to add missing details to a discovered pool, or to set one limit for several
            pools. It changes only the exporter's answers, and does not configure the autoscaler.
          type: object
          required: [spec]
          properties:
            apiVersion:
              description: The version of this object's schema, capacity-exporter.io/v1alpha1.
              type: string
            kind:
              description: The kind of this object, CapacityPool.
              type: string
            metadata:
              type: object
            spec:
              description: The pool's nodes and limits.
              type: object
              x-kubernetes-validations:
                - rule: (has(self.group) && self.group != '') || (has(self.nodeSelector) && has(self.limits) && size(self.limits) > 0)
                  message: nodeSelector and limits are required, unless group names a discovered pool
              properties:
                group:
                  description: >-
                    The name of a node group in Cluster Autoscaler's status, or of a Karpenter NodePool. That group's
                    own limits and state still apply, and the exporter reports it under this object's name.
                  type: string
                  maxLength: 1024
                nodeSelector:
                  description: The labels of the pool's nodes, as in a pod's nodeSelector.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    type: string
                limits:
                  description: >-
                    The pool's limits, which include the nodes that it has now. A key is either "nodes", for the number
                    of nodes, or a resource such as cpu, for the total capacity of the nodes.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                node:
                  description: >-
                    A description of a new node. The exporter uses it while the pool has no healthy node to copy.
                  type: object
                  required: [allocatable]
                  properties:
                    labels:
                      description: >-
                        The node's labels, in addition to those in nodeSelector. Include the zone label if the node has
                        one.
                      type: object
                      maxProperties: 256
                      additionalProperties:
                        type: string
                    taints:
                      description: The node's taints.
                      type: array
                      maxItems: 256
                      items:
                        description: One taint.
                        type: object
                        required: [key, effect]
                        properties:
                          key:
                            description: The taint's key.
                            type: string
                          value:
                            description: The taint's value.
                            type: string
                          effect:
                            description: The taint's effect.
                            type: string
                            enum: [NoSchedule, PreferNoSchedule, NoExecute]
                    allocatable:
                      description: >-
                        The node's allocatable resources, as in a node's status. cpu and memory are required, and pods
                        defaults to 110.
                      type: object
                      maxProperties: 256
                      x-kubernetes-validations:
                        - rule: "'cpu' in self && 'memory' in self"
                          message: cpu and memory are required
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
