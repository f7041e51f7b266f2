"""Random small clusters and pods. A seed gives the same case on every machine.

A case starts as a few nodes, a few running pods and a pod that asks for CPU. Each rule drawn for it then changes the
cluster and the pod together, so that the rule tends to bear on the answer. To cover a new rule, add a row to RULES.
"""

from collections.abc import Collection

from tests.conformance.case import Case
from tests.conformance.generator import admission, interpod, occupancy, oddities, placement, resources, volumes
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
