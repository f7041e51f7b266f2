"""The volume filters. A provisioned volume is tied to its driver's topology keys, or without a driver to its node."""

from tests.support.generated.reference.pods import any_term_admits, dig, selects, thousandths

NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_DISKS = {"gcePersistentDisk": "pdName", "awsElasticBlockStore": "volumeID", "iscsi": "iqn", "rbd": "image"}
_MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
_IN_TREE = (
    ("gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
)
_ZONE_KEYS = {
    f"{prefix}/{name}": f"topology.kubernetes.io/{name}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for name in ("zone", "region")
}


def _class_of(cluster, claim):
    name = claim["spec"].get("storageClassName")
    for each in cluster.all("StorageClass"):
        is_default = dig(each, "metadata", "annotations", "storageclass.kubernetes.io/is-default-class") == "true"
        if each["metadata"]["name"] == name or (name is None and is_default):
            return each
    return {}


def _is_bound(claim):
    return "volumeName" in claim["spec"] and dig(claim, "metadata", "annotations", "pv.kubernetes.io/bind-completed")


def _size(claim):
    return thousandths(claim["spec"]["resources"]["requests"]["storage"])


def _claims(cluster, pod, node, copy_number):
    """The key, claim and volume, if it has one, of each of the claims of this copy of the pod."""
    for entry in pod.volumes:
        if "ephemeral" in entry:
            key = pod.namespace, pod.name, entry["name"], node.name, copy_number
            yield key, entry["ephemeral"]["volumeClaimTemplate"], cluster.bindings.get(key)
        elif name := dig(entry, "persistentVolumeClaim", "claimName"):
            key = pod.namespace, name
            if claim := cluster.get("PersistentVolumeClaim", name, pod.namespace):
                volume = cluster.get("PersistentVolume", claim["spec"].get("volumeName"))
                yield key, claim, volume or cluster.bindings.get(key)


def _next_claims(cluster, pod, node):
    return list(_claims(cluster, pod, node, cluster.residents[node.name][pod]))


def whole_pod_failure(cluster, pod):
    claims = {name: cluster.get("PersistentVolumeClaim", name, pod.namespace) for name in pod.claim_names}
    for name, claim in claims.items():
        if claim is None:
            return f'persistentvolumeclaim "{name}" not found'
    for name, claim in claims.items():
        if dig(claim, "status", "phase") == "Lost":
            return (
                f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim["spec"]["volumeName"]}"'
            )
        if "deletionTimestamp" in claim["metadata"]:
            return f'persistentvolumeclaim "{name}" is being deleted'
    for claim in claims.values():
        waits = _class_of(cluster, claim).get("volumeBindingMode") == "WaitForFirstConsumer"
        if not _is_bound(claim) and ("volumeName" in claim["spec"] or not waits):
            return "pod has unbound immediate PersistentVolumeClaims"
    for claim in claims.values():
        if _is_bound(claim) and not cluster.get("PersistentVolume", claim["spec"]["volumeName"]):
            return f'persistentvolume "{claim["spec"]["volumeName"]}" not found'
    return None


def _disks_clash(one, other):
    for kind, identity in _DISKS.items():
        if kind in one and kind in other and one[kind][identity] == other[kind][identity]:
            if kind == "rbd" and not set(one[kind]["monitors"]) & set(other[kind]["monitors"]):
                return False
            return kind == "awsElasticBlockStore" or not (one[kind].get("readOnly") and other[kind].get("readOnly"))
    return False


def restrictions(cluster, pod, node, nominees):
    # The plugin is skipped unless the pod has inline disks or a bound pod uses its claim, whatever is nominated.
    has_disks = any(kind in each for each in pod.volumes for kind in _DISKS)
    users = [other for other, _, _ in cluster.placed() if has_disks or other not in nominees]
    theirs = [volume for other in cluster.residents[node.name] for volume in other.volumes]
    if any(_disks_clash(one, other) for one in pod.volumes for other in theirs):
        yield "node(s) had no available disk"
    elif any(
        "ReadWriteOncePod" in cluster.get("PersistentVolumeClaim", name, pod.namespace)["spec"]["accessModes"]
        and any(other.namespace == pod.namespace and name in other.claim_names for other in users)
        for name in pod.claim_names
    ):
        yield (
            "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
            "already in-use by another pod"
        )


def _attachables(cluster, pod, node, copy_number):
    migrated = dig(cluster.get("CSINode", node.name), "metadata", "annotations", _MIGRATED_PLUGINS, default="")
    for kind, identity, plugin, driver in _IN_TREE:
        if "portworx" not in plugin or plugin in migrated.split(","):
            yield from ((driver, each[kind][identity]) for each in pod.volumes if kind in each)
    for key, claim, volume in _claims(cluster, pod, node, copy_number):
        if volume is None:
            yield _class_of(cluster, claim).get("provisioner"), key
        elif csi := volume["spec"].get("csi"):
            yield csi["driver"], csi["volumeHandle"]


