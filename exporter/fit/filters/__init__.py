"""One module per filter plugin of kube-scheduler's default profile, listed once, in its order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from exporter.fit.cycle_state import CycleState
from exporter.fit.filters import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_declared_features,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from exporter.fit.rules import SCHEDULER_ERROR, PodUnschedulableError, Reason, Rule
from exporter.model.profile import DEFAULT_PROFILE, FILTERS


@dataclass(frozen=True)
class Plugin:
    name: str
    rules: Callable[[CycleState], Iterable[Rule]]
    reasons: tuple[Reason, ...] = ()  # those whose text is always the same
    decides_eligibility: bool = False
    gives_all_reasons: bool = False  # rather than only that of its first failing rule
    reads_pod_labels: bool = False
    reads_only_nodes: bool = False  # its verdict does not change as pods come and go


PLUGINS = (
    Plugin("NodeAffinity (PreFilter)", node_affinity.named_nodes, reads_only_nodes=True),
    Plugin(
        "NodeUnschedulable",
        node_unschedulable.rules,
        node_unschedulable.REASONS,
        decides_eligibility=True,
        reads_only_nodes=True,
    ),
    Plugin("NodeName", node_name.rules, node_name.REASONS, decides_eligibility=True, reads_only_nodes=True),
    Plugin(
        "TaintToleration",
        taint_toleration.rules,
        taint_toleration.REASONS,
        decides_eligibility=True,
        reads_only_nodes=True,
    ),
    Plugin("NodeAffinity", node_affinity.rules, node_affinity.REASONS, decides_eligibility=True, reads_only_nodes=True),
    Plugin("NodePorts", node_ports.rules, node_ports.REASONS),
    Plugin("NodeResourcesFit", node_resources_fit.rules, gives_all_reasons=True),
    Plugin("VolumeRestrictions", volume_restrictions.rules, volume_restrictions.REASONS),
    Plugin("NodeVolumeLimits", node_volume_limits.rules, node_volume_limits.REASONS),
    Plugin("VolumeBinding", volume_binding.rules, volume_binding.REASONS, gives_all_reasons=True),
    Plugin("VolumeZone", volume_zone.rules, volume_zone.REASONS),
    Plugin("PodTopologySpread", pod_topology_spread.rules, pod_topology_spread.REASONS, reads_pod_labels=True),
    Plugin("InterPodAffinity", inter_pod_affinity.rules, inter_pod_affinity.REASONS, reads_pod_labels=True),
    Plugin("DynamicResources", dynamic_resources.rules, dynamic_resources.REASONS),
    Plugin("NodeDeclaredFeatures", node_declared_features.rules, node_declared_features.REASONS, reads_only_nodes=True),
    Plugin("NodeVolumeLimits (second pass)", node_volume_limits.without_nominees),
)

# Their Filter reads what their PreFilter has worked out, and cannot do without.
_NEED_PRE_FILTER = frozenset(
    {
        *("NodePorts", "NodeResourcesFit", "VolumeRestrictions", "VolumeBinding"),
        *("PodTopologySpread", "InterPodAffinity", "DynamicResources"),
    }
)


def _fail_if_reached(state: CycleState, text: str) -> None:
    if state.passing_so_far().any():
        raise PodUnschedulableError(Reason(SCHEDULER_ERROR, text))


def run_by(state: CycleState, plugins: Iterable[Plugin]) -> Iterator[Plugin]:
    """Yield the plugins that the pod's profile has, in its order.

    The steps before and after all filters keep their places.
    """
    profile = state.profile
    if profile is DEFAULT_PROFILE:
        yield from plugins
        return

    def position(plugin: Plugin) -> int | None:
        name, _, step = plugin.name.partition(" ")
        if name not in FILTERS or step == "(PreFilter)":
            return -1 if name not in FILTERS or name in profile.pre_filters else None
        return profile.filters.index(name) + len(FILTERS) * bool(step) if name in profile.filters else None

    enabled = [(at, known) for known in plugins if (at := position(known)) is not None]
    for _, plugin in sorted(enabled, key=lambda positioned: positioned[0]):
        if plugin.name in _NEED_PRE_FILTER - profile.pre_filters:
            _fail_if_reached(state, f'running "{plugin.name}" filter plugin: its PreFilter is disabled in the profile')
        yield plugin
    if state.pod.spec.resource_claims and "DynamicResources" in profile.pre_filters.difference(profile.filters):
        _fail_if_reached(state, 'running Reserve plugin "DynamicResources": its Filter is disabled in the profile')
