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
