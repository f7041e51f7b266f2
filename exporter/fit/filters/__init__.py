"""One module per filter plugin of kube-scheduler's default profile, listed once, in its order."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from exporter.fit.cycle_state import CycleState
from exporter.fit.filters import (
    inter_pod_affinity,
    node_affinity,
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
from exporter.fit.rules import Rule


@dataclass(frozen=True)
class Plugin:
    name: str
    rules: Callable[[CycleState], Iterable[Rule]]
    decides_eligibility: bool = False
    gives_all_reasons: bool = False  # rather than only that of its first failing rule
    reads_pod_labels: bool = False


PLUGINS = (
    Plugin("NodeAffinity (PreFilter)", node_affinity.named_nodes),
    Plugin("NodeUnschedulable", node_unschedulable.rules, decides_eligibility=True),
    Plugin("NodeName", node_name.rules, decides_eligibility=True),
    Plugin("TaintToleration", taint_toleration.rules, decides_eligibility=True),
    Plugin("NodeAffinity", node_affinity.rules, decides_eligibility=True),
    Plugin("NodePorts", node_ports.rules),
    Plugin("NodeResourcesFit", node_resources_fit.rules, gives_all_reasons=True),
    Plugin("VolumeRestrictions", volume_restrictions.rules),
    Plugin("NodeVolumeLimits", node_volume_limits.rules),
    Plugin("VolumeBinding", volume_binding.rules, gives_all_reasons=True),
    Plugin("VolumeZone", volume_zone.rules),
    Plugin("PodTopologySpread", pod_topology_spread.rules, reads_pod_labels=True),
    Plugin("InterPodAffinity", inter_pod_affinity.rules, reads_pod_labels=True),
    Plugin("NodeVolumeLimits (second pass)", node_volume_limits.without_nominees),
)
