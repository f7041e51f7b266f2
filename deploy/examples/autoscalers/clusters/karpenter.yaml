# An invented NodePool, with only the fields that the exporter reads.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: workers}
spec:
  limits: {cpu: "30"}
  template:
    spec:
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [medium]}
status:
  resources: {cpu: "8", memory: 32Gi, nodes: "2"}
  conditions:
    - {type: Ready, status: "True"}
