"""Short ways to write objects. A real API server accepts them as they are."""

import copy

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
HASH = "pod-template-hash"
GPU = "example.com/gpu"
DRIVER = "csi.example.com"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
LONG_AGO = "2020-01-01T00:00:00Z"
WEB = {"app": "web"}
_API_VERSIONS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    **dict.fromkeys(("StorageClass", "CSINode"), "storage.k8s.io/v1"),
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "PriorityClass": "scheduling.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    **dict.fromkeys(("CapacityProbe", "CapacityScenario"), "capacity-exporter.io/v1alpha1"),
}


def manifest(kind, name, /, meta=None, **fields):
    body = {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": {"name": name, **(meta or {})}}
    return copy.deepcopy(body | fields)


def node(name, cpu="4", zone=None, *, memory="16Gi", pods=110, labels=None, more=None, **spec):
    labels = {HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {})
    allocatable = {"cpu": cpu, "memory": memory, "pods": str(pods)} | (more or {})
    return manifest("Node", name, {"labels": labels}, spec=spec, status={"allocatable": allocatable})


def container(name="main", cpu="1", **more):
    return {"name": name, "image": "registry.example/app:1", "resources": {"requests": {"cpu": cpu, **more}}}


def template(cpu="1", labels=WEB, **spec):
    return {"metadata": {"labels": labels}, "spec": {"containers": [container(cpu=cpu)], **spec}}


def pod(cpu="1", labels=WEB, **spec):
    return manifest("Pod", "app", {"labels": labels}, spec=template(cpu, **spec)["spec"])


def probe(name="web", namespace="default", **spec):
    return manifest("CapacityProbe", name, {"namespace": namespace}, spec=spec)


def scenario(name="peak", **spec):
    return manifest("CapacityScenario", name, spec=spec)


def budget(name="web", labels=WEB, status=None, **spec):
    fields = {"spec": {"selector": {"matchLabels": labels}, **spec}} | ({"status": status} if status else {})
    return manifest("PodDisruptionBudget", name, **fields)


def owned_by(kind, name):
    api_version = _API_VERSIONS.get(kind, "v1")
    return {
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": "1", "controller": True}]
    }


def running(name, on, cpu="1", labels=None, *, owner="ReplicaSet", meta=None, **spec):
    meta = {"labels": labels or {"app": "other"}} | (owned_by(owner, "owner") if owner else {}) | (meta or {})
    return manifest("Pod", name, meta, spec=template(cpu, nodeName=on, **spec)["spec"], status={"phase": "Running"})


def pending(name, cpu="1", labels=None, *, said="0/1 nodes are available: 1 Insufficient cpu.", since=LONG_AGO, **more):
    """A pod that the scheduler has refused; with `said=None`, one that it has not tried."""
    waiting = running(name, None, cpu, labels, **more)
    del waiting["spec"]["nodeName"]
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}
    return waiting | {"status": {"phase": "Pending", "conditions": [refusal | {"message": said}] if said else []}}


def workload(kind, of=None, *, name="web", meta=None, status=None, **spec):
    of = copy.deepcopy(of or template())
    if kind in ("Job", "CronJob"):
        of["spec"]["restartPolicy"] = "Never"
        job = {"template": of}
        spec |= job if kind == "Job" else {"schedule": "0 0 * * *", "jobTemplate": {"spec": job}}
    else:
        spec |= {"selector": {"matchLabels": of["metadata"]["labels"]}, "template": of}
    return manifest(kind, name, meta, spec=spec, **({"status": status} if status else {}))


def revision(number, value, of):
    """A ReplicaSet of the Deployment `web`."""
    of = of | {"metadata": {"labels": of["metadata"]["labels"] | {HASH: value}}}
    meta = owned_by("Deployment", "web") | {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
    return workload("ReplicaSet", of, name=f"web-{value}", meta=meta)


def autoscaler(most, kind="Deployment", name="web", api_version="apps/v1", meta=None):
    target = {"apiVersion": api_version, "kind": kind, "name": name}
    return manifest("HorizontalPodAutoscaler", name, meta, spec={"scaleTargetRef": target, "maxReplicas": most})


def apart(key=HOST, labels=WEB, **term):
    term |= {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def near(key, labels):
    return {"affinity": {"podAffinity": apart(key, labels)["affinity"]["podAntiAffinity"]}}


def spread(key=ZONE, labels=WEB, **constraint):
    hard = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [hard | {"labelSelector": {"matchLabels": labels}} | constraint]}


def quota(hard, used=None):
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") | (used or {})}
    return manifest("ResourceQuota", "team", spec={"hard": hard}, status=status)


def priority_class(name, value, **fields):
    return manifest("PriorityClass", name, value=value, **fields)


def storage_class(provisioner=DRIVER, **fields):
    return manifest(
        "StorageClass", "disks", provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer", **fields
    )


def attach_limit(name, count):
    driver = {"name": DRIVER, "nodeID": name, "topologyKeys": [ZONE], "allocatable": {"count": count}}
    return manifest("CSINode", name, spec={"drivers": [driver]})


def claim_template(name="data", mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "10Gi"}}, "storageClassName": "disks"}
    return {"metadata": {"name": name}, "spec": spec}


def volume(name, where=None, *, phase="Available", mode="ReadWriteOnce"):
    """`where` is the one label of the nodes that reach it."""
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": [mode],
        "storageClassName": "disks",
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    for key, value in (where or {}).items():
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return manifest("PersistentVolume", name, spec=spec, status={"phase": phase})


def bound_claim(name, where=None, mode="ReadWriteOnce"):
    """The claim and its volume."""
    spec = claim_template(mode=mode)["spec"] | {"volumeName": name}
    meta = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    claim = manifest("PersistentVolumeClaim", name, meta, spec=spec, status={"phase": "Bound"})
    return [claim, volume(name, where, phase="Bound", mode=mode)]


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def custom(kind, api_version, of=None, *, name="web", meta=None, status=None, **spec):
    """Another project's workload."""
    return workload(kind, of, name=name, meta=meta, status=status, **spec) | {"apiVersion": api_version}


def rollout(of=None, **fields):
    return custom("Rollout", "argoproj.io/v1alpha1", of, **fields)


def definition(kind, api_version, scope="Cluster", **names):
    """A CustomResourceDefinition that accepts any object, and stands in for another project's own."""
    (group, version), names = api_version.split("/"), {"kind": kind, "plural": f"{kind.lower()}s"} | names
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": group, "scope": scope, "names": names, "versions": [served]}
    name = f"{names['plural']}.{group}"
    return manifest("CustomResourceDefinition", name, apiVersion="apiextensions.k8s.io/v1", spec=spec)
