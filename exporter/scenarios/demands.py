"""What a scenario asks of the workloads: rows for their new pods, and who creates them when."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.scenarios.controllers import (
    Controller,
)
from exporter.scenarios.release import HookPhase
from exporter.scenarios.selection import WorkloadKey

MAX_NEW_PODS = 200_000


class TooLargeError(InputError):
    pass


@dataclass
class Demands:
    snapshot: Snapshot  # with the release applied, and a row for every pod that may be created
    diagnostics: Diagnostics
    workloads: int = 0
    required: list[Ints] = field(default_factory=list)  # the pods that must have a node in the end, unless deleted
    created: dict[HookPhase, list[Ints]] = field(default_factory=lambda: defaultdict(list))  # all at once
    late_namespaces: set[str] = field(default_factory=set)  # their new pods are created after all others
    unsimulated: dict[int, int] = field(default_factory=dict)  # by the row that stands for them: so many further pods
    scaled: list[WorkloadKey] = field(default_factory=list)
    deleted: list[Ints] = field(default_factory=list)
    controllers: list[Controller] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)  # by row: why admission refuses the pod
    homes: dict[int, str] = field(default_factory=dict)  # by row: the one node that a DaemonSet's pod is for
    pod_names: dict[int, str] = field(default_factory=dict)  # by row, of a release's own Pods
    labels: dict[tuple[str, str], str] = field(default_factory=dict)  # by namespace and owner: KIND/NAME


def check_size_of_scenario(new_pods: int) -> None:
    if new_pods > MAX_NEW_PODS:
        raise TooLargeError(f"the scenario creates more than the limit of {MAX_NEW_PODS:,} pods")
