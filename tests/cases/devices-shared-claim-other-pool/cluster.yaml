apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    kubernetes.io/metadata.name: shop
    team: red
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
    topology.kubernetes.io/zone: c
    topology.kubernetes.io/region: west
    example.com/rack: r3
    pool: general
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: '4'
    memory: 3Gi
    ephemeral-storage: 25G
    pods: '12'
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
    topology.kubernetes.io/zone: b
    topology.kubernetes.io/region: east
    example.com/rack: r3
    pool: general
    generation: '5'
spec: {}
status:
  allocatable:
    cpu: 940m
    memory: 3Gi
    ephemeral-storage: 25G
    pods: '4'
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
    pool: general
    generation: '5'
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 3Gi
    ephemeral-storage: 10Gi
    pods: '12'
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels:
    kubernetes.io/hostname: n4
    topology.kubernetes.io/zone: a
    topology.kubernetes.io/region: east
    example.com/rack: r2
    pool: general
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: '3'
    memory: 3Gi
    ephemeral-storage: 25G
    pods: '4'
---
apiVersion: v1
kind: Node
metadata:
  name: n5
  labels:
    kubernetes.io/hostname: n5
    topology.kubernetes.io/zone: b
    topology.kubernetes.io/region: east
    example.com/rack: r1
    pool: fast
    generation: new
spec: {}
status:
  allocatable:
    cpu: 3920m
    memory: 3Gi
    ephemeral-storage: 25G
    pods: '6'
---
apiVersion: v1
kind: Node
metadata:
  name: n6
  labels:
    kubernetes.io/hostname: n6
    topology.kubernetes.io/zone: c
    topology.kubernetes.io/region: west
    example.com/rack: r2
    pool: fast
    generation: '2'
spec: {}
status:
  allocatable:
    cpu: '4'
    memory: 6500M
    ephemeral-storage: 10Gi
    pods: '9'
---
apiVersion: v1
kind: Node
metadata:
  name: n7
  labels:
    kubernetes.io/hostname: n7
    topology.kubernetes.io/zone: b
    topology.kubernetes.io/region: east
    example.com/rack: r2
    pool: general
spec: {}
status:
  allocatable:
    cpu: 3920m
    memory: 8034512Ki
    ephemeral-storage: 25G
    pods: '4'
---
apiVersion: v1
kind: Node
metadata:
  name: n8
  labels:
    kubernetes.io/hostname: n8
    topology.kubernetes.io/zone: c
    topology.kubernetes.io/region: west
    example.com/rack: r2
    pool: general
    generation: '2'
spec: {}
status:
  allocatable:
    cpu: 2500m
    memory: 4Gi
    ephemeral-storage: 25G
    pods: '6'
---
apiVersion: v1
kind: Node
metadata:
  name: n9
  labels:
    kubernetes.io/hostname: n9
    topology.kubernetes.io/zone: c
    example.com/rack: r3
    pool: general
spec: {}
status:
  allocatable:
    cpu: 2500m
    memory: 8034512Ki
    ephemeral-storage: 10Gi
    pods: '6'
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: accel
spec:
  selectors:
  - cel:
      expression: device.driver == "accel.example.com"
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n2-0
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
        string: small
      numa:
        int: 1
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  nodeName: n2
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n4-1
spec:
  driver: accel.example.com
  pool:
    name: n4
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
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  nodeName: n4
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n5-2
spec:
  driver: accel.example.com
  pool:
    name: n5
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
        value: 24Gi
  - name: dev-1
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-2
    attributes:
      size:
        string: small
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
        value: 40G
  - name: dev-3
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
        value: 40G
  - name: dev-4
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
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-5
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
  nodeName: n5
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n6-3
spec:
  driver: accel.example.com
  pool:
    name: n6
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
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  - name: dev-1
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  - name: dev-2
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
        string: Heron
    capacity:
      memory:
        value: 40G
  - name: dev-3
    attributes:
      size:
        string: small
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
        value: 24Gi
  - name: dev-4
    attributes:
      size:
        string: small
      numa:
        int: 1
      firmware:
        version: 2.10.0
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
        int: 0
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  nodeName: n6
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n7-4
spec:
  driver: accel.example.com
  pool:
    name: n7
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
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
    capacity:
      memory:
        value: 24Gi
  nodeName: n7
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n8-5
spec:
  driver: accel.example.com
  pool:
    name: n8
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
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  - name: dev-1
    attributes:
      size:
        string: small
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
  - name: dev-2
    attributes:
      size:
        string: small
      numa:
        int: 1
      firmware:
        version: 3.0.0-rc.1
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
        string: small
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
  nodeName: n8
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n9-6
spec:
  driver: accel.example.com
  pool:
    name: n9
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
        string: Falcon
    capacity:
      memory:
        value: 40G
  - name: dev-1
    attributes:
      size:
        string: small
      numa:
        int: 1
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
        string: small
      numa:
        int: 1
      firmware:
        version: 2.9.0
      resource.kubernetes.io/pcieRoot:
        string: b
    capacity:
      memory:
        value: 16Gi
  nodeName: n9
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
      - name: r1
        exactly:
          deviceClassName: accel
          count: 1
      constraints:
      - matchAttribute: accel.example.com/model
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: fabric
spec:
  selectors:
  - cel:
      expression: device.driver == "fabric.example.org"
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: fabric-r1-7
spec:
  driver: fabric.example.org
  pool:
    name: r1
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: r1-0
    attributes:
      size:
        string: small
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Heron
    capacity:
      memory:
        value: 40G
  - name: r1-1
    attributes:
      size:
        string: large
      numa:
        int: 1
      firmware:
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Heron
    capacity:
      memory:
        value: 16Gi
  - name: r1-2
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
        value: 40G
  - name: r1-3
    attributes:
      size:
        string: small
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
  - name: r1-4
    attributes:
      size:
        string: small
      numa:
        int: 1
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Heron
    capacity:
      memory:
        value: 24Gi
  nodeSelector:
    nodeSelectorTerms:
    - matchExpressions:
      - key: example.com/rack
        operator: In
        values:
        - r1
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: fabric-r2-8
spec:
  driver: fabric.example.org
  pool:
    name: r2
    generation: 2
    resourceSliceCount: 1
  devices:
  - name: r2-0
    attributes:
      size:
        string: large
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: b
      model:
        string: Falcon
    capacity:
      memory:
        value: 40G
  - name: r2-1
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
  - name: r2-2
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
  nodeSelector:
    nodeSelectorTerms:
    - matchExpressions:
      - key: example.com/rack
        operator: In
        values:
        - r2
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
          deviceClassName: fabric
          count: 1
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: common
  namespace: shop
spec:
  devices:
    requests:
    - name: main
      exactly:
        deviceClassName: fabric
        count: 3
---
apiVersion: v1
kind: Pod
metadata:
  name: old-0
  namespace: blog
  labels:
    app: web
    version: v1
spec:
  nodeName: n6
  containers:
  - name: c
    image: registry.example/app:1
    resources:
      requests:
        cpu: 600m
        memory: 300M
status:
  phase: Running
