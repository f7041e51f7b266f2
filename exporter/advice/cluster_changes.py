"""The least changes to the nodes that would place some pods: lifting a cordon, a pool's growth, or more nodes."""

import dataclasses
from collections.abc import Collection, Hashable
from itertools import compress
from typing import Any

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.advice.need import Need, Remedy
from exporter.advice.node_lists import Offer
from exporter.advice.nodes_needed import MAX_NODES_NEEDED, Clones, least_near, nodes_needed
from exporter.cluster.columns import NO_ROWS, Mask, cells_of
from exporter.cluster.topology import ZONE
from exporter.cluster.what_if import WhatIf
from exporter.fit.engine import Fit
from exporter.model.config import AUTOSCALER
from exporter.model.words import counted, first_few
from exporter.pending.suitable_nodes import meant_for, room_if_empty
from exporter.pools.outlook import Outlook
from exporter.pools.pools import pools_of
from exporter.pools.scalable import CLUSTER_LIMIT, POOL_LIMIT
from exporter.probes.out_of_service import cordoned_for, unhealthy_for
from exporter.trials.verdict import first_failure
from exporter.whatif.backlog import queued_rows
from exporter.whatif.clones import add_clones
from exporter.whatif.steps import finish

_MOST_MODELS = 30
_NAMED_NODES = 5


def models_for(need: Need, among: Mask | None = None) -> list[str]:
    """Return nodes whose clones would take the pods: the roomiest of each zone, or of whatever else their rules name.

    Nodes that are in service are preferred, so that nobody is told to add nodes like a broken one.
    """
    state, spec, nodes = need.state(), need.pod.spec, need.snapshot.nodes
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {ZONE, *(term.topology_key for term in terms), *(spread.topology_key for spread in spec.hard_spread)}
    topologies = list(map(nodes.topology, sorted(keys)))
    wide = [topology.domain for topology in topologies if not topology.is_per_node or topology is nodes.topology(ZONE)]
    copies = room_if_empty(state) * meant_for(state) * (True if among is None else among)
    is_out, cell = cordoned_for(state) | unhealthy_for(state), cells_of(wide)[1]
    ranked = np.lexsort((nodes.allocatable("cpu"), -copies, is_out))
    ranked = ranked[copies[ranked] > 0]
    firsts = np.sort(np.unique(cell[ranked], return_index=True)[1])
    return [nodes.names[row] for row in ranked[firsts[:_MOST_MODELS]].tolist()]


def _able_models(need: Need, among: Mask | None) -> list[str]:
    """Leave out the models whose clone no pod could use, as in a zone that their volumes do not reach."""
    models, what_if = models_for(need, among), WhatIf(need.snapshot)
    add_clones(what_if, need.snapshot, dict.fromkeys(models, 1), Diagnostics())
    rooms = (
        Fit(need.state(pod, what_if.snapshot)).room[len(need.snapshot.nodes) :] for pod in need.pods[:_MOST_MODELS]
    )
    return list(compress(models, np.any([room > 0 for room in rooms], axis=0)))


def _nodes_in_words(clones: Clones, adjective: str = "") -> str:
    return " and ".join(f"{counted(count, f'{adjective}node')} like {model}" for model, count in clones.items())


