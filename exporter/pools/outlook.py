"""Counts a pod's copies on today's nodes and on all that the pools may still add."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask, Memo
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.cycle_state import Candidate, CycleState
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.pool import Pool, PoolSummary, State
from exporter.pools.scalable import (
    BACKOFF,
    BY_URGENCY,
    CLUSTER_LIMIT,
    EXPENDABLE,
    NO_POOL,
    POOL_LIMIT,
    UNKNOWN,
    UNLIMITED,
    Scalable,
    Stop,
)
from exporter.pools.scale_up import ScaleUp
from exporter.whatif.steps import Steps, finish

_OF_THE_MACHINE = frozenset({"InsufficientResource", "NodeAffinity"})  # reasons that another instance type may mend
_OF_THE_POOL = _OF_THE_MACHINE | {"UntoleratedTaint", "NodeUnschedulable"}


def _serving(autoscaler: Autoscaler, snapshot: Snapshot, waiting: Ints, barred: Mask) -> tuple[Outlook, Steps[None]]:
    scale_up = ScaleUp(autoscaler)
    scale_up.barred |= barred
    outlook = Outlook(scale_up, autoscaler.what_if(snapshot))
    return outlook, outlook.serve(waiting[snapshot.pods.node[waiting] == NONE])


def outlook_for(autoscaler: Autoscaler, snapshot: Snapshot, waiting: Ints) -> Outlook:
    """The `waiting` pods get nodes first. Probes that ask alike share it, and so does the page's thread."""

    def whole() -> Outlook:
        outlook, steps = _serving(autoscaler, snapshot, waiting, np.zeros(len(autoscaler.pools.templates), np.bool_))
        finish(steps)
        return outlook

    return snapshot.pods.memo.get((Outlook, autoscaler, waiting.tobytes()), whole)


def outlook_after_loss(autoscaler: Autoscaler, snapshot: Snapshot, waiting: Ints, lost: Mask) -> Steps[Outlook]:
    """The same without the `lost` templates. That can take long, so whichever probe waits takes its next step."""
    key = Outlook, autoscaler, waiting.tobytes(), lost.tobytes()
    outlook, steps = snapshot.pods.memo.get(key, lambda: _serving(autoscaler, snapshot, waiting, lost))
    for _ in steps:
        yield
    return outlook


def _label_keys_read(pod: Candidate) -> Iterator[str]:
    affinity = pod.spec.affinity
    required = affinity.node_affinity.required
    yield from pod.spec.node_selector
    yield from (
        one.key for each in (required.node_selector_terms if required else ()) for one in each.match_expressions
    )
    yield from (each.topology_key for each in affinity.pod_anti_affinity.required)


