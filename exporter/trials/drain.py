"""A drain, as `kubectl drain` does it: cordon the nodes, then ask for each pod's eviction until it is granted."""

from collections import Counter

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.cluster.pods import DAEMON, REPLACEABLE, STATIC, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import pods_on
from exporter.model.kinds import BUDGETS
from exporter.model.words import first_few
from exporter.trials.demands import Drain
from exporter.trials.disruption import BudgetStatuses
from exporter.trials.failure import Blocking, Failure, failure_of, worse
from exporter.trials.growth import run_controllers
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.steps import Progress, Steps
from exporter.whatif.ties import Ties

_NAMED_NODES = 3


def evicted_from(snapshot: Snapshot, nodes: Mask) -> Ints:
    """Return the pods that a drain of these nodes evicts. It leaves DaemonSet and static pods alone."""
    rows = np.flatnonzero(pods_on(snapshot, nodes))
    evicted: Ints = rows[snapshot.pods.table.flags[rows] & (DAEMON | STATIC | TERMINATING) == 0]
    return evicted


def evict_pods(trial: Trial, rows: Ints) -> Steps[Failure | None]:
    """Evict pods as their budgets allow. Pods that a budget holds for good go last, to show any further failure."""
    diagnostics = trial.start.diagnostics
    diagnostics.require_kind(BUDGETS)
    left, failure = trial.shuffled(rows), None
    hosts = trial.snapshot.pods.node[left]
    while len(left):
        statuses = BudgetStatuses(trial.start.budgets, trial.exists, trial.is_ready, trial.snapshot)
        refused = statuses.refusals(left)
        for operator in statuses.counted_on.values():
            diagnostics.note(f"{operator.name} is expected to {operator.does}")
            if operator.doubt:
                diagnostics.mark_inexact(operator.doubt)
        if len(refused) == len(left):
            blocked = Counter(
                Blocking(
                    budget.stored.metadata.namespace, budget.stored.metadata.name, statuses.why_blocking(budget, row)
                )
                for row, budgets in refused.items()
                for budget in budgets
            )
            failure, refused = Failure(trial.fork(), NO_ROWS, blocked=blocked), {}
        stays = np.array([row in refused for row in left.tolist()], np.bool_)
        if not failure:
            # A replacement can be scheduled while other pods are still on the node, where affinity sees them.
            granted = np.flatnonzero(~stays)
            stays[granted[trial.at_a_time(len(granted)) :]] = True
        trial.evict(left[~stays])
        yield from run_controllers(trial)
        stays &= trial.snapshot.pods.node[left] == hosts  # preemption may have taken some
        left, hosts = left[stays], hosts[stays]
    return failure


class Drainer:
    def __init__(self, start: TrialStart, progress: Progress) -> None:
        start.infos.keep_more_candidates()
        self._ties, self._progress = Ties(start.snapshot, None, start.demands.replacements), progress
        self.tied: dict[int, str] = {}  # the pods that wait for their own node to come back

    def drain(self, trial: Trial, drain: Drain) -> Steps[Failure | None]:
        if drain.batch is None:
            if trial.scale_up and drain.selector:  # a pool that is being retired
                trial.scale_up.barred |= trial.scale_up.autoscaler.pools.selected_by(drain.selector)
            blocked = yield from evict_pods(trial, self._cordon(trial, drain.nodes))
            trial.remove_nodes(trial.snapshot.nodes.named(drain.nodes))
            yield from run_controllers(trial)
            return worse(failure_of(trial), blocked)
        failure, names = None, drain.nodes
        if trial.order.number:
            names = [names[index] for index in trial.order.shuffled(np.arange(len(names))).tolist()]
        joined = 0  # the nodes before this index have their surge nodes already
        for first in range(0, len(names), drain.batch):
            self._progress("Draining nodes", first, len(names))
            if joining := names[max(first, joined) : first + drain.surge_nodes]:
                trial.add_surge_nodes(joining)
                joined = first + drain.surge_nodes
                yield from run_controllers(trial)
            batch = names[first : first + drain.batch]
            failure = worse(failure, (yield from self._upgrade(trial, batch, batch[: drain.surge_nodes])))
        trial.cordon(NO_ROWS)
        return worse(failure, failure_of(trial))

    @staticmethod
    def _cordon(trial: Trial, names: list[str]) -> Ints:
        """Cordon the nodes, and return the pods to evict."""
        nodes = trial.snapshot.nodes.named(names)
        trial.cordon(np.flatnonzero(nodes))
        return evicted_from(trial.snapshot, nodes)

    def _upgrade(self, trial: Trial, names: list[str], replaced: list[str]) -> Steps[Failure | None]:
        """Drain some nodes. Those that surge nodes have `replaced` are deleted, and the others come back empty."""
        rows, returning = self._cordon(trial, names), names[len(replaced) :]
        may_wait = evicted_from(trial.snapshot, trial.snapshot.nodes.named(returning)) if replaced else rows
        may_wait = may_wait[trial.start.table.flags[may_wait] & REPLACEABLE != 0]
        tied = self._ties.among(trial.snapshot.pods, may_wait, trial.reaches_of_new_volumes)
        if not trial.order.number:
            self.tied |= tied
        blocked = yield from evict_pods(trial, rows)
        if replaced:
            trial.cordon(NO_ROWS)
            trial.remove_nodes(trial.snapshot.nodes.named(replaced))
            self._cordon(trial, returning)
            yield from run_controllers(trial)
        excused = trial.start.replacements_of(np.array(list(tied), np.int64)).tolist()
        failure = worse(failure_of(trial, first_few(names, _NAMED_NODES), excused), blocked)
        if trial.has_waiting_pods:
            trial.cordon(NO_ROWS)
            yield from run_controllers(trial)
        return failure
