"""The CapacityScenario's spec, read from what the API server, a file or the flags of `plan` hold."""

from dataclasses import dataclass

from msgspec import field

from exporter.model.config import COUNT_ON, SEVERITIES
from exporter.model.errors import InputError
from exporter.model.meta import LabelValues, View
from exporter.model.objects import CustomObject
from exporter.model.selectors import LabelSelector
from exporter.model.workloads import WorkloadRef
from exporter.schema.reader import Reader, check_size, invalid
from exporter.schema.selectors import check_label_selector
from exporter.schema.values import at_most, check_each, check_syntax, one_of
from exporter.trials.demands import LOST_NODES, UNREACHABLE_NODES
from exporter.workloads.adapters import has_replicas
from exporter.workloads.naming import check_reference

MAX_RULES = 64
MAX_PERCENT = 10_000


class ScaleRule(View, frozen=True):
    namespaces: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    workload_ref: WorkloadRef | None = None
    to_hpa_max: bool = field(default=False, name="toHPAMax")
    percent: int | None = None
    replicas: int | None = None


class DrainSpec(View, frozen=True):
    nodes: LabelValues = ()
    node_selector: LabelSelector | None = None
    batch: int | None = None
    surge_nodes: int = 0


class ScenarioSpec(View, frozen=True):
    """The CRD's `spec`, field for field."""

    scale: tuple[ScaleRule, ...] = ()
    lose: str | None = None  # a label key, or KEY=VALUE for one domain
    lost_nodes: str = UNREACHABLE_NODES
    drain: DrainSpec | None = None
    count_on: tuple[str, ...] | None = None  # None leaves it to the exporter's --count-on
    severity: str = "Warning"


@dataclass(frozen=True)
class Scenario:
    name: str
    spec: ScenarioSpec
    problem: str = ""  # why the spec cannot be evaluated
    uid: str = ""
    generation: int = 0

    @property
    def is_discovered(self) -> bool:
        """Whether it was discovered. It then has no object, and a name that none can have."""
        return "/" in self.name


def check_rule(rule: ScaleRule, path: str) -> None:
    if rule.to_hpa_max + (rule.percent is not None) + (rule.replicas is not None) != 1:
        raise invalid(path, "exactly one of toHPAMax, percent and replicas is required")
    if not 0 <= (rule.percent or 0) <= MAX_PERCENT:
        raise invalid(f"{path}.percent", f"must be from 0 to {MAX_PERCENT}")
    if (rule.replicas or 0) < 0:
        raise invalid(f"{path}.replicas", "must not be negative")
    check_each("namespace", rule.namespaces, f"{path}.namespaces")
    check_label_selector(rule.selector, f"{path}.selector")
    if reference := rule.workload_ref:
        kind = check_reference(reference, f"{path}.workloadRef")
        if not has_replicas(kind):
            raise invalid(f"{path}.workloadRef.kind", f"a {reference.kind} has no replicas to scale")


def check_loss(text: str, path: str) -> None:
    key, _, value = text.partition("=")
    check_syntax("label key", key, path)
    check_syntax("label value", value, path)


def read_spec(data: object) -> ScenarioSpec:
    check_size(data, "spec")
    spec = Reader().read({} if data is None else data, ScenarioSpec, "spec")
    at_most(len(spec.scale), MAX_RULES, "rules", "spec.scale")
    for index, rule in enumerate(spec.scale):
        check_rule(rule, f"spec.scale[{index}]")
    if spec.lose is not None:
        check_loss(spec.lose, "spec.lose")
    one_of(spec.lost_nodes, LOST_NODES, "spec.lostNodes")
    if drain := spec.drain:
        if not drain.nodes and drain.node_selector is None:
            raise invalid("spec.drain", "nodes or nodeSelector is required; an empty nodeSelector selects every node")
        check_label_selector(drain.node_selector, "spec.drain.nodeSelector")
        if drain.batch is not None and drain.batch < 1:
            raise invalid("spec.drain.batch", "must be at least 1")
        if drain.surge_nodes < 0:
            raise invalid("spec.drain.surgeNodes", "must not be negative")
        if drain.surge_nodes and drain.batch is None:
            raise invalid(
                "spec.drain.surgeNodes", "needs batch, since only an upgrade replaces the nodes that it drains"
            )
    one_of(spec.severity, SEVERITIES, "spec.severity")
    for index, word in enumerate(spec.count_on or ()):
        one_of(word, COUNT_ON, f"spec.countOn[{index}]")
    return spec


def read_scenario(obj: CustomObject) -> Scenario:
    """Read a CapacityScenario. One whose spec is invalid becomes a scenario that says why."""
    try:
        spec, problem = read_spec(obj.spec), ""
    except InputError as error:
        severity = obj.spec.get("severity") if isinstance(obj.spec, dict) else None
        spec, problem = ScenarioSpec(severity=severity) if severity in SEVERITIES else ScenarioSpec(), str(error)
    return Scenario(obj.metadata.name, spec, problem, obj.metadata.uid, obj.metadata.generation)