class Outlook:
    """A what-if in which the waiting pods have been given nodes, and what the limits leave after that."""

    def __init__(self, scale_up: ScaleUp, what_if: WhatIf) -> None:
        self._scale_up, self._what_if = scale_up, what_if
        self._autoscaler, self._pools = scale_up.autoscaler, scale_up.autoscaler.pools
        self._has_served = False
        self._diagnostics = Diagnostics(what_if.snapshot.unreadable)
        self._memo = Memo(1_024)

    def serve(self, waiting: Ints) -> Steps[None]:
        """Before any count."""
        if len(waiting):
            place = partial(self._autoscaler.rescheduler.place, self._what_if, diagnostics=self._diagnostics)
            yield from place(waiting)
            yield from self._scale_up.serve(self._what_if, waiting, place)
            self._has_served = bool((self.snapshot.pods.node[waiting] != NONE).any())

    @property
    def snapshot(self) -> Snapshot:
        return self._what_if.snapshot

    @cached_property
    def _sampled(self) -> Snapshot:
        return self._autoscaler.with_samples(self.snapshot)

    @cached_property
    def _allocator(self) -> Allocator:
        """What is on order and was not needed for the waiting pods is no room for copies."""
        pools = self._pools
        return Allocator(pools, pools.left - np.maximum(pools.costs @ self._scale_up.added - pools.on_order, 0))

    def count(self, state: CycleState) -> Scalable:
        """Before quota. `state` has the pod, and gets the doubts."""
        pools, pod = self._pools, state.pod
        sampled = SampledFit(state.on(self._sampled), len(pools.templates))
        takes = (sampled.room > 0) & ~self._scale_up.barred
        is_due = pools.cutoffs <= (pod.spec.priority or 0)
        counts = self._allocator.lowest(sampled.room * (takes & is_due & pools.is_growing))
        total, refusals = sampled.filled(counts)
        for doubt in (*self._diagnostics.doubts, *(pools.diagnostics.doubts if counts.any() else ())):
            state.diagnostics.mark_inexact(doubt)

        wanted = takes.copy()  # one more node would hold one more copy
        wanted[list(refusals)] = False
        key = counts.tobytes(), takes.tobytes(), wanted.tobytes(), is_due.tobytes()
        found = self._memo.get(key, lambda: self._verdict(counts, takes, wanted, is_due))
        if unseen := [] if sampled.fit.failure else self._unseen(sampled, takes):
            stops = [Stop(BACKOFF if each.state is State.BLOCKED else UNKNOWN, each.name) for each in unseen]
            summaries = (*map(self._as_unseen, unseen), *found.pools)
            found = replace(found, stops=_ranked([*stops, *found.stops]), pools=summaries)
        own = (refusals[each].label for each in np.flatnonzero(takes & ~wanted).tolist())
        return Scalable(
            total,
            found.stops or (Stop(next(own, None) or self._why_none_takes(sampled)),),
            found.is_estimate or self._is_uncertain(sampled, counts),
            found.pools,
        )

    def _verdict(self, counts: Ints, takes: Mask, wanted: Mask, is_due: Mask) -> Scalable:
        """All that depends on the pod only through these."""
        pools, exhausted = self._pools, self._allocator.exhausted(counts)
        stops = []
        for template in sorted(np.flatnonzero(wanted).tolist(), key=lambda each: -counts[each]):
            pool = pools.pool_of[template]
            limits = [pools.limits[each] for each in np.flatnonzero(exhausted[:, template]).tolist()]
            if not is_due[template]:
                stops.append(Stop(EXPENDABLE))
            elif real := [each for each in limits if each is not pools.ceiling[pool]]:
                stops += [Stop(POOL_LIMIT if each.pool else CLUSTER_LIMIT, each.pool, each.name) for each in real]
            else:
                reason = {State.UNKNOWN: UNKNOWN, State.BLOCKED: BACKOFF, State.GROWING: UNLIMITED}[pool.state]
                stops.append(Stop(reason, pool.name))
        growing = [pools.pool_of[each] for each in np.flatnonzero(counts).tolist()]
        is_contested = (exhausted & (takes & is_due & pools.is_growing)).sum(axis=1).max(initial=0) > 1
        is_estimate = bool(self._has_served or (is_contested and growing)) or any(
            each.is_estimate or each.templates[1:] or not each.templates[0].is_observed for each in growing
        )
        concerned = dict.fromkeys(pools.pool_of[each] for each in np.flatnonzero(takes).tolist())
        return Scalable(0, _ranked(stops), is_estimate, tuple(map(pools.summaries.__getitem__, concerned)))

    @cached_property
    def _open_pools(self) -> list[tuple[Pool, list[int]]]:
        """Those that may add other nodes than their templates, each with the numbers of those."""
        pools = self._pools
        return [
            (pool, [number for number, each in enumerate(pools.pool_of) if each is pool])
            for pool in pools.all
            if (pool.might_take or (pool.state is not State.GROWING and not pool.templates)) and not pool.is_at_limit
        ]

    def _unseen(self, sampled: SampledFit, takes: Mask) -> list[Pool]:
        """The pools that have no known node for the pod, and might have one."""
        pod, barred = sampled.fit.state.pod, self._scale_up.barred

        def might_help(pool: Pool, templates: list[int]) -> bool:
            if takes[templates].any() or not pool.is_due_to(pod):
                return False
            if pool.might_take and not pool.might_take(pod):
                return False
            usable = (each for each in templates if not barred[each])
            return not templates or any(_OF_THE_MACHINE.issuperset(sampled.obstacles[each]) for each in usable)

        return [pool for pool, templates in self._open_pools if might_help(pool, templates)]

    def _as_unseen(self, pool: Pool) -> PoolSummary:
        summary = self._pools.summaries[pool]
        if pool.state is not State.GROWING:
            return summary
        problem = "none of its nodes would take the pod, though it may launch others; what they are is not known"
        return summary._replace(state=State.UNKNOWN, nodes_left=None, message=problem)

    def _why_none_takes(self, sampled: SampledFit) -> str:
        if failure := sampled.fit.failure:
            return failure.label
        suitable = (each for each in sampled.obstacles if each and _OF_THE_POOL.isdisjoint(each))
        return next((each[0] for each in suitable), NO_POOL)

    def _is_uncertain(self, sampled: SampledFit, counts: Ints) -> bool:
        """Whether the pod's rules make the count depend on more than each node by itself."""
        state = sampled.fit.state
        if state.diagnostics.doubts or sampled.spans_nodes:
            return True
        if not self._has_varying_keys or not (keys := set(_label_keys_read(state.pod))):
            return False
        return any(keys & self._pools.templates[each].varying_keys for each in np.flatnonzero(counts).tolist())

    @cached_property
    def _has_varying_keys(self) -> bool:
        return any(each.varying_keys for each in self._pools.templates)


def _ranked(stops: list[Stop]) -> tuple[Stop, ...]:
    return tuple(sorted(dict.fromkeys(stops), key=lambda each: BY_URGENCY.index(each.reason)))
