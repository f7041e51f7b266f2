"""Stands in for the storage controllers, without which the scheduler never binds a pod that has unbound claims.

The provisioner pins a volume to its node's topology keys, as a CSI one does. Nothing plays the attacher, since the
scheduler counts a volume once whether or not it has a VolumeAttachment, and nothing lowers a CSIStorageCapacity.
"""

from tests.support.api import Api, ApiError
from tests.support.manifests import Object

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


def create_ephemeral_claim(api: Api, pod: Object, volume: Object) -> Object:
    """The ephemeral volume controller's job."""
    owner = pod["metadata"]
    template = volume["ephemeral"]["volumeClaimTemplate"]
    reference = {"apiVersion": "v1", "kind": "Pod", "name": owner["name"], "uid": owner["uid"], "controller": True}
    metadata = {
        **template.get("metadata", {}),
        "name": f"{owner['name']}-{volume['name']}",
        "namespace": owner["namespace"],
        "ownerReferences": [reference],
    }
    return api.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"]}
    )


def provision_if_immediate(api: Api, claim: Object) -> bool:
    """Gives a new claim a volume that every node can reach, unless its class waits for the scheduler."""
    storage_class = _find(api, "StorageClass", _class_of(claim))
    if not storage_class or storage_class["volumeBindingMode"] != "Immediate":
        return False
    if storage_class["provisioner"] == NO_PROVISIONER:
        return False
    _bind(api, claim, _provision(api, claim, node=None))
    return True


def finish_binding(api: Api, namespace: str, name: str) -> bool:
    """Carries out what the scheduler decided for a claim. False if it has not written its decision yet."""
    claim = api.get("PersistentVolumeClaim", name, namespace)
    annotations = claim["metadata"].get("annotations", {})
    if BIND_COMPLETED in annotations:
        return True
    for volume in api.items("PersistentVolume"):
        if volume["spec"].get("claimRef", {}).get("uid") == claim["metadata"]["uid"]:
            _bind(api, claim, volume)
            return True
    if SELECTED_NODE in annotations:
        _bind(api, claim, _provision(api, claim, annotations[SELECTED_NODE]))
        return True
    return False


def _class_of(claim: Object) -> str | None:
    return claim["metadata"].get("annotations", {}).get(CLASS_ANNOTATION, claim["spec"].get("storageClassName"))


def _provision(api: Api, claim: Object, node: str | None) -> Object:
    wanted, metadata = claim["spec"], claim["metadata"]
    driver = api.get("StorageClass", _class_of(claim))["provisioner"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        "capacity": wanted["resources"]["requests"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": driver, "volumeHandle": name},
        "storageClassName": _class_of(claim),
        **{key: wanted[key] for key in ("accessModes", "volumeMode")},
    }
    if node and (topology := _topology(api, node, driver)):
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": topology}]}}
    return api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})


def _topology(api: Api, node: str, driver: str) -> list[Object]:
    csi_node = _find(api, "CSINode", node)
    drivers = (csi_node and csi_node["spec"]["drivers"]) or []
    keys = [key for entry in drivers if entry["name"] == driver for key in entry["topologyKeys"] or []]
    labels = api.get("Node", node)["metadata"].get("labels", {})
    return [{"key": key, "operator": "In", "values": [labels[key]]} for key in keys if key in labels]


def _bind(api: Api, claim: Object, volume: Object) -> None:
    """The persistent volume controller's job."""
    name, namespace = claim["metadata"]["name"], claim["metadata"]["namespace"]
    api.patch_status("PersistentVolume", volume["metadata"]["name"], {"phase": "Bound"})
    bound = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume["metadata"]["name"]}}
    api.patch("PersistentVolumeClaim", name, bound, namespace)
    api.patch_status("PersistentVolumeClaim", name, {"phase": "Bound"}, namespace)


def _find(api: Api, kind: str, name: str | None) -> Object | None:
    try:
        return api.get(kind, name) if name else None
    except ApiError as error:
        if error.status != 404:
            raise
        return None