def more_nodes(need: Need, among: Mask | None = None) -> Remedy | None:
    """Return the fewest clones that place the pods, once the other Pending pods have taken their share."""
    if not (models := _able_models(need, among)):
        return None
    # The Pending pods of one cluster are served by much the same nodes, whichever of them is asked about.
    answers: dict[Hashable, Clones] = need.cluster.memo.get(more_nodes, dict)
    alike = (*models, *(spread.topology_key for spread in need.pod.spec.hard_spread))
    others = len(queued_rows(need.snapshot)) + (len(need.snapshot.pods.node) if need.disruptions.lose else 0)
    most = min(need.size + others, MAX_NODES_NEEDED // len(models))
    # Nodes of one model are the simplest advice, but a spread or a loss needs some in each domain.
    in_each_domain = need.pod.spec.hard_spread or need.disruptions.lose
    offers = [Offer(model, group=0 if in_each_domain else number) for number, model in enumerate(models)]
    clones, lacking, *_ = nodes_needed(
        need.player, offers, most, in_any_order=bool(need.disruptions.lose), earlier=answers.get(alike)
    )
    if not any(clones.values()) or lacking >= need.size or (lacking and need.disruptions.lose):
        return None
    answers[alike] = clones
    condition = f"the cluster gets {_nodes_in_words(clones, 'more ')}"
    if len(queued_rows(need.snapshot)) > len(need.waiting):
        condition += ", including the room that other Pending pods take first"
    return Remedy(
        "MoreNodes", condition, f"Add {_nodes_in_words(clones)}", max(0, need.size - lacking), {"nodes": clones}
    )


def _uncordoned(need: Need, names: Collection[str]) -> Need:
    what_if = WhatIf(need.snapshot)
    what_if.uncordon(set(names))
    return dataclasses.replace(need, snapshot=what_if.snapshot)


def uncordon(need: Need) -> Remedy | None:
    """Return the fewest cordons to lift, the roomiest nodes first, and the nodes to add if all of them are too few."""
    nodes = need.snapshot.nodes
    if not (cordoned := cordoned_for(need.state())).any():
        return None
    all_open = _uncordoned(need, nodes.by_name.values[cordoned])
    room = np.max([Fit(all_open.state(pod)).room for pod in need.pods[:_MOST_MODELS]], axis=0) * cordoned
    names = [nodes.names[row] for row in (-room).argsort(kind="stable")[: np.count_nonzero(room)].tolist()]
    if not names or (places := all_open.placed()) <= (need.placed() if need.copies else 0):
        return None
    guess = int(np.sort(room)[::-1].cumsum().searchsorted(need.size)) + 1
    names = sorted(
        names[: least_near(guess, 1, len(names), lambda count: _uncordoned(need, names[:count]).placed() >= places)]
    )
    listed, details = first_few(names, _NAMED_NODES), dict[str, Any](uncordon=names)
    condition, action = (
        f"{'nodes' if names[1:] else 'node'} {listed} {'are' if names[1:] else 'is'} uncordoned",
        f"Uncordon {listed}",
    )
    if places < need.size and (more := more_room(_uncordoned(need, names))) and more.places > places:
        condition, action = (
            f"{condition} and {more.condition}",
            f"{action}, and {more.action[0].lower()}{more.action[1:]}",
        )
        places, details = more.places, details | more.details
    return Remedy("Uncordon", condition, action, places, details)


def more_room(need: Need) -> Remedy | None:
    """Return how the pods get more nodes: from the autoscaler, by raising its limit, or by adding them by hand."""
    if not (pools := pools_of(need.cluster)).are_visible:
        return more_nodes(need)
    growing = dataclasses.replace(need, count_on=(*need.count_on, AUTOSCALER))
    if (failure := finish(first_failure(player := growing.player(), in_any_order=bool(need.disruptions.lose)))) is None:
        if not (added := player.added_nodes):
            ready = f"{counted(len(pools.started), 'node')} that the autoscaler has added to become ready"
            condition = "the nodes that the autoscaler has added become ready"
            return (
                Remedy(AUTOSCALER, condition, f"Wait for {ready}", need.size, {"pools": {}}) if pools.started else None
            )
        grown = " and ".join(f"about {counted(count, 'node')} to pool {pool}" for pool, count in added.items())
        return Remedy(
            AUTOSCALER, f"the autoscaler adds {grown}", f"Let the autoscaler add {grown}", need.size, {"pools": added}
        )
    assert failure.trial.scale_up
    scalable = Outlook(failure.trial.scale_up, failure.trial.snapshot).count(
        need.state(snapshot=failure.trial.snapshot)
    )
    if scalable.instances or (stop := scalable.stops[0]).reason not in (POOL_LIMIT, CLUSTER_LIMIT):
        return more_nodes(need)
    members = need.snapshot.nodes.everywhere(False)
    members[np.concatenate([NO_ROWS, *(pool.members for pool in pools.all if stop.pool in ("", pool.name))])] = True
    if not (more := more_nodes(need, members)):
        return None
    allowed = f"{_nodes_in_words(more.details['nodes'])} more than today"
    return Remedy(
        stop.reason,
        f"{stop.limit_in_words} is raised to allow {allowed}",
        f"Raise {stop.limit_in_words} to allow {allowed}",
        more.places,
        more.details | {"pool": stop.pool, "limit": stop.limit},
    )
