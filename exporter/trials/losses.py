"""The loss of each domain of one key, judged once for all the probes that must survive it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics, first_diagnostics
from exporter.cluster.columns import NONE, Ids, Ints, Memo
from exporter.cluster.pods import REPLACEABLE, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model.kinds import CLUSTER_QUOTAS, QUOTAS
from exporter.pending.diagnosis import unexplained_replicas
from exporter.pools.pools import Pools
from exporter.pools.scale_up import ScaleUp
from exporter.trials.demands import Demands, Disruptions
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.playing import Player
from exporter.trials.replacements import reserve_for_losses
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.backlog import Backlog
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import Steps
from exporter.whatif.ties import NO_CONTROLLER

_KEPT_SNAPSHOTS = 3  # the usual number of zones; each takes 1 to 3 MiB at 5,000 nodes


class Loss(NamedTuple):
    """The cluster once it has lost a domain and has settled again."""

    after: Snapshot
    scale_up: ScaleUp | None
    unplaced: int  # pods that found no node
    tied: int  # pods that go down with the domain by design


class _Moves(NamedTuple):
    """The moves by which a loss's snapshot can be made again, in a hundredth of the memory."""

    rows: Ints
    nodes: Ids


def demands_of_losses(snapshot: Snapshot) -> Steps[Demands]:
    """Return the demands of a question that moves pods and creates no others than their replacements."""
    diagnostics = first_diagnostics(snapshot, None)
    diagnostics.require_kind(QUOTAS)  # a quota may refuse the replacements
    diagnostics.require_kind(CLUSTER_QUOTAS)
    demands = Demands(snapshot, diagnostics, unexplained=unexplained_replicas(snapshot))
    yield from reserve_for_losses(demands)
    return demands


class DomainLosses:
    """The losses of one key's domains, as `plan --lose` plays them. Only a lack of room fails them.

    Whoever waits for it takes the next step of the shared work.
    """

    def __init__(self, snapshot: Snapshot, key: str, count_on: tuple[str, ...], pools: Pools) -> None:
        self.snapshot, self.key, self.topology = snapshot, key, snapshot.nodes.topology(key)
        self._count_on, self._pools = count_on, pools
        self._outcome: Outcome | None = None
        self._work: dict[str | None, Steps[None]] = {}  # the judgement, and then single domains
        self._losses: dict[str, tuple[Snapshot | _Moves, ScaleUp | None, int]] = {}
        self._snapshots = Memo(_KEPT_SNAPSHOTS)

    @property
    def diagnostics(self) -> Diagnostics:
        return self._player.start.diagnostics

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self._player.start.snapshot)

    @cached_property
    def displaced_pods(self) -> Ints:
        """Per domain, how many of its pods a controller would replace."""
        is_replaced = self.snapshot.pods.table.flags & (REPLACEABLE | TERMINATING) == REPLACEABLE
        return self.topology.count(self.snapshot.pods.node[is_replaced])[:NONE]

    @cached_property
    def _tied_pods(self) -> Ints:
        rows = [row for row, cause in self._player.tied.items() if cause != NO_CONTROLLER]
        return self.topology.count(self.snapshot.pods.node[[row for row in rows if row < len(self.snapshot.pods.node)]])

    def _share(self, name: str | None, work: Callable[[], Steps[None]]) -> Steps[None]:
        """Take a step of the oldest work, so that only one what-if is half done however many callers wait."""
        if name not in self._work:
            self._work[name] = work()
        oldest, steps = next(iter(self._work.items()))
        try:
            next(steps)
        except StopIteration:
            del self._work[oldest]
        except Exception:
            del self._work[oldest]
            raise
        yield

    def outcome(self) -> Steps[Outcome]:
        while self._outcome is None:
            yield from self._share(None, self._judge)
        return self._outcome

    def after_losing(self, domain: str) -> Steps[Loss]:
        """Return the cluster in the first order of placement, or in one that leaves more pods without a node."""
        yield from self.outcome()
        while domain not in self._losses:
            yield from self._share(domain, partial(self._lose, domain))
        kept, scale_up, unplaced = self._losses[domain]
        after = (
            kept if isinstance(kept, Snapshot) else self._snapshots.get(domain, partial(self._replayed, domain, kept))
        )
        return Loss(after, scale_up, unplaced, self._tied_pods.item(self.topology.codes[domain]))

    def _judge(self) -> Steps[None]:
        start = TrialStart((yield from demands_of_losses(self.snapshot)), self._count_on, pools=self._pools)
        self._player = Player(start, Disruptions(lose=self.key, of_room_only=True))
        self._base, _ = yield from self._player.before_losses(PodOrder(0))
        self._player.on_loss = self._keep
        try:
            self._outcome = yield from outcome_of(self._player)
        finally:
            self._player.on_loss = lambda _domain, _trial: None  # or the cycle would keep the snapshots alive

    def _lose(self, domain: str) -> Steps[None]:
        self._keep(
            domain,
            (yield from self._player.lose(self._base, self._base.snapshot.nodes.topology(self.key).codes[domain])),
        )

    def _without(self, domain: str) -> WhatIf:
        what_if, topology = WhatIf(self._base.snapshot), self._base.snapshot.nodes.topology(self.key)
        what_if.make_unreachable(topology.domain == topology.codes[domain])
        return what_if

    def _keep(self, domain: str, trial: Trial) -> None:
        unplaced, after = len(trial.unplaced), trial.snapshot
        if domain not in self.topology.codes or (domain in self._losses and unplaced <= self._losses[domain][2]):
            return
        kept: Snapshot | _Moves = after
        if len(self.topology.names) > _KEPT_SNAPSHOTS and not (trial.scale_up and trial.scale_up.added.any()):
            rows = np.flatnonzero(self._without(domain).snapshot.pods.node != after.pods.node)
            kept = _Moves(rows, after.pods.node[rows])
            self._snapshots.clear()
        self._losses[domain] = kept, trial.scale_up, unplaced

    def _replayed(self, domain: str, moves: _Moves) -> Snapshot:
        what_if, is_bound = self._without(domain), moves.nodes != NONE
        if len(victims := moves.rows[what_if.snapshot.pods.node[moves.rows] != NONE]):
            what_if.evict(victims)
        what_if.bind(moves.rows[is_bound].tolist(), moves.nodes[is_bound].astype(np.int64))
        return what_if.snapshot
