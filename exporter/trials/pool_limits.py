"""For a scenario that counts on the autoscaler: what the pools added, and why they add no more."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from exporter.pending.refusal import QUOTA, SPREAD_OVER_LOST_DOMAIN, UNEXPLAINED
from exporter.pools.outlook import Outlook
from exporter.pools.scalable import notes_on
from exporter.pools.scale_up import ScaleUp
from exporter.trials.demands import Refused
from exporter.trials.failure import Failure
from exporter.trials.wholes import TOO_FEW_FOR_GANG
from exporter.whatif.steps import Steps

_MOST_KINDS = 200  # of unplaced pods, for which the pools are asked
_UNHELPED = "The autoscaler has added no node for the workload's Pending pods within --max-node-provision-time."


@dataclass
class PoolReport:
    causes: dict[int, Refused] = field(default_factory=dict)  # by row, with what stops the pools
    notes: dict[str, None] = field(default_factory=dict)
    open_ended: set[tuple[str, str]] = field(default_factory=set)  # workloads for which an unknown pool may have room
    may_have_room: bool = False  # an unknown pool may, for every pod that waits for a node


def added_by_pool(scale_up: ScaleUp | None) -> dict[str, int]:
    """Return the nodes that were added to each pool, the largest first."""
    added: Counter[str] = Counter()
    for pool, count in zip(scale_up.autoscaler.pools.pool_of, scale_up.added.tolist(), strict=True) if scale_up else ():
        added[pool.name] += count
    return dict((+added).most_common())


def report_on_pools(failure: Failure, causes: dict[int, Refused]) -> Steps[PoolReport]:
    trial, start = failure.trial, failure.trial.start
    if trial.scale_up is None:
        return PoolReport()
    # Pods that a hung rollout never creates follow those that it did. Quota and admission are beyond any pool.
    refused = {*trial.unadmitted.tolist(), *start.demands.refusals}
    wanted = (
        row for row in causes if trial.exists[row] or (row in trial.stands_for and causes[row][0].reason != QUOTA)
    )
    refused.update(trial.held_back.tolist(), failure.unplaced[trial.is_bound(failure.unplaced)].tolist())
    beyond_pools = (UNEXPLAINED, SPREAD_OVER_LOST_DOMAIN, TOO_FEW_FOR_GANG)
    waiting = [row for row in wanted if row not in refused and causes[row][0].reason not in beyond_pools]
    groups = {row: (*start.workload_of(row), cause) for row, cause in causes.items()}
    outlook, unhelped = Outlook(trial.scale_up, trial.snapshot), set(start.unhelped.tolist())
    report, explained, open_ended = PoolReport(), dict[Hashable, Refused](), set[Hashable]()
    for group, row in list({groups[row]: row for row in waiting}.items())[:_MOST_KINDS]:
        yield
        scalable, (obstacle, message) = outlook.count(start.infos.state(row, trial.snapshot)), causes[row]
        report.notes |= dict.fromkeys(notes_on(scalable))
        if row in unhelped and (scalable.instances or scalable.is_open_ended):
            explained[group] = obstacle, f"{message} {_UNHELPED}"
            continue
        explained[group] = obstacle, f"{message} No further node is added for the pod: {scalable.stops[0]}."
        if scalable.is_open_ended:
            open_ended.add(group)
    report.causes = {row: explained[group] for row, group in groups.items() if group in explained}
    stopped = {group[:2] for group in groups.values() if group not in open_ended}
    report.open_ended = {group[:2] for group in groups.values()} - stopped
    # Of more kinds than were asked about, those that were stand for the rest.
    asked = explained if len(explained) == _MOST_KINDS else groups.values()
    report.may_have_room = bool(causes) and open_ended.issuperset(asked)
    return report
