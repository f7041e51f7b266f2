"""Decides which discovered workloads are owed an Event, and what it says. It does no I/O and reads no clock."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from exporter.controller.events import LOW, RESTORED, UNKNOWN
from exporter.model.conditions import NOT_SYNCED, STALE, conditions_in, shortened
from exporter.probes.answer import Answer
from exporter.probes.job_standing import is_one_off
from exporter.probes.result import Result
from exporter.probes.sentences import in_words
from exporter.probes.spec import ProbeKey
from exporter.probes.status import SUFFICIENT, content_of
from exporter.probes.verdict import State, cause_of, shortage_of, state_of, unknown_of

PERIOD_SECONDS = 1_800  # a lasting warning is posted this often. By default the API server keeps an Event for an hour


class Verdict(NamedTuple):
    reason: str  # of the Event
    cause: str = ""


ENOUGH = Verdict(RESTORED)


class Posted(NamedTuple):
    """A warning that the API server has."""

    verdict: Verdict
    period: int
    episode: int  # how often the workload had been restored in that period


def period_of(key: ProbeKey, now: float) -> int:
    """Number the periods alike in every replica. Workloads' periods begin at different times, to spread the writes."""
    return int(now + zlib.crc32("/".join(key).encode())) // PERIOD_SECONDS


def _lacks_only_its_surge_pods_room(answer: Answer) -> bool:
    """Say whether the room for a rollout is missing only because the workload's own rollout is using it."""
    surging = len(answer.demand.rows) - (answer.demand.replicas or 0)
    if surging <= 0 or answer.is_sufficient or answer.pending_pods or answer.refused_pods:
        return False
    uncounted = 0 if answer.demand.surges_at_once else surging
    return all(count - uncounted * (source == "surge") <= answer.headroom for source, count in answer.required.items())


def _is_silenced(result: Result) -> bool:
    """A one-off job in a queue has the severity Info only so that it raises no second alert. Its owners are told."""
    if result.probe.spec.severity != "Info":
        return False
    workload = result.probe.workload
    return not (result.answer and result.answer.jobs and workload and is_one_off(workload.workload_kind))


def verdict_of(result: Result) -> Verdict | None:
    """Return None where there is nothing to tell the workload's owners, neither a warning nor its end."""
    state = state_of(result)
    if _is_silenced(result) or result.reason in (NOT_SYNCED, STALE):
        return None
    if state in (State.OK, State.FULL):
        return ENOUGH
    if result.answer and (shortage := shortage_of(result)):
        is_passing = state is not State.REFUSED and _lacks_only_its_surge_pods_room(result.answer)
        return None if is_passing and not result.at_peak else Verdict(LOW, shortage.cause)
    unknown = unknown_of(result)
    return Verdict(UNKNOWN, cause_of(result)) if state is State.NOT_READY or (unknown and unknown.is_at_stake) else None


def message_of(result: Result, verdict: Verdict) -> str:
    """The sentence of a probe's Event, and the status's problem, since a workload has no status to look it up in."""
    status = content_of(result)
    sufficiency = conditions_in(status)[SUFFICIENT]
    message: str = sufficiency["message"]
    if verdict == ENOUGH:
        return message
    if sufficiency["status"] != "False":  # it is short only at the peak, is refused and requires no room, or is unknown
        return shortened(in_words(result))
    problem = status.get("problem", "")
    return message if problem in message else shortened(f"{message.removesuffix('.')}. {problem}")


@dataclass(slots=True)
class History:
    """Of a workload that has, or has lately had, something to warn of."""

    seen_at: float
    latest: Verdict | None = None
    settled: Verdict | None = None
    # Seconds with a warning other than the settled one, less those without. So a brief recovery hides no shortage.
    worse_for: float = 0
    enough_for: float = 0  # seconds without a break
    posted: Posted | None = None
    retry_at: float = 0

    def see(self, verdict: Verdict | None, now: float, settle_seconds: float) -> None:
        passed = max(0.0, now - self.seen_at)
        self.worse_for = max(0.0, self.worse_for + (-passed if self.latest in (None, ENOUGH, self.settled) else passed))
        self.enough_for = self.enough_for + passed if self.latest == ENOUGH else 0
        self.latest, self.seen_at = verdict, now
        if verdict and (self.enough_for if verdict == ENOUGH else self.worse_for) >= settle_seconds:
            self.settled, self.worse_for = verdict, 0

    def owed(self, period: int, now: float) -> Verdict | None:
        """Return the verdict that an Event should tell now. It is never one that the latest result contradicts."""
        if self.latest != self.settled or now < self.retry_at:
            return None
        if self.posted is None:
            return None if self.settled == ENOUGH else self.settled
        return None if (self.posted.verdict, self.posted.period) == (self.settled, period) else self.settled

    @property
    def is_over(self) -> bool:
        return self.latest in (None, ENOUGH) and not (self.worse_for or self.posted)


def followed(
    histories: Mapping[ProbeKey, History], results: Mapping[ProbeKey, Result], now: float, settle_seconds: float
) -> dict[ProbeKey, History]:
    """Add the latest results to the histories. A workload that is well, or is no longer discovered, has none."""
    kept = {}
    for key, result in results.items():
        verdict = verdict_of(result) if result.probe.is_discovered else None
        if key in histories or verdict not in (None, ENOUGH):
            history = histories.get(key) or History(now)
            history.see(verdict, now, settle_seconds)
            if not history.is_over:
                kept[key] = history
    return kept
