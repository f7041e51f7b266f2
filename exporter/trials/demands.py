"""What a question asks of the cluster: rows for new pods, who creates them when, and what then happens to the nodes."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pods import OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.quantity import Quantity
from exporter.model.selectors import LabelSelector
from exporter.pending.refusal import Obstacle
from exporter.trials.wholes import Whole
from exporter.whatif.clones import NodeModel
from exporter.workloads.controller import Update
from exporter.workloads.naming import WorkloadKey

MAX_NEW_PODS = 200_000
LOST_NODES = UNREACHABLE_NODES, DELETED_NODES = "Unreachable", "Deleted"
QuotaKey = tuple[str, str, str]  # a quota's namespace and name, and one of its keys
Refused = tuple[Obstacle, str]  # and the message


class TooLargeError(InputError):
    pass


class HookPhase(IntEnum):
    """When a manifest's pods run. Helm waits for a hook's pods to finish."""

    BEFORE = 0
    MAIN = 1
    AFTER = 2


class WaitingJob(NamedTuple):
    """The pods of one workload that wait their turn in a queue. They take no room, and are no shortfall."""

    namespace: str
    workload: str
    pods: int
    queue: str
    reason: str
    message: str


@dataclass
class Demands:
    """The pods of a question. Those that it does not require are there only to take room."""

    snapshot: Snapshot  # with any release applied, and a row for every pod that may be created
    diagnostics: Diagnostics
    workloads: int = 0
    required: list[Ints] = field(default_factory=list)  # the pods that must have a node in the end, unless deleted
    created: dict[HookPhase, list[Ints]] = field(default_factory=lambda: defaultdict(list))  # all at once
    rivals: list[Ints] = field(default_factory=list)  # other pods that a quota refuses now, and that could take it
    deleted: list[Ints] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)  # those that a controller carries out step by step
    released: list[WorkloadKey] = field(default_factory=list)  # the workloads that a release applies
    scaled: list[WorkloadKey] = field(default_factory=list)
    late_namespaces: set[str] = field(default_factory=set)  # their new pods are created after all others
    unsimulated: dict[int, int] = field(default_factory=dict)  # by the row that stands for them: so many further pods
    refusals: dict[int, str] = field(default_factory=dict)  # by row: why admission refuses the pod
    obstacles: dict[int, Obstacle] = field(default_factory=dict)  # by row, of the refusals that come from a queue
    wholes: list[Whole] = field(default_factory=list)  # besides those of PodGroups, which a trial finds itself
    waiting: list[WaitingJob] = field(default_factory=list)
    joins_gangs: bool = False  # its new pods are members of the PodGroups that they name
    unexplained: dict[int, str] = field(default_factory=dict)  # by row: why the scheduler refuses a pod that would fit
    homes: dict[int, str] = field(default_factory=dict)  # by row: the one node that a DaemonSet's pod is for
    pod_names: dict[int, str] = field(default_factory=dict)  # by row, of a release's own Pods
    ordinals: dict[int, int] = field(default_factory=dict)  # by row, of a StatefulSet's new pods
    keys: dict[OwnerKey, WorkloadKey] = field(default_factory=dict)  # the workloads that the pods' controllers are of
    replicas: dict[WorkloadKey, int] = field(default_factory=dict)  # of the workloads that it scales or applies
    unready: list[Ints] = field(default_factory=list)  # new pods that will be no more ready than their siblings are
    replacements: dict[int, int] = field(default_factory=dict)  # by row, where an evicted pod comes back different
    terminating: dict[int, int] = field(default_factory=dict)  # by a pod's row: that of its Terminating copy
    stored: Snapshot | None = None  # the cluster without the release's workloads, if there is one
    keeps_container_names: bool = False  # since probes will learn from the new pods
    ignores_backlog: bool = False  # other Pending pods take no room
    raised_quotas: Mapping[QuotaKey, Quantity] = field(default_factory=dict)
    node_models: Mapping[str, NodeModel] = field(default_factory=dict)  # that can be cloned like the cluster's nodes


@dataclass(frozen=True)
class Drain:
    nodes: list[str]
    batch: int | None = None  # None for nodes that are gone for good
    selector: LabelSelector | None = None  # by which they were chosen
    surge_nodes: int = 0  # that join before the nodes which they replace are drained


@dataclass(frozen=True)
class Disruptions:
    """What happens to the nodes once the workloads have their new pods, in this order."""

    drains: tuple[Drain, ...] = ()
    lose: str | None = None  # a label key, whose domains are lost in turn
    domains: Container[str] | None = None  # only these
    lost_nodes: str = UNREACHABLE_NODES
    # Whether only a lack of room fails a loss. Outages and held-back pods are then only reported.
    of_room_only: bool = False

    def lost_among(self, nodes: NodeTable) -> Mask:
        """Return the nodes that are in one of the domains to lose."""
        topology = nodes.topology(self.lose or "")
        if self.domains is None:
            return topology.labelled
        is_lost: Mask = np.array([*(name in self.domains for name in topology.names), False])[topology.domain]
        return is_lost

    def nodes_among(self, nodes: NodeTable) -> Mask:
        """Return the nodes that are drained or lost."""
        return self.lost_among(nodes) | nodes.named(name for drain in self.drains for name in drain.nodes)


def check_size_of_scenario(new_pods: int) -> None:
    if new_pods > MAX_NEW_PODS:
        raise TooLargeError(f"the scenario creates more than the limit of {MAX_NEW_PODS:,} pods")
