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
    example.com/rack: r2
    pool: general
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 4Gi
    ephemeral-storage: 25G
    pods: '6'
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
    topology.kubernetes.io/region: east
    example.com/rack: r1
    pool: general
    generation: new
spec: {}
status:
  allocatable:
    cpu: '4'
    memory: 4Gi
    ephemeral-storage: 10Gi
    pods: '12'
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels:
    kubernetes.io/hostname: n3
    topology.kubernetes.io/zone: a
    topology.kubernetes.io/region: east
    example.com/rack: r1
    pool: general
    generation: '5'
spec: {}
status:
  allocatable:
    cpu: '2'
    memory: 4Gi
    ephemeral-storage: 10Gi
    pods: '12'
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels:
    kubernetes.io/hostname: n4
    topology.kubernetes.io/zone: c
    topology.kubernetes.io/region: west
    example.com/rack: r2
    pool: general
    generation: '10'
spec: {}
status:
  allocatable:
    cpu: 940m
    memory: 8034512Ki
    ephemeral-storage: 25G
    pods: '9'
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
    consumesCounters:
    - counterSet: card
      counters:
        cell-1:
          value: '1'
        cell-2:
          value: '1'
        memory:
          value: 20Gi
  - name: dev-1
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
    consumesCounters:
    - counterSet: card
      counters:
        cell-0:
          value: '1'
        memory:
          value: 10Gi
  - name: dev-2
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
        value: 40G
    consumesCounters:
    - counterSet: card
      counters:
        cell-2:
          value: '1'
        memory:
          value: 5Gi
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
    capacity:
      memory:
        value: 16Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-3:
          value: '1'
        cell-1:
          value: '1'
        memory:
          value: 10Gi
  - name: dev-4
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
        value: 24Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-1:
          value: '1'
        memory:
          value: 10Gi
  nodeName: n1
  sharedCounters:
  - name: card
    counters:
      cell-0:
        value: '1'
      cell-1:
        value: '1'
      cell-2:
        value: '1'
      cell-3:
        value: '1'
      memory:
        value: 40Gi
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
    consumesCounters:
    - counterSet: card
      counters:
        cell-0:
          value: '1'
        cell-2:
          value: '1'
        memory:
          value: 5Gi
  - name: dev-1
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
        string: Falcon
    capacity:
      memory:
        value: 16Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-3:
          value: '1'
        cell-2:
          value: '1'
        memory:
          value: 5Gi
  nodeName: n2
  sharedCounters:
  - name: card
    counters:
      cell-0:
        value: '1'
      cell-1:
        value: '1'
      cell-2:
        value: '1'
      cell-3:
        value: '1'
      memory:
        value: 40Gi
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
        version: 3.0.0-rc.1
      resource.kubernetes.io/pcieRoot:
        string: a
      model:
        string: Falcon
    capacity:
      memory:
        value: 24Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-2:
          value: '1'
        cell-0:
          value: '1'
        memory:
          value: 5Gi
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
        string: Falcon
    capacity:
      memory:
        value: 40G
    consumesCounters:
    - counterSet: card
      counters:
        cell-1:
          value: '1'
        cell-0:
          value: '1'
        memory:
          value: 5Gi
  - name: dev-2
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
        value: 16Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-2:
          value: '1'
        memory:
          value: 20Gi
  - name: dev-3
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
    consumesCounters:
    - counterSet: card
      counters:
        cell-3:
          value: '1'
        memory:
          value: 10Gi
  nodeName: n3
  sharedCounters:
  - name: card
    counters:
      cell-0:
        value: '1'
      cell-1:
        value: '1'
      cell-2:
        value: '1'
      cell-3:
        value: '1'
      memory:
        value: 40Gi
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: accel-n4-3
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
        string: small
      numa:
        int: 0
      firmware:
        version: 2.10.0
      resource.kubernetes.io/pcieRoot:
        string: a
    capacity:
      memory:
        value: 16Gi
    consumesCounters:
    - counterSet: card
      counters:
        cell-3:
          value: '1'
        cell-1:
          value: '1'
        memory:
          value: 5Gi
  nodeName: n4
  sharedCounters:
  - name: card
    counters:
      cell-0:
        value: '1'
      cell-1:
        value: '1'
      cell-2:
        value: '1'
      cell-3:
        value: '1'
      memory:
        value: 40Gi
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
      - matchAttribute: accel.example.com/numa
