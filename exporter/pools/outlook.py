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
from exporter.whatif.steps import Steps, finish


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


class Outlook:
    """A what-if in which the waiting pods have been given nodes, and what the limits leave after that."""

    def __init__(self, scale_up: ScaleUp, what_if: WhatIf) -> None:
        self._scale_up, self._what_if = scale_up, what_if
        self._autoscaler, self._pools = scale_up.autoscaler, scale_up.autoscaler.pools
        self._has_served = False
        self._diagnostics = Diagnostics(what_if.snapshot.unreadable)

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

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._pools, self._allocator, self._scale_up.barred)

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
        scalable = self._explainer.explain(sampled, Filled(total, counts, takes, is_due, refusals))
        return replace(scalable, is_estimate=True) if self._has_served or state.diagnostics.doubts else scalable
