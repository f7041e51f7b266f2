"""Claims, volumes and the limits of their drivers."""

from tests.conformance.generator.draft import HOME, HOST, REGION, ZONE, ZONES, Draft, expression, name_of
from tests.conformance.generator.placement import node_expression
from tests.conformance.storage import BIND_COMPLETED, NO_PROVISIONER, SELECTED_NODE

DRIVER = "csi.example.com"
OTHER_DRIVER = "other.example.com"
_STORAGE = "storage.k8s.io/v1"
# Inline disks that count against a CSI driver's limit, on nodes that hand their plugin over to it.
_MIGRATED = {
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
}


def bound_claim(draft: Draft) -> None:
    for name in draft.pick(["data"], ["data"], ["data", "logs"]):
        mode = draft.pick("ReadWriteMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod")
        claim, volume = _bound_pair(draft, name, mode)
        if draft.chance(0.5):
            terms = [{"matchExpressions": [node_expression(draft)]} for _ in range(draft.between(1, 2))]
            if draft.chance(0.15):
                terms[0]["matchFields"] = [expression("metadata.name", draft.pick("In", "NotIn"), [draft.node_name()])]
            volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        if draft.chance(0.4):
            zones = "__".join(draft.zones())
            labels = [{ZONE: zones}, {"failure-domain.beta.kubernetes.io/zone": zones}, {REGION: "east"}]
            volume["metadata"]["labels"] = draft.pick(*labels)
        if draft.chance(0.3):
            draft.neighbour(namespace=HOME, volumes=[_mount(name)])
        _attach(draft, _mount(name))
        if draft.chance(0.06):
            _break(draft, claim, volume)


def unbound_claim(draft: Draft) -> None:
    """One claim that all copies share, and that the first of them binds."""
    spec = _claim_spec(draft, _storage_class(draft, "shared", immediate=0.04))
    provisioned = draft.find("StorageClass")[-1]["provisioner"] != NO_PROVISIONER
    annotations = {SELECTED_NODE: draft.node_name()} if provisioned and draft.chance(0.25) else None
    draft.add("v1", "PersistentVolumeClaim", "shared", namespace=HOME, annotations=annotations, spec=spec)
    _attach(draft, _mount("shared"))


