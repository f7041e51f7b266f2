"""Families of random clusters and pods, each a function of a seed."""

import copy

from tests.conformance.case import Case
from tests.conformance.generator import admission, interpod, occupancy, placement, resources, volumes
from tests.conformance.generator.draft import (
    HOME,
    HOST,
    RACK,
    REGION,
    ZONE,
    ZONES,
    Draft,
    container,
    expression,
    name_of,
)
from tests.conformance.generator.placement import REQUIRED
from tests.support.generated import workloads

WEB = {"labelSelector": {"matchLabels": {"app": "web"}}}
KEYS = (HOST, ZONE, RACK, REGION)

# With their weights, in the order that the generator needs. Admission is for the real API server to judge.
_RULES = {
    resources.other_resources: 2,
    resources.init_containers: 1,
    placement.taints: 3,
    placement.cordons: 1,
    placement.node_selector: 1,
    placement.node_affinity: 2,
    placement.host_ports: 2,
    interpod.topology_spread: 8,
    interpod.pod_affinity: 4,
    interpod.pod_anti_affinity: 4,
    interpod.existing_anti_affinity: 3,
    volumes.bound_claim: 2,
    volumes.unbound_claim: 2,
    volumes.ephemeral_volumes: 4,
    volumes.inline_disks: 1,
    volumes.attach_limits: 3,
    occupancy.leaving_pods: 3,
    occupancy.nominated_pods: 4,
}


def _case(draft: Draft, seed: int) -> Case:
    for storage_class in draft.find("StorageClass"):  # where an Immediate volume lands is anybody's guess
        storage_class["volumeBindingMode"] = "WaitForFirstConsumer"
    if any(name_of(claim) == "shared" for claim in draft.find("PersistentVolumeClaim")):
        # The first copy may bind a volume whose label names another zone. The product leaves that one copy out.
        for volume in draft.find("PersistentVolume"):
            if volume["status"]["phase"] == "Available":
                volume["metadata"].get("labels", {}).pop(ZONE, None)
    return Case(f"seed-{seed}", draft.cluster(), draft.pod)


def mixed(seed: int) -> Case:
    """A few of all the scheduler's rules."""
    draft = Draft(seed)
    chosen = draft.random.choices(list(_RULES), list(_RULES.values()), k=draft.between(1, 6))
    for rule in _RULES:
        if rule in chosen:
            rule(draft)
    if draft.chance(0.2):
        draft.spec["priorityClassName"] = draft.pick(*admission.PRIORITIES)
        admission.add_priority_classes(draft)
    return _case(draft, seed)


def spread(draft: Draft, key: str, selector: dict = WEB) -> dict:
    constraint = {"topologyKey": key, "maxSkew": draft.pick(1, 1, 1, 2, 2, 3, 7), "whenUnsatisfiable": "DoNotSchedule"}
    if draft.chance(0.08):
        constraint["minDomains"] = draft.between(2, 4)
    for policy in "nodeAffinityPolicy", "nodeTaintsPolicy":
        if draft.chance(0.4):
            constraint[policy] = draft.pick("Honor", "Ignore")
    return constraint | selector


def _entangle(draft: Draft, spreads: int, repulsions: int) -> None:
    for _ in range(draft.between(0, 5)):
        draft.neighbour(app="web", namespace=HOME, containers=[container("c")])
    selectors = (WEB, WEB, WEB, {"labelSelector": {"matchLabels": {"version": "v2"}}})
    keys = draft.random.sample(KEYS, spreads)
    draft.spec["topologySpreadConstraints"] = [spread(draft, key, draft.pick(*selectors)) for key in keys]
    own = {"labelSelector": {"matchLabels": {"own": "yes"}}}
    draft.pod["metadata"]["labels"]["own"] = "yes"
    terms = [{"topologyKey": key, **draft.pick(own, own, WEB)} for key in draft.random.sample(KEYS, repulsions)]
    draft.spec["affinity"] = {"podAntiAffinity": {REQUIRED: terms}}
    if draft.chance(0.15):
        draft.spec["affinity"]["podAffinity"] = {REQUIRED: [{"topologyKey": draft.pick(ZONE, REGION, RACK), **own}]}
    for rule, chance in (placement.taints, 0.15), (placement.node_selector, 0.1), (occupancy.nominated_pods, 0.2):
        if draft.chance(chance):
            rule(draft)


