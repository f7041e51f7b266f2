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
          description: The discovered pool that this completes.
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
            A CapacityPool tells the exporter about nodes that an autoscaler may add. It declares a pool that nothing
            reveals, completes one that was discovered, or caps several together. It makes no autoscaler do anything.
          type: object
          required: [spec]
          properties:
            apiVersion:
              description: The version of this object's schema, capacity-exporter.io/v1alpha1.
              type: string
            kind:
              description: CapacityPool.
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
                    A group in Cluster Autoscaler's status, or a Karpenter NodePool. Its limits and state still apply,
                    and it takes this object's name.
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
                    The most that the pool may have in all, today's nodes included: nodes, or the capacity of a
                    resource such as cpu.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                node:
                  description: What a new node is like. It is used while the pool has no healthy node to copy.
                  type: object
                  required: [allocatable]
                  properties:
                    labels:
                      description: Its labels, besides those of nodeSelector. Give its zone if it has one.
                      type: object
                      maxProperties: 256
                      additionalProperties:
                        type: string
                    taints:
                      description: Its taints.
                      type: array
                      maxItems: 256
                      items:
                        description: One taint.
                        type: object
                        required: [key, effect]
                        properties:
                          key:
                            description: Its key.
                            type: string
                          value:
                            description: Its value.
                            type: string
                          effect:
                            description: Its effect.
                            type: string
                            enum: [NoSchedule, PreferNoSchedule, NoExecute]
                    allocatable:
                      description: As in a node's status. cpu and memory are required, and pods is 110 unless given.
                      type: object
                      maxProperties: 256
                      x-kubernetes-validations:
                        - rule: "'cpu' in self && 'memory' in self"
                          message: cpu and memory are required
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
