"""A case under construction."""

import random
from collections.abc import Sequence
from typing import TypeVar

from tests.support.manifests import Object

T = TypeVar("T")

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
RACK = "example.com/rack"  # crosses the zones
ZONES = ("a", "b", "c")
HOME = "shop"
NAMESPACES = {HOME: "red", "blog": "red", "infra": "blue"}  # with their `team` labels
APPS = ("web", "db", "cache")


def container(name: str, **resources: dict[str, str]) -> Object:
    return {"name": name, "image": "registry.example/app:1", "resources": resources}


def expression(key: str, operator: str, values: Sequence[str] = ()) -> Object:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def name_of(item: Object) -> str:
    return item["metadata"]["name"]


class Draft:
    """Existing pods are written as the API server stores them, so that a saved case reads the same from files."""

    def __init__(self, seed: int, gates: Sequence[str] = ()) -> None:
        self.gates = tuple(gates)
        self.scheduler: Object | None = None
        self.random = random.Random(seed)
        self.objects: list[Object] = []
        self.neighbours: list[Object] = []
        for name, team in NAMESPACES.items():
            self.add("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name, "team": team})
        zones = ZONES[: self.pick(1, 2, 2, *[3] * 9)]
        self.nodes = [self._node(f"n{number + 1}", zones) for number in range(self.between(3, 11))]
        # Rules mostly spare the node with the most labels, or together they would leave most answers at zero.
        self.spared = max((node["metadata"]["labels"] for node in self.nodes), key=len)
        cpu = self.pick("350m", "500m", "0.7", "750m", "1", "1", "1200m")
        self.spec: Object = {"containers": [container("c", requests={"cpu": cpu})]}
        metadata = {"name": "app", "namespace": HOME, "labels": {"app": "web", "version": "v2"}}
        self.pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.spec}
        for _ in range(self.between(0, len(self.nodes) // 2)):
            self.neighbour()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def some(self, options: Sequence[T], most: int | None = None) -> list[T]:
        """At least one of them."""
        return self.random.sample(options, self.between(1, min(most or len(options), len(options))))

    def node_name(self) -> str:
        return name_of(self.pick(*self.nodes))

    def zones(self) -> list[str]:
        """Some zones, mostly with the spared node's among them."""
        zones = self.some(ZONES, most=2)
        if self.chance(0.85):
            zones.append(self.spared.get(ZONE) or zones[0])
        return sorted(set(zones))

    def add(
        self,
        api_version: str,
        kind: str,
        name: str,
        /,
        *,
        namespace: str | None = None,
        labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None,
        **fields: object,
    ) -> Object:
        given = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
        metadata = {key: value for key, value in given.items() if value}
        self.objects.append({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})
        return self.objects[-1]

    def find(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    def neighbour(self, *, namespace: str | None = None, app: str | None = None, **spec: object) -> Object:
        """Adds a running pod."""
        requests = {"cpu": self.pick("50m", "100m", "100m", "250m", "600m"), "memory": self.pick("64Mi", "300M", "1Gi")}
        metadata = {
            "name": f"old-{len(self.neighbours)}",
            "namespace": namespace or self.pick(HOME, HOME, HOME, *NAMESPACES),
            "labels": {"app": app or self.pick(*APPS, "cache", "cache"), "version": self.pick("v1", "v2")},
        }
        spec = {"nodeName": self.node_name(), "containers": [container("c", requests=requests)], **spec}
        self.neighbours.append(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}}
        )
        return self.neighbours[-1]

    def cluster(self) -> list[Object]:
        late = [item for item in self.objects if item["kind"] in ("LimitRange", "ResourceQuota")]
        return [*(item for item in self.objects if item not in late), *self.neighbours, *late]

    def _node(self, name: str, zones: Sequence[str]) -> Object:
        zone = self.pick(*zones)
        optional = {
            ZONE: zone,
            REGION: "west" if zone == "c" else "east",
            RACK: self.pick("r1", "r2", "r3"),
            "pool": self.pick("general", "general", "fast"),
            "generation": self.pick("2", "5", "10", "new"),
        }
        labels = {HOST: name} | {key: value for key, value in optional.items() if self.chance(0.94)}
        if self.chance(0.03):
            labels[self.pick(ZONE, RACK)] = ""  # a domain like any other
        allocatable = {
            "cpu": self.pick("940m", "2", "2", "2500m", "3", "3920m", "4"),
            "memory": self.pick("3Gi", "4Gi", "6500M", "8034512Ki"),
            "ephemeral-storage": self.pick("10Gi", "25G"),
            "pods": str(self.pick(4, 6, 9, 12, 12)),  # also keeps the scheduler's share of a run short
        }
        return self.add("v1", "Node", name, labels=labels, spec={}, status={"allocatable": allocatable})
