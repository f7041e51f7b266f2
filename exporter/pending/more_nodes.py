"""How many more of which nodes would place some refused pods, once the backlog has taken its share."""

from __future__ import annotations

from itertools import islice

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.node_resources_fit import checked_requests
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.quantity import INT64_MAX
from exporter.pending.remedies import Remedy, least
from exporter.whatif.backlog import NO_ROWS, backlog_of
from exporter.whatif.clones import add_clones, is_passing
from exporter.whatif.rescheduling import Rescheduler, candidate_of
from exporter.whatif.steps import finish

MAX_NODES = 5_000  # of all models together
_MOST_KINDS_AHEAD = 100  # each is placed again in every trial
_MOST_MODELS = 30
_TRIED_ALONE = 3
ZONE = "topology.kubernetes.io/zone"


def _room_by_devices(state: CycleState) -> Ints:
    """Of each node's clone, which has that node's own devices, and all of them free."""
    emptied = WhatIf(state.snapshot)
    emptied.evict(np.flatnonzero(state.snapshot.pods.node != NONE))
    return Fit(state.on(emptied.snapshot), [each for each in PLUGINS if each.name == "DynamicResources"]).room


def meant_for(state: CycleState) -> Mask:
    """The nodes that would be eligible for the pod if they were healthy, and not cordoned."""
    (sets, column), selected, tolerations = state.nodes.taint_sets, selected_nodes(state), state.pod.spec.tolerations
    usable = np.array([all(map(is_passing, untolerated(taints, tolerations))) for taints in sets], np.bool_)[column]
    return usable if selected is None else usable & selected


def room_if_empty(state: CycleState) -> Ints:
    """Going by each node's resources and devices alone."""
    snapshot, nodes, pod = state.snapshot, state.nodes, state.pod
    copies = nodes.allocatable("pods")
    served, spec = served_by_devices(snapshot, pod.requests), state.pod.spec
    for resource, amount in checked_requests(state).items():
        most = np.minimum(copies, nodes.allocatable(resource) // min(amount, INT64_MAX))
        copies = np.where(served[resource].nodes, copies, most) if resource in served else most
    if spec.resource_claims or served:
        copies = np.minimum(copies, _room_by_devices(state))
    return copies


def models_for(snapshot: Snapshot, pod: Candidate) -> list[str]:
    """One node of each kind whose clone could take the pod, the largest first."""
    nodes, state = snapshot.nodes, CycleState(snapshot, pod, Diagnostics(), Budget())
    usable, copies, spec = meant_for(state), room_if_empty(state), state.pod.spec
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {ZONE, *(each.topology_key for each in spec.hard_spread), *(each.topology_key for each in terms)}
    topologies = [nodes.topology(key) for key in keys]
    wide = [each.domain for each in topologies if not each.is_per_node or len(nodes) <= _MOST_MODELS]
    by_kind: dict[tuple[int, ...], int] = {}
    for row in np.flatnonzero(usable & (copies > 0)).tolist():
        by_kind.setdefault((copies.item(row), *(each.item(row) for each in wide)), row)
    ranked = sorted(by_kind.values(), key=lambda row: (-copies[row], nodes.allocatable("cpu")[row], row))
    return [nodes.names[row] for row in ranked[:_MOST_MODELS]]


class _Growth:
    """One what-if with plenty of clones of every model. A trial removes the spare ones, which is far cheaper."""

    def __init__(self, snapshot: Snapshot, models: list[str], each: int, ahead: Ints, rows: Ints) -> None:
        what_if = WhatIf(snapshot)
        names = {model: add_clones(what_if, snapshot, model, each, Diagnostics()) for model in models}
        self._grown, self._ahead, self._rows = what_if.snapshot, ahead, rows
        self._clones = {model: self._grown.nodes.rows(clones) for model, clones in names.items()}
        self._rescheduler = Rescheduler(self._grown, asked_about=np.isin(np.arange(len(self._grown.pods.node)), rows))

    def placed(self, counts: dict[str, int]) -> tuple[int, int]:
        """Of the group, and of the pods ahead of it."""
        spare, what_if = self._grown.nodes.everywhere(False), WhatIf(self._grown)
        for name, rows in self._clones.items():
            spare[rows[counts.get(name, 0) :]] = True
        what_if.remove_nodes(spare)
        ahead, own = (
            len(rows) - len(finish(self._rescheduler.place(what_if, rows, Diagnostics())))
            for rows in (self._ahead, self._rows)
        )
        return own, ahead

    def fewest(self, name: str, beside: dict[str, int], to_place: int) -> int:
        counts = range(len(self._clones[name]) + 1)
        return least(counts, lambda count: self.placed(beside | {name: count})[0] >= to_place)


def more_nodes(snapshot: Snapshot, rows: list[int]) -> Remedy | None:
    pod, group, backlog = candidate_of(snapshot, rows[0]), np.array(rows, np.int64), backlog_of(snapshot)
    if not (models := models_for(snapshot, pod)):
        return None
    others = np.setdiff1d(backlog.ahead_of(pod.spec.priority or 0), group)
    ahead = others if len(backlog.rescheduler.batches(others)) <= _MOST_KINDS_AHEAD else NO_ROWS
    most = min(len(rows) + len(ahead), MAX_NODES // len(models))
    growth = _Growth(snapshot, models, most, ahead, group)

    enough_alone = islice((name for name in models if growth.placed({name: most})[0] == len(rows)), _TRIED_ALONE)
    options = [{name: growth.fewest(name, {}, len(rows))} for name in enough_alone]
    if not options:  # as under a spread over zones, which needs nodes in each
        mix = dict.fromkeys(models, most)
        reachable, _ = growth.placed(mix)
        for name in reversed(models):
            mix[name] = growth.fewest(name, mix, reachable)
        options.append(mix)
    clones = {name: count for name, count in min(options, key=lambda each: sum(each.values())).items() if count}
    if not clones:
        return None
    own, served_first = growth.placed(clones)
    parts = [f"{count} more node{'s' * (count > 1)} like {name}" for name, count in clones.items()]
    text = f"the cluster gets {' and '.join(parts)}"
    if served_first:
        text += f", of which {served_first} other Pending pod(s) take their share first"
    elif len(ahead) < len(others):
        text += f", besides what {len(others)} other Pending pods need"
    return Remedy("MoreNodes", text, own, {"nodes": clones})
