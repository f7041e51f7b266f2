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
          description: Fits, Tight or Short.
        - name: Unplaced
          type: integer
          jsonPath: .status.unplacedPods
          description: The pods that find no place.
        - name: Worst-Domain
          type: string
          jsonPath: .status.worstDomain
          description: The domain whose loss leaves most pods without a place.
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          description: Whether the scenario has a current verdict.
        - name: Evaluated
          type: date
          jsonPath: .status.lastEvaluationTime
          description: The last evaluation written here. Well over five minutes means that the exporter has stopped.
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
            Asks whether all workloads would fit together through a peak, a drain or the loss of a domain.
            Nothing is changed in the cluster.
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
                What happens, in the order scale, drain, lose. With none of them, the question is whether the Pending
                pods fit.
              type: object
              properties:
                scale:
                  description: Workloads that are scaled at once. Of several rules for one workload, the last holds.
                  type: array
                  maxItems: 64
                  items:
                    description: Deployments, StatefulSets and ReplicaSets, and their new size.
                    type: object
                    x-kubernetes-validations:
                      - rule: >-
                          (has(self.toHPAMax) && self.toHPAMax ? 1 : 0) + (has(self.percent) ? 1 : 0)
                          + (has(self.replicas) ? 1 : 0) == 1
                        message: exactly one of toHPAMax, percent and replicas is required
                    properties:
                      namespaces:
                        description: Where to look; all by default. Each must have a workload that the rule selects.
                        type: array
                        maxItems: 256
                        items:
                          description: A namespace's name.
                          type: string
                          minLength: 1
                          maxLength: 63
                      selector:
                        description: Matched against a workload's own labels together with its pod template's.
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
                                  description: For In and NotIn.
                                  type: array
                                  items:
                                    description: A label value.
                                    type: string
                      workloadRef:
                        description: Only the workload of this kind and name.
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
                            description: Needed for a kind that is not named under kind.
                            type: string
                            maxLength: 317
                          kind:
                            description: >-
                              Deployment, StatefulSet, ReplicaSet, ReplicationController, Rollout or DeploymentConfig.
                              With apiVersion, any other kind that has a pod template at spec.template.
                            type: string
                            minLength: 1
                            maxLength: 63
                          name:
                            description: The workload's name.
                            type: string
                            minLength: 1
                            maxLength: 253
                      toHPAMax:
                        description: To the maxReplicas of each one's HorizontalPodAutoscaler. Those with none are left out.
                        type: boolean
                      percent:
                        description: To this share of today's replicas, rounded up. 150 is half as many again.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 10000
                      replicas:
                        description: To this number each.
                        type: integer
                        format: int32
                        minimum: 0
                lose:
                  description: >-
                    A node label key. Each of its domains is lost in turn, and the worst is reported. KEY=VALUE is that
                    one domain alone.
                  type: string
                  minLength: 1
                  maxLength: 381
                lostNodes:
                  description: >-
                    Unreachable, which is the default: the lost nodes stay in the cluster, tainted, as in an outage.
                    Deleted: they and their pods are gone.
                  type: string
                  enum: [Unreachable, Deleted]
                drain:
                  description: Nodes that are cordoned and emptied, as PodDisruptionBudgets allow.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.nodeSelector) || (has(self.nodes) && size(self.nodes) > 0)
                      message: nodes or nodeSelector is required; an empty nodeSelector selects every node
                    - rule: "!has(self.surgeNodes) || self.surgeNodes == 0 || has(self.batch)"
                      message: surgeNodes needs batch, since only an upgrade replaces the nodes that it drains
                  properties:
                    nodes:
                      description: Nodes by name, besides those selected.
                      type: array
                      maxItems: 5000
                      items:
                        description: A node's name.
                        type: string
                        minLength: 1
                        maxLength: 253
                    nodeSelector:
                      description: Nodes by their labels.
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
                                description: For In and NotIn.
                                type: array
                                items:
                                  description: A label value.
                                  type: string
                    batch:
                      description: So many nodes are out at a time, and each comes back empty. Without it, all go for good.
                      type: integer
                      format: int32
                      minimum: 1
                    surgeNodes:
                      description: So many new nodes join before the old ones that they replace are drained and deleted.
                      type: integer
                      format: int32
                      minimum: 0
                countOn:
                  description: >-
                    Who need not find a place again. Placeholders: pods of negative priority. Preemption: those, and
                    every victim of preemption. With Autoscaler, the pools add nodes within their limits. Absent: the
                    exporter's --count-on.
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
                  description: The time of the snapshot that last gave a verdict.
                  type: string
                  format: date-time
                verdict:
                  description: >-
                    Fits in every order of placement, Short in none, or Tight where the order, or something that is
                    not modelled, decides.
                  type: string
                message:
                  description: The verdict in a sentence, or why there is none.
                  type: string
                unplacedPods:
                  description: The pods that find no place, after the worst loss. For Tight, in an order that fails.
                  type: integer
                  format: int64
                worstDomain:
                  description: The domain whose loss the shortfalls are for.
                  type: string
                shortfalls:
                  description: The workloads that lack most pods.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload.
                    type: object
                    properties:
                      namespace:
                        description: Its namespace.
                        type: string
                      workload:
                        description: KIND/NAME in lower case, or pods for those without a controller.
                        type: string
                      pods:
                        description: How many find no place.
                        type: integer
                        format: int64
                      preemptedPods:
                        description: How many of those lost theirs to pods of higher priority.
                        type: integer
                        format: int64
                      limitedBy:
                        description: The resource or rule that stops most of them.
                        type: string
                      message:
                        description: The same in the scheduler's or the API server's words.
                        type: string
                tightPools:
                  description: The pools in which pods stay Pending in some orders of placement, and not in others.
                  type: array
                  maxItems: 20
                  items:
                    description: One pool.
                    type: object
                    properties:
                      pool:
                        description: Its name. Empty for nodes that are in no pool.
                        type: string
                      pods:
                        description: How many pods stay Pending in an order that fails.
                        type: integer
                        format: int64
                shortDomains:
                  description: The domains whose loss leaves most pods without a place.
                  type: array
                  maxItems: 20
                  items:
                    description: One domain.
                    type: object
                    properties:
                      name:
                        description: The label's value.
                        type: string
                      unplacedPods:
                        description: How many pods find no place without it.
                        type: integer
                        format: int64
                blockingBudgets:
                  description: The PodDisruptionBudgets that refuse evictions for good.
                  type: array
                  maxItems: 20
                  items:
                    description: One budget.
                    type: object
                    properties:
                      namespace:
                        description: Its namespace.
                        type: string
                      name:
                        description: Its name.
                        type: string
                      message:
                        description: Why it allows no eviction.
                        type: string
                outages:
                  description: The workloads that the loss of a domain leaves with too few replicas, the worst first.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload after the loss of one domain.
                    type: object
                    properties:
                      domain:
                        description: The lost domain.
                        type: string
                      namespace:
                        description: The workload's namespace.
                        type: string
                      workload:
                        description: KIND/NAME in lower case.
                        type: string
                      left:
                        description: How many replicas are ready once replacements have been placed.
                        type: integer
                        format: int64
                      of:
                        description: How many replicas it wants.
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
                        description: Its namespace.
                        type: string
                      workload:
                        description: job/NAME.
                        type: string
                undrainablePods:
                  description: Pods on the drained nodes that kubectl drain refuses without a further flag.
                  type: array
                  maxItems: 20
                  items:
                    description: One pod.
                    type: object
                    properties:
                      namespace:
                        description: Its namespace.
                        type: string
                      name:
                        description: Its name.
                        type: string
                      cause:
                        description: NoController, for a pod that would be lost, or EmptyDir, for data that would.
                        type: string
                addedNodes:
                  description: The nodes that the pools are taken to add, in the case that needs most or that fails.
                  type: array
                  maxItems: 20
                  items:
                    description: One pool's.
                    type: object
                    properties:
                      pool:
                        description: The pool.
                        type: string
                      nodes:
                        description: How many it adds.
                        type: integer
                        format: int64
                tiedPods:
                  description: Pods that go down with their own domain by design, over all domains. They are not unplaced.
                  type: integer
                  format: int64
                tiedWorkloads:
                  description: The workloads with most such pods.
                  type: array
                  maxItems: 20
                  items:
                    description: One workload.
                    type: object
                    properties:
                      namespace:
                        description: Its namespace.
                        type: string
                      workload:
                        description: KIND/NAME in lower case, or pods for those without a controller.
                        type: string
                      pods:
                        description: How many are tied.
                        type: integer
                        format: int64
                      cause:
                        description: Volume, NodeSelector, NoController, StatefulSet, PodReplacementPolicy or Toleration.
                        type: string
                      loneReplica:
                        description: True if the pod is the workload's only replica.
                        type: boolean
                notes:
                  description: What is not modelled, and what else is worth knowing.
                  type: array
                  maxItems: 20
                  items:
                    description: One note, in a sentence.
                    type: string
                conditions:
                  description: "Ready: the scenario has a current verdict. Fits: that verdict is Fits."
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
                        description: Why, as one CamelCase word.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      message:
                        description: Why, in a sentence. May be empty.
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        description: When status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The metadata.generation that this condition describes.
                        type: integer
                        format: int64
                        minimum: 0
