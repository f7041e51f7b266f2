"""Clusters large and uneven enough for the scheduler's order of placement to show in the total."""

import random

from tests.conformance.case import Case
from tests.conformance.generator.draft import HOST, ZONE, ZONES, container
from tests.support.objects import WEB, manifest, node, spread

CAPACITY_TYPE = "example.com/capacity-type"
SECOND_KEYS = {"capacity-type": CAPACITY_TYPE, "hostname": HOST}
_MACHINES = (("2", 8), ("4", 8), ("4", 16), ("4", 32), ("8", 16), ("8", 32), ("16", 64))  # cpu, and GiB


def generate_large(seed: int, second_key: str = CAPACITY_TYPE, nodes: tuple[int, int] = (20, 45)) -> Case:
    """Mixed, partly filled nodes, and a pod that is spread over zones and over a second key."""
    choice = random.Random(seed)
    on_spot, cluster = choice.uniform(0.3, 0.7), []
    for number in range(choice.randint(*nodes)):
        name, (cpu, memory) = f"n{number:02}", choice.choice(_MACHINES)
        labels = {CAPACITY_TYPE: "spot" if choice.random() < on_spot else "on-demand"}
        cluster.append(node(name, cpu, choice.choice(ZONES), memory=f"{memory}Gi", labels=labels))
        for index in range(choice.randint(0, 3)):
            requests = {
                "cpu": f"{int(int(cpu) * choice.uniform(20, 280))}m",
                "memory": f"{int(memory * choice.uniform(20, 280))}Mi",
            }
            containers = [container("c", requests=requests if choice.random() < 0.9 else {})]
            spec = {"nodeName": name, "containers": containers}
            cluster.append(manifest("Pod", f"{name}-{index}", spec=spec, status={"phase": "Running"}))

    requests = {
        "cpu": choice.choice(("250m", "500m", "500m", "1", "1500m")),
        "memory": choice.choice(("256Mi", "1Gi", "2Gi")),
    }
    skews = choice.choice((1, 1, 2, 3)), choice.choice((1, 2, 3, 5) if second_key == HOST else (1, 1, 2, 3, 5))
    constraints = [
        spread(key, maxSkew=skew)["topologySpreadConstraints"][0]
        for key, skew in zip((ZONE, second_key), skews, strict=True)
    ]
    spec = {"containers": [container("c", requests=requests)], "topologySpreadConstraints": constraints}
    return Case(
        f"large-{seed}", cluster, manifest("Pod", "app", {"labels": WEB}, spec=spec), (f"zone and {second_key}",)
    )
