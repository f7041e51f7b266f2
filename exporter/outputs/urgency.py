"""The order of the page: by severity, then by whether it is happening now, then by size."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from exporter.probes.result import Result
from exporter.probes.verdict import PEAK, State, shortage_of, state_of, unknown_of


class Severity(StrEnum):
    """The worst first."""

    CRITICAL = "Critical"
    WARNING = "Warning"
    INFO = "Info"


class When(StrEnum):
    """How close a problem is to doing harm."""

    NOW = "Happening now"
    HEADROOM = "Low headroom"
    WHAT_IF = "Could happen"
    UNKNOWN = "Not known"


_SEVERITIES = {severity: place for place, severity in enumerate(Severity)}
_TIERS = {When.NOW: 0, When.HEADROOM: 1, When.WHAT_IF: 1, When.UNKNOWN: 2}  # what is yet to happen goes by size


class Urgency(NamedTuple):
    severity: Severity
    when: When
    pods: int = 0

    @property
    def order(self) -> tuple[int, int, int]:
        return _SEVERITIES[self.severity], _TIERS[self.when], -self.pods


def of_pending_pods(pods: int) -> Urgency:
    """CapacityPodsPending is a warning, whoever the pods belong to."""
    return Urgency(Severity.WARNING, When.NOW, pods)


def _at_most_warning(severity: Severity) -> Severity:
    return Severity.WARNING if severity is Severity.CRITICAL else severity


def urgency_of(result: Result) -> Urgency | None:
    """Return how urgent a probe's state is, with the severity of the alert that it raises. None if nothing is wrong."""
    answer, state = result.answer, state_of(result)
    if state in (State.OK, State.FULL):
        return None
    if answer is None:
        return Urgency(Severity.WARNING, When.UNKNOWN)
    if unknown := unknown_of(result):
        severity = Severity(result.probe.spec.severity) if unknown.is_at_stake else Severity.INFO
        return Urgency(_at_most_warning(severity), When.UNKNOWN)
    severity = Severity(result.severity)
    if shortage := shortage_of(result):
        missing = 0 if answer.demand.is_for_next_run else answer.required.get("replicas", 0)
        if answer.pending_pods or answer.refused_pods or missing > answer.headroom:
            return Urgency(severity, When.NOW, max(answer.pending_pods or 0, missing) or shortage.instances)
        return Urgency(severity, When.WHAT_IF if shortage.source == PEAK else When.HEADROOM, shortage.instances)
    if state is State.REFUSED:  # no pod is wanted, so nothing alerts
        return Urgency(Severity.INFO, When.HEADROOM)
    losses = result.failing_losses.values()
    lacking = max(answer.most_required - loss.instances for loss in losses)
    # The pods that a loss leaves Pending may be anyone's, so they are never critical for this probe.
    severity = severity if lacking > 0 else _at_most_warning(severity)
    return Urgency(severity, When.WHAT_IF, max(lacking, *(loss.stranded for loss in losses)))


def probe_order(result: Result) -> tuple[int, int, int]:
    """Sort probes for the page. One with Pending pods needs a look even if its state is Ok."""
    urgency, pending = urgency_of(result), result.answer and result.answer.pending_pods
    urgency = urgency or (of_pending_pods(pending) if pending else None)
    return urgency.order if urgency else (len(Severity), 0, 0)
