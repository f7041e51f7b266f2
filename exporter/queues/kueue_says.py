"""Reads Kueue's own message about a Workload. Its configuration can exempt or convert resources, unseen by us."""

from __future__ import annotations

import re
from functools import lru_cache

from exporter.queues.stops import Stop, StopReason

_POD_SET = "couldn't assign flavors to pod set"
_NAME = r"[\w./-]*\w"
_FOR_NOW = re.compile(rf"insufficient unused quota for (?P<resource>{_NAME}) in flavor (?P<flavor>{_NAME})")
_OF_ANY_FLAVOR = re.compile(rf"resource ({_NAME}) unavailable in ClusterQueue")
_LASTING = [
    (reason, re.compile(pattern))
    for reason, pattern in (
        (StopReason.QUOTA, rf"insufficient quota for (?P<resource>{_NAME}) in flavor (?P<flavor>{_NAME})"),
        (StopReason.NO_FLAVOR, rf"untolerated taint .{{1,500}}? in flavor (?P<flavor>{_NAME})"),
        (StopReason.NO_FLAVOR, rf"flavor (?P<flavor>{_NAME}) doesn't match node affinity"),
        (StopReason.NO_FLAVOR, rf'Flavor "(?P<flavor>{_NAME})" (?:supports only|does not)'),
    )
]
_OF_WHOLE_JOB = (
    ("namespace doesn't match", StopReason.NAMESPACE, True),
    ("LimitRange constraints", StopReason.LIMIT_RANGE, True),
    ("resources validation failed", StopReason.LIMIT_RANGE, True),
    ("doesn't exist", StopReason.MISSING, True),
    ("no longer fits", StopReason.QUOTA, False),
    ("Pending the preemption", StopReason.QUOTA, False),
)


def _of_pod_set(clauses: str, message: str) -> Stop | None:
    def stop(reason: StopReason, match: re.Match[str], *, is_never: bool) -> Stop:
        return Stop(reason, message, is_never, match["flavor"], match.groupdict().get("resource", ""))

    if uncovered := _OF_ANY_FLAVOR.search(clauses):
        return Stop(StopReason.NO_FLAVOR, message, is_never=True, resource=uncovered[1])
    lasting = [stop(reason, match, is_never=True) for reason, form in _LASTING for match in form.finditer(clauses)]
    for match in _FOR_NOW.finditer(clauses):
        if all(match["flavor"] != found.flavor for found in lasting):
            return stop(StopReason.QUOTA, match, is_never=False)
    # Kueue has the same words for a topology that is full and one that is too small. A long message is cut short.
    return None if 'topology "' in clauses or clauses.endswith("...") else next(iter(lasting), None)


@lru_cache(maxsize=4_096)
def stop_in(message: str) -> Stop | None:
    """Return what a message says; None if it does not tell whether the job could ever be admitted."""
    for words, reason, is_never in _OF_WHOLE_JOB:
        if words in message:
            return Stop(reason, message, is_never)
    stops = [_of_pod_set(clauses, message) for clauses in message.split(_POD_SET)[1:]]
    never = next((stop for stop in stops if stop and stop.is_never), None)
    return never or (stops[0] if stops and all(stops) else None)
