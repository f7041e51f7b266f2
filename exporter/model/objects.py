"""Views of nodes, namespaces and the objects that admission reads."""

from __future__ import annotations

from exporter.model.meta import Labels, Object, View
from exporter.model.pod import Taint, Toleration
from exporter.model.quantity import Resources


class NodeSpec(View, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(View, frozen=True):
    allocatable: Resources = {}
    capacity: Resources = {}


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Namespace(Object, frozen=True):
    pass


class LimitRangeItem(View, frozen=True):
    type: str = ""
    min: Resources = {}
    max: Resources = {}
    default: Resources = {}
    default_request: Resources = {}
    max_limit_request_ratio: Resources = {}


class LimitRangeSpec(View, frozen=True):
    limits: tuple[LimitRangeItem, ...] | None = None  # the API server sends null for none


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class Scope(View, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(View, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(View, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(View, frozen=True):
    hard: Resources = {}
    used: Resources = {}


class ResourceQuota(Object, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(View, frozen=True):
    pod_fixed: Resources = {}


class RuntimeScheduling(View, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()
