"""Counts a pod's copies on today's nodes and on all that the pools may still add."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.cycle_state import CycleState
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.explainer import Explainer, Filled
from exporter.pools.scalable import (
    Scalable,
)
from exporter.pools.scale_up import ScaleUp
from exporter.whatif.backlog import Backlog
from exporter.whatif.steps import Steps, finish

_PODS_WORTH_SHARING = 50  # for fewer, keeping the what-if costs more memory than making it again costs time


def outlook_for(autoscaler: Autoscaler, snapshot: Snapshot, backlog: Backlog, waiting: Ints) -> Outlook:
    """The `waiting` pods get nodes first. Probes that ask alike share it, and so does the page's thread."""

    def whole() -> Outlook:
        outlook = Outlook(ScaleUp(autoscaler), autoscaler.what_if(snapshot))
        finish(outlook.serve(waiting, backlog))
        return outlook

    return snapshot.pods.memo.get((Outlook, autoscaler, waiting.tobytes()), whole)


def outlook_after_loss(
    autoscaler: Autoscaler, snapshot: Snapshot, backlog: Backlog, waiting: Ints, lost: Mask
) -> Steps[Outlook]:
    """The same without the `lost` templates. That can take long, so whichever probe waits takes its next step."""

    def begun() -> tuple[Outlook, Steps[None]]:
        scale_up = ScaleUp(autoscaler)
        scale_up.barred |= lost
        outlook = Outlook(scale_up, autoscaler.what_if(snapshot))
        return outlook, outlook.serve(waiting, backlog)

    key = Outlook, autoscaler, waiting.tobytes(), lost.tobytes()
    outlook, steps = snapshot.pods.memo.get(key, begun) if len(waiting) > _PODS_WORTH_SHARING else begun()
    for _ in steps:
        yield
    return outlook


class Outlook:
    """A what-if in which the waiting pods have been given nodes, and what the limits leave after that."""

    def __init__(self, scale_up: ScaleUp, what_if: WhatIf) -> None:
        self._scale_up, self._what_if = scale_up, what_if
        self._autoscaler, self._pools = scale_up.autoscaler, scale_up.autoscaler.pools
        self._has_served = False
        self._diagnostics = Diagnostics(what_if.snapshot.unreadable)

    def serve(self, waiting: Ints, backlog: Backlog) -> Steps[None]:
        """Before any count. The backlog is not kept: it holds the snapshot, whose memo holds this object."""
        if len(waiting := waiting[self.snapshot.pods.node[waiting] == NONE]):
            rescheduler = self._autoscaler.rescheduler(backlog)
            place = partial(rescheduler.place, self._what_if, diagnostics=self._diagnostics)
            yield from place(waiting)
            yield from self._scale_up.serve(self._what_if, waiting, rescheduler, place)
            self._has_served = bool((self.snapshot.pods.node[waiting] != NONE).any())
        self._what_if = WhatIf(self._autoscaler.with_samples(self.snapshot))

    @property
    def snapshot(self) -> Snapshot:
        """It says which pods have a node. Its last nodes are the samples."""
        return self._what_if.snapshot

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
        for doubt in (*self._diagnostics.doubts, *(pools.diagnostics.doubts if counts.any() else ())):
            state.diagnostics.mark_inexact(doubt)
        scalable = explainer.explain(sampled, Filled(total, counts, takes, is_due, refusals))
        return replace(scalable, is_estimate=True) if self._has_served or state.diagnostics.doubts else scalable
