"""A cluster to build, and a scenario to carry out on it."""

from dataclasses import dataclass, field

from tests.support.manifests import Object

KINDS = ("scale", "roll", "drain", "upgrade", "surge upgrade", "lose", "scale and lose")


@dataclass(frozen=True)
class Ailment:
    """What befalls some pods of a workload that is already running."""

    app: str
    what: str  # "crashes", "never starts", "finishes" or "resized"
    pods: int
    cpu: int = 0  # millicores, after a resize


@dataclass
class ScenarioCase:
    name: str
    kind: str

    # The cluster is built in the order of these fields.
    cluster: list[Object] = field(default_factory=list)
    late: list[Object] = field(default_factory=list)  # nodes and policies that come once the pods are laid out
    edits: list[Object] = field(default_factory=list)  # earlier releases, which may hang
    paused: list[str] = field(default_factory=list)
    ailments: list[Ailment] = field(default_factory=list)
    cordoned: list[str] = field(default_factory=list)
    stops_slowly: bool = False  # a deleted pod stays until the controllers and the scheduler have reacted

    changed: list[Object] = field(default_factory=list)  # the workloads as they are to be
    drained: list[str] = field(default_factory=list)
    batch: int = 0
    surge_nodes: int = 0
    lose: str = ""
    domain: str = ""  # the one to lose, unless each is asked about and `plan` names another
    asks_each_domain: bool = False
    lost_nodes: str = "Unreachable"

    traits: set[str] = field(default_factory=set)  # for the report

    def has(self, kind: str) -> bool:
        return any(each["kind"] == kind for each in (*self.cluster, *self.late, *self.changed))

    @property
    def batches(self) -> list[list[str]]:
        size = self.batch or len(self.drained) or 1
        return [self.drained[start : start + size] for start in range(0, len(self.drained), size)]

    def flags(self) -> list[str]:
        """For `plan`. A roll's manifests go to its standard input."""
        flags = ["-f", "-"] if self.kind == "roll" else []
        for each in self.changed if not flags else ():
            flags += ["--scale", f"{each['kind']}/{each['metadata']['name']}={each['spec']['replicas']}"]
        for flag, value in (
            ("--drain", ",".join(self.drained)),
            ("--batch", self.batch),
            ("--surge-nodes", self.surge_nodes),
            ("--lose", self.lose and (self.lose if self.asks_each_domain else f"{self.lose}={self.domain}")),
            ("--lost-nodes", self.lost_nodes == "Deleted" and self.lost_nodes),
        ):
            flags += [flag, str(value)] if value else []
        return flags
