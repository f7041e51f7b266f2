"""Counts a pod's copies on today's nodes and on all that the pools may still add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.explainer import Explainer, Filled
from exporter.pools.scalable import Scalable
from exporter.pools.scale_up import ScaleUp
from exporter.whatif.backlog import Backlog
from exporter.whatif.steps import Steps, finish

_PODS_WORTH_SHARING = 50  # for fewer, keeping the what-if costs more memory than making it again costs time


def _after_serving(scale_up: ScaleUp, snapshot: Snapshot, backlog: Backlog, waiting: Ints) -> Steps[Outlook]:
    what_if, diagnostics = scale_up.autoscaler.what_if(snapshot), Diagnostics(snapshot.unreadable)
    if len(waiting := waiting[snapshot.pods.node[waiting] == NONE]):
        rescheduler = scale_up.autoscaler.rescheduler(backlog)
        place = partial(rescheduler.place, what_if, diagnostics=diagnostics)
        yield from place(waiting)
        yield from scale_up.serve(what_if, waiting, rescheduler, place)
    has_served = bool((what_if.snapshot.pods.node[waiting] != NONE).any())
    return Outlook(scale_up, what_if.snapshot, diagnostics.doubts, has_served=has_served)


def outlook_for(autoscaler: Autoscaler, snapshot: Snapshot, backlog: Backlog, waiting: Ints) -> Outlook:
    """The `waiting` pods get nodes first. Probes that ask alike share it, and so does the page's thread."""
    key = Outlook, autoscaler, waiting.tobytes()
    return snapshot.pods.memo.get(key, lambda: finish(_after_serving(ScaleUp(autoscaler), snapshot, backlog, waiting)))


def outlook_after_loss(
    autoscaler: Autoscaler, snapshot: Snapshot, backlog: Backlog, waiting: Ints, lost: Mask
) -> Steps[Outlook]:
    """The same without the `lost` templates. That can take long, so whichever probe waits takes its next step."""

    def work(result: list[Outlook]) -> Steps[None]:
        scale_up = ScaleUp(autoscaler)
        scale_up.barred |= lost
        result.append((yield from _after_serving(scale_up, snapshot, backlog, waiting)))

    def begun() -> tuple[list[Outlook], Steps[None]]:
        result: list[Outlook] = []  # a generator returns its value only to the probe that takes its last step
        return result, work(result)

    key = Outlook, autoscaler, waiting.tobytes(), lost.tobytes()
    result, steps = snapshot.pods.memo.get(key, begun) if len(waiting) > _PODS_WORTH_SHARING else begun()
    for _ in steps:
        yield
    return result[0]


class Outlook:
    """A what-if in which the waiting pods have been given nodes, and what the limits leave after that."""

    def __init__(
        self, scale_up: ScaleUp, snapshot: Snapshot, doubts: Sequence[str] = (), *, has_served: bool = False
    ) -> None:
        self._scale_up, self._doubts, self._has_served = scale_up, doubts, has_served
        self._autoscaler, self._pools = scale_up.autoscaler, scale_up.autoscaler.pools
        self.snapshot = self._autoscaler.with_samples(snapshot)  # its last nodes are the samples

    @cached_property
    def _helpers(self) -> tuple[Allocator, Explainer]:
        """Most losses leave the limits alike. What is on order, and no waiting pod needed, is no room for copies."""
        pools, barred = self._pools, self._scale_up.barred
        left = pools.left - np.maximum(pools.costs @ self._scale_up.added - pools.on_order, 0)
        allocator = self._autoscaler.memo.get(left.tobytes(), lambda: Allocator(pools, left))
        key = left.tobytes(), barred.tobytes()
        return allocator, self._autoscaler.memo.get(key, lambda: Explainer(pools, allocator, barred.copy()))

    def count(self, state: CycleState) -> Scalable:
        """Before quota. `state` has the pod, and gets the doubts."""
        pools, pod, (allocator, explainer) = self._pools, state.pod, self._helpers
        sampled = SampledFit(state.on(self.snapshot), len(pools.templates))
        takes = (sampled.room > 0) & ~self._scale_up.barred
        is_due = pools.cutoffs <= (pod.spec.priority or 0)
        counts = allocator.lowest(sampled.room * (takes & is_due & pools.is_growing))
        total, refusals = sampled.filled(counts)
        for doubt in (*self._doubts, *(pools.diagnostics.doubts if counts.any() else ())):
            state.diagnostics.mark_inexact(doubt)
        scalable = explainer.explain(sampled, Filled(total, counts, takes, is_due, refusals))
        return replace(scalable, is_estimate=True) if self._has_served or state.diagnostics.doubts else scalable