def attach_limits(cluster, pod, node):
    if not pod.volumes:
        return
    used = {
        attachable
        for other, count in cluster.residents[node.name].items()
        for number in range(count)
        for attachable in _attachables(cluster, other, node, number)
    }
    new = set(_attachables(cluster, pod, node, cluster.residents[node.name][pod])) - used
    for attachment in (each["spec"] for each in cluster.all("VolumeAttachment")):
        volume = cluster.get("PersistentVolume", attachment["source"]["persistentVolumeName"])
        if attachment["nodeName"] == node.name and (csi := dig(volume, "spec", "csi")):
            used.add((attachment["attacher"], csi["volumeHandle"]))
    for driver in dig(cluster.get("CSINode", node.name), "spec", "drivers", default=[]):
        limit = dig(driver, "allocatable", "count")
        held, wanted = (sum(name == driver["name"] for name, _ in each) for each in (used, new))
        if limit is not None and wanted and held + wanted > limit:
            yield "node(s) exceed max volume count"
            return


def _reaches(volume, node):
    terms = dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
    return terms is None or any_term_admits(terms, node.labels)


def _static_volume(cluster, claim, node, taken):
    wanted = claim["spec"]
    suitable = [
        (thousandths(spec["capacity"]["storage"]), volume["metadata"]["name"], volume)
        for volume in cluster.all("PersistentVolume")
        if (spec := volume["spec"]).get("storageClassName") == _class_of(cluster, claim)["metadata"]["name"]
        and volume not in taken
        and "claimRef" not in spec
        and "deletionTimestamp" not in volume["metadata"]
        and volume["status"]["phase"] == "Available"
        and thousandths(spec["capacity"]["storage"]) >= _size(claim)
        and spec.get("volumeMode", "Filesystem") == wanted.get("volumeMode", "Filesystem")
        and set(wanted["accessModes"]) <= set(spec["accessModes"])
        and selects(wanted.get("selector", {}), volume["metadata"].get("labels", {}))
        and _reaches(volume, node)
    ]
    return min(suitable)[2] if suitable else None


def _cannot_provision(cluster, claim, node):
    storage_class = _class_of(cluster, claim)
    topologies = storage_class.get("allowedTopologies")
    if storage_class["provisioner"] == "kubernetes.io/no-provisioner" or (
        topologies
        and not any(
            all(node.labels.get(each["key"]) in each["values"] for each in term["matchLabelExpressions"])
            for term in topologies
        )
    ):
        return NO_VOLUME
    if dig(cluster.get("CSIDriver", storage_class["provisioner"]), "spec", "storageCapacity") and not any(
        each["storageClassName"] == storage_class["metadata"]["name"]
        and thousandths(each.get("maximumVolumeSize", each["capacity"])) >= _size(claim)
        and selects(each.get("nodeTopology"), node.labels)
        for each in cluster.all("CSIStorageCapacity")
    ):
        return "node(s) did not have enough free storage"
    return None


def _selected_node(claim):
    return dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node")


def _tied_to(cluster, node, driver):
    registered = {each["name"]: each for each in dig(cluster.get("CSINode", node.name), "spec", "drivers", default=[])}
    keys = registered[driver].get("topologyKeys", []) if driver in registered else ["kubernetes.io/hostname"]
    same = [{"key": key, "operator": "In", "values": [node.labels[key]]} for key in keys if key in node.labels]
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": same}]}}} if same else {}


def choose_volumes(cluster, pod, node):
    """The volumes that the pod's unbound claims would get on this node, or why they get none."""
    unbound = [(key, claim) for key, claim, volume in _next_claims(cluster, pod, node) if volume is None]
    if any(_selected_node(claim) not in (None, node.name) for _, claim in unbound):
        return {}, NO_VOLUME
    chosen = {}
    for key, claim in sorted(unbound, key=lambda each: (not _selected_node(each[1]), _size(each[1]))):
        taken = [*cluster.bindings.values(), *chosen.values()]
        if not _selected_node(claim) and (volume := _static_volume(cluster, claim, node, taken)):
            chosen[key] = volume
        elif refusal := _cannot_provision(cluster, claim, node):
            return {}, refusal
        else:
            driver = _class_of(cluster, claim)["provisioner"]
            spec = {"csi": {"driver": driver, "volumeHandle": key}, **_tied_to(cluster, node, driver)}
            chosen[key] = {"metadata": {"name": ""}, "spec": spec}
    return chosen, None


def binding(cluster, pod, node):
    if not all(_reaches(volume, node) for _, _, volume in _next_claims(cluster, pod, node) if volume):
        yield "node(s) didn't match PersistentVolume's node affinity"
    if refusal := choose_volumes(cluster, pod, node)[1]:
        yield refusal


def zone(cluster, pod, node):
    if any(
        node.labels.get(key, node.labels.get(_ZONE_KEYS[key])) not in zones.split("__")
        for _, _, volume in _next_claims(cluster, pod, node)
        for key, zones in dig(volume, "metadata", "labels", default={}).items()
        if key in _ZONE_KEYS and _ZONE_KEYS.keys() & node.labels.keys()
    ):
        yield "node(s) had no available volume zone"
