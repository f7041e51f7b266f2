"""How many more of which nodes would place some refused pods, once the backlog has taken its share."""

from __future__ import annotations

from functools import cache
from itertools import islice

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import Candidate, CycleState
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.quantity import INT64_MAX
from exporter.pending.remedies import Remedy, least
from exporter.whatif.backlog import backlog_of
from exporter.whatif.clones import add_clones, is_passing
from exporter.whatif.rescheduling import Rescheduler, candidate_of
from exporter.whatif.steps import finish

MAX_NODES = 1_000
_MOST_MODELS = 30
_TRIED_ALONE = 3
_ZONE = "topology.kubernetes.io/zone"


def _models(snapshot: Snapshot, pod: Candidate) -> list[str]:
    """One node of each kind whose clone could take the pod, the largest first."""
    nodes, spec = snapshot.nodes, pod.spec
    selected = selected_nodes(CycleState(snapshot, pod, Diagnostics(), Budget()))
    usable = nodes.everywhere() if selected is None else selected.copy()
    sets, column = nodes.taint_sets
    usable &= np.array([all(map(is_passing, untolerated(taints, spec.tolerations))) for taints in sets], np.bool_)[
        column
    ]
    copies = nodes.allocatable("pods")
    for resource, amount in pod.requests.items():
        copies = np.minimum(copies, nodes.allocatable(resource) // min(amount, INT64_MAX))
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {_ZONE, *(each.topology_key for each in spec.hard_spread), *(each.topology_key for each in terms)}
    topologies = [nodes.topology(key) for key in keys]
    wide = [each.domain for each in topologies if not each.is_per_node or len(nodes) <= _MOST_MODELS]
    by_kind: dict[tuple[int, ...], int] = {}
    for row in np.flatnonzero(usable & (copies > 0)).tolist():
        by_kind.setdefault((copies.item(row), *(each.item(row) for each in wide)), row)
    ranked = sorted(by_kind.values(), key=lambda row: (-copies[row], nodes.allocatable("cpu")[row], row))
    return [nodes.names[row] for row in ranked[:_MOST_MODELS]]


def more_nodes(snapshot: Snapshot, rows: list[int]) -> Remedy | None:
    pod, group = candidate_of(snapshot, rows[0]), np.array(rows, np.int64)
    ahead = np.setdiff1d(backlog_of(snapshot).ahead_of(pod.spec.priority or 0), group)

    @cache
    def placed(*clones: tuple[str, int]) -> int:
        what_if = WhatIf(snapshot)
        for name, count in (each for each in clones if each[1]):
            add_clones(what_if, snapshot, name, count, Diagnostics())
        rescheduler = Rescheduler(what_if.snapshot)
        finish(rescheduler.place(what_if, ahead, Diagnostics()))
        return len(rows) - len(finish(rescheduler.place(what_if, group, Diagnostics())))

    def fewest(name: str, beside: dict[str, int], at_most: int, to_place: int) -> int:
        return least(range(at_most + 1), lambda count: placed(*(beside | {name: count}).items()) >= to_place)

    models, most = _models(snapshot, pod), min(len(rows) + len(ahead), MAX_NODES)
    enough_alone = islice((name for name in models if placed((name, most)) == len(rows)), _TRIED_ALONE)
    options = [{name: fewest(name, {}, most, len(rows))} for name in enough_alone]
    if not options and models:  # as under a spread over zones, which needs nodes in each
        mix = dict.fromkeys(models, min(most, MAX_NODES // len(models)))
        reachable = placed(*mix.items())
        for name in reversed(models):
            mix[name] = fewest(name, mix, mix[name], reachable)
        options.append(mix)
    best = min(options, key=lambda each: sum(each.values()), default={})
    if not (clones := {name: count for name, count in best.items() if count}):
        return None
    parts = [f"{count} more node{'s' * (count > 1)} like {name}" for name, count in clones.items()]
    text = f"the cluster gets {' and '.join(parts)}" + (
        f", after {len(ahead)} other Pending pod(s)" if len(ahead) else ""
    )
    return Remedy("MoreNodes", text, placed(*best.items()), {"nodes": clones})
