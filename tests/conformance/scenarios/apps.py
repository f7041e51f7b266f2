"""The nodes and workloads of a generated cluster. Each workload's pods have its name as their `app` label."""

from dataclasses import dataclass, field

from tests.conformance.storage import SELECTED_NODE
from tests.support import objects
from tests.support.manifests import Object
from tests.support.objects import HOST, ZONE

MIN_AVAILABLE = "capacity-exporter.io/min-available"
UNREACHABLE = "node.kubernetes.io/unreachable"
CRASHING = "crashing"  # in an image's tag
PRIORITIES = {"low": -5, "high": 100}
_DRIVERS = {"zonal": objects.DRIVER, "regional": "regional.example.com"}


def node(name: str, cores: int, gibibytes: int, zone: str, pool: str = "general", pods: int = 110) -> Object:
    made = objects.node(name, str(cores), zone, memory=f"{gibibytes}Gi", pods=pods, labels={"pool": pool})
    made["metadata"]["annotations"] = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    made["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": objects.LONG_AGO}]
    return made


def storage_classes() -> list[Object]:
    """Only the zonal driver is listed in CSINodes, so only its volumes get a node affinity."""
    return [objects.storage_class(driver) | {"metadata": {"name": name}} for name, driver in _DRIVERS.items()]


@dataclass
class App:
    name: str
    cpu: int = 500  # millicores
    memory: int = 512  # MiB
    replicas: int = 1
    kind: str = "Deployment"
    rule: str = "plain"
    skew: int = 1
    selector: dict = field(default_factory=dict)  # of nodes
    volume: str = ""  # the storage class of its ReadWriteOnce claims
    priority: str = ""
    tolerates_outage: bool = False
    min_available: int | None = None
    tag: str = "1"  # each template has its own, by which the harness tells a pod's revision
    spec: dict = field(default_factory=dict)  # further fields of the workload
    weight: float = 1  # its share of the load
    most: int = 10_000  # replicas

    @property
    def manifest(self) -> Object:
        template = self._template()
        if self.kind == "Pod":
            return objects.manifest("Pod", self.name, template["metadata"], spec=template["spec"])
        spec = dict(self.spec)
        if self.kind != "DaemonSet":
            spec["parallelism" if self.kind == "Job" else "replicas"] = self.replicas
        if self.volume and self.kind == "StatefulSet":
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": self._claim_spec()}]
        meta = {} if self.min_available is None else {"annotations": {MIN_AVAILABLE: str(self.min_available)}}
        return objects.workload(self.kind, template, name=self.name, meta=meta, **spec)

    def claims(self, near: list[str]) -> list[Object]:
        """Made beforehand in the zones of these nodes, since the scheduler takes a second over each new volume."""
        names = [f"data-{self.name}-{n}" for n in range(self.replicas)] if self.kind == "StatefulSet" else [self.name]
        return [
            objects.manifest(
                "PersistentVolumeClaim",
                name,
                {"annotations": {SELECTED_NODE: near[number % len(near)]}},
                spec=self._claim_spec(),
            )
            for number, name in enumerate(names if self.volume else ())
        ]

    def _claim_spec(self) -> Object:
        return objects.claim_template()["spec"] | {"storageClassName": self.volume}

    def _template(self) -> Object:
        # A quota lets go of a pod on a dead node once its grace period is over, which no case must live to see.
        spec = self._placement() | {"terminationGracePeriodSeconds": 3600}
        if self.selector:
            spec["nodeSelector"] = self.selector
        if self.priority:
            spec["priorityClassName"] = self.priority
        if self.tolerates_outage:
            spec["tolerations"] = [{"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}]
        if self.volume and self.kind != "StatefulSet":
            spec |= objects.mounting(self.name)
        container = objects.container(cpu=f"{self.cpu}m", memory=f"{self.memory}Mi")
        spec["containers"] = [container | {"image": f"registry.example/app:{self.tag}"}]
        return objects.template(labels={"app": self.name}, **spec)

    def _placement(self) -> Object:
        labels, preferred = {"app": self.name}, "preferredDuringSchedulingIgnoredDuringExecution"
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
        pool = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["fast"]}]}
        return {
            "apart": objects.apart(HOST, labels),
            "zones apart": objects.apart(ZONE, labels),
            "spread": objects.spread(ZONE, labels, maxSkew=self.skew),
            "spread honouring taints": objects.spread(ZONE, labels, maxSkew=self.skew, nodeTaintsPolicy="Honor"),
            "near": objects.near(ZONE, {"app": "app-0"}),
            "prefers pool": {"affinity": {"nodeAffinity": {preferred: [{"weight": 50, "preference": pool}]}}},
            "prefers apart": {"affinity": {"podAntiAffinity": {preferred: [{"weight": 50, "podAffinityTerm": term}]}}},
        }.get(self.rule, {})
