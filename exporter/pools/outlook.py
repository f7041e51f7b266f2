"""Counts a pod's copies on today's nodes and on all that the pools may still add."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.explainer import Explainer, Filled
from exporter.pools.scalable import Scalable
from exporter.pools.scale_up import ScaleUp
from exporter.whatif.backlog import Backlog
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.steps import finish


def outlook_for(autoscaler: Autoscaler, snapshot: Snapshot, backlog: Backlog, waiting: Ints) -> Outlook:
    """Return the outlook once the `waiting` pods have nodes. Probes that ask alike share it."""

    def after_serving() -> Outlook:
        scale_up, grown = ScaleUp(autoscaler), autoscaler.what_if(snapshot).snapshot
        if not len(rows := waiting[snapshot.pods.node[waiting] == NONE]):
            return Outlook(scale_up, grown)
        placer = PodPlacer(autoscaler.pod_infos(backlog), grown, PodOrder(0))
        finish(placer.place_queue(rows))
        finish(scale_up.serve(placer, rows, placer.place_queue))
        return Outlook(scale_up, placer.what_if.snapshot, has_served=len(placer.unbound(rows)) < len(rows))

    return snapshot.pods.memo.get((Outlook, autoscaler, waiting.tobytes()), after_serving)


class Outlook:
    """A what-if in which the waiting pods have been given nodes, and what the limits leave after that."""

    def __init__(self, scale_up: ScaleUp, snapshot: Snapshot, *, has_served: bool = False) -> None:
        self._scale_up, self._has_served = scale_up, has_served
        self._autoscaler, self._pools = scale_up.autoscaler, scale_up.autoscaler.pools
        self.snapshot = self._autoscaler.with_samples(snapshot)  # its last nodes are the samples

    @cached_property
    def _helpers(self) -> tuple[Allocator, Explainer]:
        """The allocator and the explainer for these limits. Most losses leave the limits alike.

        What is on order, and no waiting pod needed, is no room for copies.
        """
        pools, barred = self._pools, self._scale_up.barred
        left = pools.left - np.maximum(pools.costs @ self._scale_up.added - pools.on_order, 0)
        allocator = self._autoscaler.memo.get(left.tobytes(), lambda: Allocator(pools, left))
        key = left.tobytes(), barred.tobytes()
        return allocator, self._autoscaler.memo.get(key, lambda: Explainer(pools, allocator, barred.copy()))

    def count(self, state: CycleState) -> Scalable:
        """Count the copies once the pools have grown, before quota. `state` has the pod, and gets the doubts."""
        pools, pod, (allocator, explainer) = self._pools, state.pod, self._helpers
        sampled = SampledFit(state.on(self.snapshot), len(pools.templates))
        takes = (sampled.room > 0) & ~self._scale_up.barred
        is_due = pools.cutoffs <= (pod.spec.priority or 0)
        counts = allocator.lowest(sampled.room * (takes & is_due & pools.is_growing))
        total, refusals = sampled.filled(counts)
        if counts.any():
            state.diagnostics.absorb(pools.diagnostics)
        scalable = explainer.explain(sampled, Filled(total, counts, takes, is_due, refusals))
        return replace(scalable, is_estimate=True) if self._has_served or state.diagnostics.doubts else scalable

    def count_at_least(self, state: CycleState, today: int) -> tuple[Scalable, Snapshot]:
        """Return the count and its snapshot. A new node can lower a spread's minimum, but it need not be added."""
        scalable = self.count(state)
        if scalable.instances < today:
            return replace(scalable, instances=today), state.snapshot
        return scalable, self.snapshot
