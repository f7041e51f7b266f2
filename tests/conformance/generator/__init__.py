"""Random small clusters and pods. A seed gives the same case on every machine.

A case starts as a few nodes, a few running pods and a pod that asks for CPU. Each rule drawn for it then changes the
cluster and the pod together, so that the rule tends to bear on the answer. To cover a new rule, add a row to RULES.
"""

from collections.abc import Collection

from tests.conformance.case import Case
from tests.conformance.generator import (
    admission,
    devices,
    interpod,
    occupancy,
    oddities,
    placement,
    profiles,
    resources,
    volumes,
)
from tests.conformance.generator.draft import Draft

# With their weights. They are applied in this order, since later ones build on what earlier ones made.
RULES = {
    resources.other_resources: 4,
    resources.init_containers: 3,
    resources.pod_level_resources: 2,
    occupancy.complex_neighbours: 2,
    occupancy.resizes: 2,
    placement.taints: 4,
    placement.cordons: 2,
    placement.node_selector: 2,
    placement.node_affinity: 4,
    placement.host_ports: 3,
    interpod.topology_spread: 9,
    interpod.pod_affinity: 4,
    interpod.pod_anti_affinity: 5,
    interpod.existing_anti_affinity: 3,
    volumes.bound_claim: 4,
    volumes.unbound_claim: 2,
    volumes.ephemeral_volumes: 4,
    volumes.inline_disks: 2,
    volumes.attach_limits: 3,
    oddities.odd_volumes: 3,
    oddities.odd_selectors: 5,
    oddities.odd_nodes: 3,
    admission.runtime_class: 2,
    admission.priority_class: 2,
    admission.limit_range: 4,
    admission.quota: 5,
    occupancy.leaving_pods: 4,
    occupancy.nominated_pods: 4,
}


def generate(seed: int, always: Collection[str] = ()) -> Case:
    draft = Draft(seed)
    chosen = draft.random.choices(list(RULES), list(RULES.values()), k=draft.pick(1, 2, 2, 3, 3, 3, 4, 4, 5, 6))
    rules = [rule for rule in RULES if rule in chosen or rule.__name__ in always]
    for rule in rules:
        rule(draft)
    return Case(f"seed-{seed}", draft.cluster(), draft.pod, tuple(rule.__name__ for rule in rules))


DEVICE_RULES = {
    devices.exact_count: 5,
    devices.all_devices: 2,
    devices.first_available: 3,
    devices.constraints: 4,
    devices.admin_access: 2,
    devices.shared_pools: 4,
    devices.partitions: 4,
    devices.consumable_capacity: 4,
    devices.extended_resource: 4,
    devices.odd_pools: 3,
    devices.device_taints: 4,
    devices.held_devices: 5,
    devices.named_claim: 4,
    devices.device_quota: 2,
}
PROFILE_RULES = {
    profiles.disabled_filters: 5,
    profiles.added_affinity: 3,
    profiles.ignored_resources: 3,
    profiles.default_spread: 5,
    profiles.scoring_strategy: 2,
}
_GATED = (devices.partitions, devices.consumable_capacity, devices.extended_resource, devices.device_taints)
_BESIDE = (
    *(placement.taints, placement.cordons, placement.node_affinity, placement.host_ports),
    *(interpod.topology_spread, interpod.pod_anti_affinity, interpod.existing_anti_affinity),
)


def generate_with_devices(seed: int, always: Collection[str] = ()) -> Case:
    """Two in three have devices, and the others a profile; some have both. Every other one has the gates on."""
    draft = Draft(seed, devices.GATES if seed % 2 else ())

    def drawn(weights: dict, count: int) -> list:
        usable = {rule: weight for rule, weight in weights.items() if draft.gates or rule not in _GATED}
        chosen = draft.random.choices(list(usable), list(usable.values()), k=count)
        return [rule for rule in usable if rule in chosen or rule.__name__ in always]

    has_devices = draft.chance(2 / 3)
    rules = [
        *drawn(dict.fromkeys(_BESIDE, 1), draft.pick(0, 0, 1) if has_devices else draft.pick(1, 2, 3, 4)),
        *drawn(DEVICE_RULES, draft.pick(1, 2, 2, 3) if has_devices else 0),
        *drawn(PROFILE_RULES, draft.pick(0, 0, 0, 0, 1) if has_devices else draft.pick(1, 1, 2)),
    ]
    for rule in rules:
        rule(draft)
    names = tuple(rule.__name__ for rule in rules)
    return Case(f"devices-{seed}", draft.cluster(), draft.pod, names, draft.gates, draft.scheduler)