def ephemeral_volumes(draft: Draft) -> None:
    storage_class = _storage_class(draft, "scratch", immediate=0.1)
    for name in draft.pick(["scratch"], ["scratch"], ["scratch", "spill"]):
        if name == "spill" and draft.chance(0.5):
            storage_class = _storage_class(draft, "spill", immediate=0)
        spec = _claim_spec(draft, storage_class)
        if name == "scratch" and draft.chance(0.2):
            del spec["storageClassName"]
            marks = {"storageclass.kubernetes.io/is-default-class": "true"}
            draft.find("StorageClass")[-1]["metadata"]["annotations"] = marks
        _attach(draft, {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
    if draft.chance(0.5):
        _csi_nodes(draft)
    for node in draft.nodes:  # the scheduler takes a second over each copy that has a new claim
        node["status"]["allocatable"]["pods"] = str(draft.pick(2, 3, 4))


def inline_disks(draft: Draft) -> None:
    kind = draft.pick("iscsi", "gcePersistentDisk", "awsElasticBlockStore", "rbd")

    def disk() -> dict:
        name = draft.pick("one", "one", "two")
        source = {
            "iscsi": {"targetPortal": "10.0.0.9:3260", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0},
            "gcePersistentDisk": {"pdName": name},
            "awsElasticBlockStore": {"volumeID": f"vol-{name}"},
            "rbd": {"monitors": draft.some(["10.0.0.7:6789", "10.0.0.8:6789"]), "image": name},
        }[kind]
        return {"name": "disk", kind: source | draft.pick({}, {"readOnly": True})}

    for _ in range(draft.between(0, 3)):
        draft.neighbour(volumes=[disk()])
    _attach(draft, disk())
    if kind in _MIGRATED and draft.chance(0.5):
        _csi_nodes(draft)
    if draft.chance(0.3):
        _attach(draft, draft.pick({"name": "tmp", "emptyDir": {}}, {"name": "inline", "csi": {"driver": DRIVER}}))


def attach_limits(draft: Draft) -> None:
    if not draft.spec.get("volumes"):
        draft.pick(bound_claim, ephemeral_volumes)(draft)
    _csi_nodes(draft)
    for number in range(draft.between(1, len(draft.nodes) + 1)):
        _bound_pair(draft, f"held-{number}", "ReadWriteMany")
        for _ in range(draft.pick(0, 1, 1, 1, 2)):
            draft.neighbour(namespace=HOME, volumes=[_mount(f"held-{number}")])
    if draft.chance(0.3):  # a claim that has no volume yet takes a slot too
        draft.add(_STORAGE, "StorageClass", "theirs", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer")
        spec = _claim_spec(draft, "theirs")
        draft.add("v1", "PersistentVolumeClaim", "pending", namespace=HOME, spec=spec)
        draft.neighbour(namespace=HOME, volumes=[_mount("pending")])
    attachable = [v for v in draft.find("PersistentVolume") if "csi" in v["spec"] and "claimRef" in v["spec"]]
    for number in range(draft.between(0, 3)):
        volume = draft.pick(*attachable)
        source = {"persistentVolumeName": name_of(volume)}
        spec = {"attacher": volume["spec"]["csi"]["driver"], "nodeName": draft.node_name(), "source": source}
        if all(spec != other["spec"] for other in draft.find("VolumeAttachment")):
            draft.add(_STORAGE, "VolumeAttachment", f"attachment-{number}", spec=spec)


def _attach(draft: Draft, volume: dict) -> None:
    draft.spec.setdefault("volumes", []).append(volume)


def _mount(claim: str) -> dict:
    return {"name": claim, "persistentVolumeClaim": {"claimName": claim}}


def _bound_pair(draft: Draft, name: str, mode: str) -> tuple[dict, dict]:
    volume = draft.add(
        "v1",
        "PersistentVolume",
        f"pv-{name}",
        spec={
            "capacity": {"storage": "10Gi"},
            "accessModes": [mode],
            "claimRef": {"namespace": HOME, "name": name},
            "csi": {"driver": draft.pick(DRIVER, DRIVER, DRIVER, OTHER_DRIVER), "volumeHandle": name},
        },
        status={"phase": "Bound"},
    )
    claim = draft.add(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace=HOME,
        annotations={BIND_COMPLETED: "yes"},
        spec={
            "accessModes": [mode],
            "resources": {"requests": {"storage": "10Gi"}},
            "storageClassName": "",
            "volumeName": f"pv-{name}",
        },
        status={"phase": "Bound"},
    )
    return claim, volume


def _break(draft: Draft, claim: dict, volume: dict) -> None:
    match draft.pick("no claim", "no volume", "deleted", "lost", "half bound"):
        case "no claim":
            draft.objects.remove(claim)
        case "no volume":
            draft.objects.remove(volume)
        case "deleted":
            claim["metadata"]["deletionTimestamp"] = "2099-01-01T00:00:00Z"
        case "lost":
            claim["status"]["phase"] = "Lost"
        case "half bound":
            del claim["metadata"]["annotations"]


def _claim_spec(draft: Draft, storage_class: str) -> dict:
    spec = {
        "accessModes": [draft.pick(*["ReadWriteOnce"] * 9, "ReadWriteOncePod")],
        "resources": {"requests": {"storage": draft.pick("5Gi", "5Gi", "10Gi")}},
        "storageClassName": storage_class,
    }
    if draft.find("StorageClass")[-1]["provisioner"] == NO_PROVISIONER and draft.chance(0.2):
        spec["selector"] = {"matchLabels": {"disk": "ssd"}}
    return spec


def _storage_class(draft: Draft, name: str, immediate: float) -> str:
    style = "immediate" if draft.chance(immediate) else draft.pick(*["static", "dynamic"] * 3, "both")
    storage_class = draft.add(
        _STORAGE,
        "StorageClass",
        name,
        provisioner=NO_PROVISIONER if style == "static" else DRIVER,
        volumeBindingMode="Immediate" if style == "immediate" else "WaitForFirstConsumer",
    )
    if style in ("static", "both"):
        _static_volumes(draft, name)
    if style in ("dynamic", "both"):
        if draft.chance(0.5):
            zones = draft.zones()
            terms = draft.pick([zones], [[zone] for zone in zones])
            storage_class["allowedTopologies"] = [
                {"matchLabelExpressions": [{"key": ZONE, "values": t}]} for t in terms
            ]
        if draft.chance(0.4):
            _storage_capacities(draft, name)
    return name


def _static_volumes(draft: Draft, storage_class: str) -> None:
    reach = draft.pick("node", "node", "node", "zone", "anywhere", "mixed")
    for number in range(draft.between(3, 8)):
        name = f"{storage_class}-{number}"
        spec = {
            "capacity": {"storage": draft.pick("4Gi", "5Gi", "10Gi", "10Gi", "20Gi", "20Gi")},
            "accessModes": draft.pick(
                ["ReadWriteOnce", "ReadWriteMany"], *[["ReadWriteOnce"]] * 4, ["ReadWriteOncePod"]
            ),
            "storageClassName": storage_class,
            "csi": {"driver": DRIVER, "volumeHandle": name},
        }
        own = draft.pick("node", "zone", "anywhere") if reach == "mixed" else reach
        if own != "anywhere":
            key, value = (HOST, draft.node_name()) if own == "node" else (ZONE, draft.pick(*ZONES))
            terms = [{"matchExpressions": [expression(key, "In", [value])]}]
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        if own == "node" and draft.chance(0.7):
            del spec["csi"]
            spec["local"] = {"path": f"/mnt/{name}"}
        labels = {"disk": draft.pick("ssd", "ssd", "hdd")} | ({ZONE: draft.pick(*ZONES)} if draft.chance(0.05) else {})
        volume = draft.add("v1", "PersistentVolume", name, labels=labels, spec=spec, status={"phase": "Available"})
        match draft.pick("block", "released", "reserved", "deleted", *["usable"] * 20):
            case "block":
                spec["volumeMode"] = "Block"
            case "released":
                volume["status"]["phase"] = "Released"
            case "reserved":
                spec["claimRef"] = {"namespace": "blog", "name": "theirs"}
            case "deleted":
                volume["metadata"]["deletionTimestamp"] = "2099-01-01T00:00:00Z"


def _storage_capacities(draft: Draft, storage_class: str) -> None:
    if not draft.find("CSIDriver"):
        draft.add(_STORAGE, "CSIDriver", DRIVER, spec={"storageCapacity": draft.chance(0.9)})
    for zone in ZONES:
        capacity = draft.add(
            _STORAGE,
            "CSIStorageCapacity",
            f"{storage_class}-{zone}",
            namespace="infra",
            storageClassName=storage_class,
            capacity=draft.pick("1Gi", "7Gi", "10Gi", "100Gi", "100Gi"),
        )
        if draft.chance(0.92):
            capacity["nodeTopology"] = {"matchLabels": {ZONE: zone}} if draft.chance(0.9) else {}
        if draft.chance(0.25):
            capacity["maximumVolumeSize"] = draft.pick("4Gi", "8Gi", "50Gi")


def _csi_nodes(draft: Draft) -> None:
    if draft.find("CSINode"):
        return
    keys = draft.pick([], [ZONE], [HOST])
    inline = {source for volume in draft.spec["volumes"] for source in volume}
    migrated = [row for source, row in _MIGRATED.items() if source in inline]
    for node in draft.nodes:
        drivers = [
            {"name": driver, "nodeID": name_of(node), "topologyKeys": keys}
            | ({"allocatable": {"count": draft.pick(0, 1, 1, 2, 2, 3, 4)}} if draft.chance(0.9) else {})
            for driver in draft.pick([DRIVER], [DRIVER, OTHER_DRIVER]) + [driver for _, driver in migrated]
        ]
        plugins = ",".join(plugin for plugin, _ in migrated if draft.chance(0.8))
        annotations = {"storage.alpha.kubernetes.io/migrated-plugins": plugins} if plugins else None
        if draft.chance(0.9):
            draft.add(_STORAGE, "CSINode", name_of(node), annotations=annotations, spec={"drivers": drivers})
