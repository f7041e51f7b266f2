"""Valid but unusual forms, laid over what the other rules made."""

from tests.conformance.generator.draft import HOME, HOST, RACK, ZONE, ZONES, Draft, expression, name_of
from tests.conformance.generator.placement import REQUIRED
from tests.conformance.generator.volumes import attach_limits, bound_claim, ephemeral_volumes, unbound_claim
from tests.conformance.storage import CLASS_ANNOTATION, NO_PROVISIONER

_LABELS = {"app": ("web", "db"), "tenant": ("a", "b", ""), "tier": ("front",)}


def odd_nodes(draft: Draft) -> None:
    for node in draft.some(draft.nodes, most=4):
        labels, status = node["metadata"]["labels"], node["status"]
        match draft.pick("no hostname", "twin", "twin", "renamed", "old zone label", "fractions", "capacity", "bare"):
            case "no hostname":
                labels.pop(HOST, None)
            case "twin":
                labels[HOST] = draft.node_name()
            case "renamed":
                labels[HOST] = f"ip-{name_of(node)}"
            case "old zone label":
                labels["failure-domain.beta.kubernetes.io/zone"] = labels.pop(ZONE, "a")
            case "fractions":
                status["allocatable"] |= {"cpu": "1999500u", "memory": "3221225471500m"}
            case "capacity":
                status["capacity"] = status.pop("allocatable")
            case "bare":
                del status["allocatable"][draft.pick("cpu", "memory", "pods")]


def odd_selectors(draft: Draft) -> None:
    """Any labels, any operators, and several terms on one key."""
    for _ in range(draft.between(1, 4)):
        draft.neighbour()
    for pod in (draft.pod, *draft.neighbours):
        pod["metadata"]["labels"] = {key: draft.pick(*values) for key, values in _LABELS.items() if draft.chance(0.7)}
    for kind in draft.some(["spread", "podAffinity", "podAntiAffinity", "podAntiAffinity", "theirs"], most=2):
        if kind == "spread":
            constraint = {"maxSkew": draft.pick(1, 2), "whenUnsatisfiable": "DoNotSchedule"}
            draft.spec["topologySpreadConstraints"] = [constraint | _term(draft, "matchLabelKeys")]
            continue
        terms = [_term(draft, draft.pick("matchLabelKeys", "mismatchLabelKeys")) for _ in range(draft.pick(1, 1, 2))]
        owner = draft.pick(*draft.neighbours) if kind == "theirs" else draft.pod
        owner["spec"].setdefault("affinity", {})["podAntiAffinity" if kind == "theirs" else kind] = {REQUIRED: terms}


def _term(draft: Draft, keys_field: str) -> dict:
    keys = draft.some(list(_LABELS), most=draft.pick(1, 1, 2))
    expressions = []
    for key in keys:
        operator = draft.pick("In", "NotIn", "Exists", "Exists", "DoesNotExist")
        expressions.append(expression(key, operator, draft.some(_LABELS[key]) if operator.endswith("In") else ()))
    term = {
        "topologyKey": draft.pick(HOST, HOST, HOST, ZONE, ZONE, RACK, "pool", "unused"),
        "labelSelector": {"matchExpressions": expressions} if draft.chance(0.85) else {},
    }
    allowed = [key for key in _LABELS if key not in keys or keys_field == "mismatchLabelKeys"]
    return term | ({keys_field: draft.some(allowed, most=2)} if draft.chance(0.5) else {})


def odd_volumes(draft: Draft) -> None:
    if not draft.spec.get("volumes"):
        draft.pick(bound_claim, unbound_claim, unbound_claim, ephemeral_volumes)(draft)
        if draft.chance(0.3):
            attach_limits(draft)
    mounts, volumes = draft.spec["volumes"], draft.find("PersistentVolume")
    templates = [each["ephemeral"]["volumeClaimTemplate"] for each in mounts if "ephemeral" in each]
    waiting = [each for each in draft.find("PersistentVolumeClaim") if name_of(each) == "shared"]
    static = [each for each in volumes if each["status"]["phase"] == "Available" and "claimRef" not in each["spec"]]
    if draft.chance(0.3) and "persistentVolumeClaim" in mounts[0]:
        mounts.append(mounts[0] | {"name": "again"})
    with_handles = [each["spec"]["csi"] for each in volumes if "csi" in each["spec"] and "claimRef" in each["spec"]]
    if draft.chance(0.3) and with_handles:
        draft.pick(*with_handles).update(draft.pick(*with_handles))
    if draft.chance(0.4) and waiting and static:
        draft.pick(*static)["spec"]["claimRef"] = {"namespace": HOME, "name": "shared"}
    for claim in (*waiting, *templates):
        _odd_claim(draft, claim)
    for volume in static:
        _odd_volume(draft, volume)
    for storage_class in draft.find("StorageClass"):
        if storage_class["provisioner"] != NO_PROVISIONER and draft.chance(0.3):
            both = [{"key": ZONE, "values": draft.zones()}, {"key": "pool", "values": ["general"]}]
            storage_class["allowedTopologies"] = [{"matchLabelExpressions": both}]
    for capacity in draft.find("CSIStorageCapacity"):
        if draft.chance(0.3):
            capacity["nodeTopology"] = {"matchExpressions": [expression(ZONE, "NotIn", [draft.pick(*ZONES)])]}
        if draft.chance(0.15):
            del capacity["capacity"]


def _odd_claim(draft: Draft, claim: dict) -> None:
    spec = claim["spec"]
    match draft.pick("block", "many", "annotation", "selector", *["plain"] * 4):
        case "block":
            spec["volumeMode"] = "Block"
        case "many":
            spec["accessModes"] = draft.pick(["ReadWriteMany"], ["ReadWriteOnce", "ReadWriteMany"])
        case "annotation" if "storageClassName" in spec:
            marks = claim.setdefault("metadata", {}).setdefault("annotations", {})
            marks[CLASS_ANNOTATION] = spec.pop("storageClassName")
        case "selector":
            spec["selector"] = draft.pick({}, {"matchExpressions": [expression("disk", "NotIn", ["hdd"])]})


def _odd_volume(draft: Draft, volume: dict) -> None:
    spec = volume["spec"]
    match draft.pick("block", "two nodes", "two terms", "pending", *["plain"] * 4):
        case "block":
            spec["volumeMode"] = "Block"
        case "two nodes":
            term = {"matchExpressions": [expression(HOST, "In", [draft.node_name(), draft.node_name()])]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        case "two terms" if "nodeAffinity" in spec:
            term = draft.pick({}, {"matchExpressions": [expression("pool", "NotIn", ["general"])]})
            spec["nodeAffinity"]["required"]["nodeSelectorTerms"].append(term)
        case "pending":
            volume["status"]["phase"] = "Pending"
