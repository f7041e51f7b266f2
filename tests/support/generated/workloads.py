"""Adds random workloads, with their running pods, to a case under construction."""

import copy

from tests.conformance.generator.draft import APPS, HOME, HOST, RACK, ZONE, ZONES, Draft, container, expression, name_of
from tests.conformance.generator.placement import REQUIRED

DRIVER = "csi.example.com"
_STORAGE = "storage.k8s.io/v1"
DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for name in ("not-ready", "unreachable")
]


def add_storage(draft: Draft) -> None:
    draft.add(_STORAGE, "StorageClass", "disks", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer")
    for name in map(name_of, draft.nodes):
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": draft.pick(1, 2, 3, 8)}}
        draft.add(_STORAGE, "CSINode", name, spec={"drivers": [driver]})


def claim_spec(mode: str = "ReadWriteOnce") -> dict:
    return {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": "disks"}


def _bound_claim(draft: Draft, name: str, namespace: str, mode: str) -> dict:
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": [mode], "csi": {"driver": DRIVER, "volumeHandle": name}}
    if draft.chance(0.4):
        terms = [{"matchExpressions": [expression(ZONE, "In", draft.some(ZONES, most=2))]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    draft.add("v1", "PersistentVolume", name, spec=spec, status={"phase": "Bound"})
    marks = {"pv.kubernetes.io/bind-completed": "yes"}
    bound = claim_spec(mode) | {"volumeName": name}
    draft.add("v1", "PersistentVolumeClaim", name, namespace=namespace, annotations=marks, spec=bound)
    return {"name": "data", "persistentVolumeClaim": {"claimName": name}}


def _rules(draft: Draft, name: str) -> dict:
    def term() -> dict:
        labels = draft.pick({"workload": name}, {"workload": name}, {"app": draft.pick(*APPS)})
        return {"topologyKey": draft.pick(HOST, HOST, ZONE, RACK), "labelSelector": {"matchLabels": labels}}

    spec = {"affinity": {}}
    for kind, chance in ("podAntiAffinity", 0.2), ("podAffinity", 0.15):
        if draft.chance(chance):
            spec["affinity"][kind] = {REQUIRED: [term()]}
    if draft.chance(0.3):
        terms = {each["topologyKey"]: each for each in (term() for _ in range(draft.pick(1, 1, 2)))}
        hard = {"maxSkew": draft.pick(1, 1, 2), "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [each | hard for each in terms.values()]
    if draft.chance(0.15):
        spec["nodeSelector"] = {"pool": draft.pick("general", "fast")}
    spec["tolerations"] = [{"operator": "Exists"}] if draft.chance(0.2) else DEFAULT_TOLERATIONS
    return spec


def add_workload(draft: Draft, name: str) -> None:
    namespace, app = draft.pick(HOME, HOME, HOME, "blog"), draft.pick(*APPS)
    main = container("c", requests={"cpu": draft.pick("100m", "100m", "400m", "900m")})
    if draft.chance(0.12):
        main["ports"] = [{"containerPort": 80, "hostPort": 80}]
    spec = _rules(draft, name) | {"containers": [main], "priority": draft.pick(0, 0, 0, 100)}
    storage = draft.pick("shared", "own", "ephemeral", "inline", *[None] * 6)
    if storage == "shared":
        spec["volumes"] = [_bound_claim(draft, name, namespace, "ReadWriteMany")]
    elif storage == "ephemeral":
        spec["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]
    elif storage == "inline":
        spec["volumes"] = [{"name": "data", "iscsi": {"iqn": "iqn.2001-04.com.example:one"}}]
    owner = draft.pick("DaemonSet", "Node", None, "StatefulSet", *["ReplicaSet"] * 8)
    for number in range(draft.between(1, 5)):
        pod = draft.neighbour(namespace=namespace, **copy.deepcopy(spec))
        meta = pod["metadata"]
        meta["labels"] = {"app": app, "workload": name}
        if owner:
            meta["ownerReferences"] = [{"kind": owner, "name": name, "controller": True}]
        if storage == "own":
            mode = draft.pick("ReadWriteOnce", "ReadWriteOncePod")
            pod["spec"]["volumes"] = [_bound_claim(draft, f"{name}-{number}", namespace, mode)]
        elif storage == "ephemeral":
            _bound_claim(draft, f"{meta['name']}-data", namespace, "ReadWriteOnce")
        if draft.chance(0.06):
            meta["deletionTimestamp"] = "2099-01-01T00:00:00Z"
        elif draft.chance(0.06):
            pod["status"] = {"phase": "Pending", "nominatedNodeName": pod["spec"].pop("nodeName")}
