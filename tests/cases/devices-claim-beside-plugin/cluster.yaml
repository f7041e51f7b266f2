apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    kubernetes.io/metadata.name: shop
    team: red
    resource.kubernetes.io/admin-access: 'true'
---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
  labels:
    kubernetes.io/metadata.name: blog
    team: red
---
apiVersion: v1
kind: Namespace
metadata:
  name: infra
  labels:
    kubernetes.io/metadata.name: infra
    team: blue
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
    topology.kubernetes.io/region: east
    example.com/rack: r2
    pool: fast
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: 3920m
    memory: 4Gi
    ephemeral-storage: 25G
    pods: '9'
    example.com/accel: '0'
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
    topology.kubernetes.io/zone: b
    topology.kubernetes.io/region: east
    example.com/rack: r1
    pool: fast
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: '4'
    memory: 3Gi
    ephemeral-storage: 10Gi
    pods: '12'
    example.com/accel: '0'
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels:
    kubernetes.io/hostname: n3
    topology.kubernetes.io/zone: c
    topology.kubernetes.io/region: west
    example.com/rack: r2
    pool: fast
    generation: '5'
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 8034512Ki
    ephemeral-storage: 25G
    pods: '12'
    example.com/accel: '3'
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: accel
spec:
  selectors:
  - cel:
      expression: device.driver == "accel.example.com"
  extendedResourceName: example.com/accel
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n1-0
spec:
  driver: accel.example.com
  pool:
    name: n1
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: dev-0
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-1
    attributes:
      size:
        string: small
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Heron
    capacity:
      memory:
        value: 16Gi
  - name: dev-2
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  - name: dev-3
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 16Gi
  - name: dev-4
    attributes:
      size:
        string: small
      numa:
        int: 0
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Heron
    capacity:
      memory:
        value: 40G
  - name: dev-5
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 16Gi
  - name: dev-6
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 16Gi
  - name: dev-7
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Heron
    capacity:
      memory:
        value: 16Gi
  nodeName: n1
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n2-1
spec:
  driver: accel.example.com
  pool:
    name: n2
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: dev-0
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-1
    attributes:
      size:
        string: small
      numa:
        int: 1
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Heron
    capacity:
      memory:
        value: 40G
  - name: dev-2
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-3
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Heron
    capacity:
      memory:
        value: 24Gi
  - name: dev-4
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Heron
    capacity:
      memory:
        value: 24Gi
  - name: dev-5
    attributes:
      size:
        string: small
      numa:
        int: 1
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 16Gi
  nodeName: n2
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n3-2
spec:
  driver: accel.example.com
  pool:
    name: n3
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: dev-0
    attributes:
      size:
        string: small
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Heron
    capacity:
      memory:
        value: 40G
  - name: dev-1
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  nodeName: n3
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: own-0
  namespace: shop
spec:
  spec:
    devices:
      requests:
      - name: r0
        exactly:
          deviceClassName: accel
          count: 1
          adminAccess: true
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: link-n1-wires-3
spec:
  driver: link.example.net
  pool:
    name: n1-wires
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: wire-0
    capacity:
      bandwidth:
        value: 10G
    allowMultipleAllocations: true
  nodeName: n1
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: link-n2-wires-4
spec:
  driver: link.example.net
  pool:
    name: n2-wires
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: wire-0
    capacity:
      bandwidth:
        value: 12G
    allowMultipleAllocations: false
  nodeName: n2
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: link-n3-wires-5
spec:
  driver: link.example.net
  pool:
    name: n3-wires
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: wire-0
    capacity:
      bandwidth:
        value: 10G
        requestPolicy:
          default: 2G
          validRange:
            min: 2G
            step: 2G
            max: 6G
    allowMultipleAllocations: true
  - name: wire-1
    capacity:
      bandwidth:
        value: 12G
        requestPolicy:
          default: 1G
          validValues:
          - 1G
          - 4G
    allowMultipleAllocations: true
  nodeName: n3
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: link
spec:
  selectors:
  - cel:
      expression: device.driver == "link.example.net"
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: own-1
  namespace: shop
spec:
  spec:
    devices:
      requests:
      - name: r0
        exactly:
          deviceClassName: link
          count: 1
          capacity:
            requests:
              bandwidth: 1G
---
apiVersion: v1
kind: Pod
metadata:
  name: old-0
  namespace: shop
  labels:
    app: cache
    version: v1
spec:
  nodeName: n3
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: 100m
        memory: 300M
status:
  phase: Running
