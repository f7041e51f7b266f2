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