def entangled(seed: int) -> Case:
    """Several rules that span nodes, on nested and crossing keys."""
    draft = Draft(seed)
    _entangle(draft, *draft.pick((2, 0), (2, 0), (3, 0), (1, 1), (1, 1), (2, 1), (0, 2), (0, 3), (1, 2), (1, 0)))
    if draft.chance(0.15):
        volumes.ephemeral_volumes(draft)
    return _case(draft, seed)


def roomy(seed: int) -> Case:
    """Several spread constraints on nodes with room for dozens, where the product repeats whole stretches at once."""
    draft = Draft(seed)
    for node in draft.nodes[6:]:
        draft.objects.remove(node)
    del draft.nodes[6:]
    for node in draft.nodes:
        node["status"]["allocatable"]["pods"] = str(draft.between(20, 60))
    draft.spec["containers"] = [container("c", requests={"cpu": "10m"})]
    _entangle(draft, draft.pick(1, 2, 2, 2, 3), 0)
    return _case(draft, seed)


def lived_in(seed: int) -> Case:
    """Workloads with rules of their own, and a pod whose count does not depend on the order."""
    draft = Draft(seed)
    draft.neighbours.clear()
    workloads.add_storage(draft)
    if draft.chance(0.2):
        placement.taints(draft)
    for number in range(draft.between(2, 7)):
        workloads.add_workload(draft, f"w{number}")
    match draft.pick("spread", "apart", "claim", None):
        case "spread":
            draft.spec["topologySpreadConstraints"] = [spread(draft, draft.pick(*KEYS))]
            draft.spec["priorityClassName"] = "system-cluster-critical"  # above any nominated pod
            draft.add("scheduling.k8s.io/v1", "PriorityClass", "system-cluster-critical", value=2_000_000_000)
        case "apart":
            draft.spec["affinity"] = {"podAntiAffinity": {REQUIRED: [{"topologyKey": draft.pick(*KEYS), **WEB}]}}
        case "claim":
            template = {"spec": workloads.claim_spec()}
            draft.spec["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}]
    return _case(draft, seed)


def short_of_volumes(seed: int) -> Case:
    """Each copy needs one of a few static volumes that differ in reach, and is spread or kept apart as well."""
    draft = Draft(seed)
    provisioner = draft.pick("kubernetes.io/no-provisioner", workloads.DRIVER)
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": [draft.pick(*ZONES)]}]}]
    draft.add("storage.k8s.io/v1", "StorageClass", "disks", provisioner=provisioner, allowedTopologies=zones)
    for number in range(draft.between(2, 7)):
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "disks"}
        key, value = draft.pick((HOST, draft.node_name()), (ZONE, draft.pick(*ZONES)), (RACK, "r1"), (REGION, "east"))
        terms = [{"matchExpressions": [expression(key, "In", [value])]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        draft.add("v1", "PersistentVolume", f"disk-{number}", spec=spec, status={"phase": "Available"})
    draft.spec["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": workloads.claim_spec()}}}]
    for node in draft.nodes:
        node["status"]["allocatable"]["pods"] = "3"
    _entangle(draft, *draft.pick((0, 0), (1, 0), (0, 1), (0, 1), (1, 1)))
    return _case(draft, seed)


def all_spread(seed: int) -> Case:
    """Workloads of one or two sizes whose only rules are spread constraints, some of which count each other's pods."""
    draft = Draft(seed)
    draft.neighbours.clear()
    if draft.chance(0.3):
        placement.taints(draft)
    for number in range(draft.between(2, 4)):
        labels = {"app": draft.pick("web", "db"), "workload": f"w{number}"}
        selectors = [{"labelSelector": {"matchLabels": {key: value}}} for key, value in labels.items()]
        keys = draft.random.sample(KEYS, draft.pick(1, 1, 2))
        spec = {
            "containers": [container("c", requests={"cpu": draft.pick("100m", "700m")})],
            "topologySpreadConstraints": [spread(draft, key, draft.pick(*selectors)) for key in keys],
            "nodeSelector": draft.pick({}, {}, {"pool": "general"}),
            "tolerations": workloads.DEFAULT_TOLERATIONS,
        }
        for _ in range(draft.between(1, 5)):
            meta = draft.neighbour(namespace=HOME, **copy.deepcopy(spec))["metadata"]
            meta |= {"labels": dict(labels), "ownerReferences": [{"kind": "ReplicaSet", "controller": True}]}
    return _case(draft, seed)
