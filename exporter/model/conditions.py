"""What the statuses of probes and scenarios have in common: conditions, and the time of their evaluation."""

from datetime import UTC, datetime
from typing import Any

Status = dict[str, Any]
EVALUATED = "lastEvaluationTime"
NOT_SYNCED, STALE = "NotSynced", "Stale"  # reasons for which there is no answer
_MAX_MESSAGE = 2_000


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else text[: _MAX_MESSAGE - 3] + "..."


def condition(kind: str, status: str, reason: str, message: str) -> Status:
    return {"type": kind, "status": status, "reason": reason, "message": shortened(message)}


def undated(status: Status) -> Status:
    """Return the status without the times of evaluation, which move even while nothing else does."""
    kept = {key: value for key, value in status.items() if key != EVALUATED}
    return kept | {"failover": [undated(loss) for loss in kept["failover"]]} if "failover" in kept else kept


def conditions_in(status: Status) -> dict[str, Status]:
    return {entry.get("type", ""): entry for entry in status.get("conditions") or ()}


def with_times(status: Status, stored: Status, as_of: float | None, now: float) -> Status:
    """Add the times to a status. A condition keeps its stored transition time until it flips."""
    before = conditions_in(stored)
    for entry in status["conditions"]:
        earlier = before.get(entry["type"], {})
        kept = earlier.get("lastTransitionTime") if earlier.get("status") == entry["status"] else None
        entry |= {"lastTransitionTime": kept or timestamp(now), "observedGeneration": status["observedGeneration"]}
    evaluated = timestamp(as_of) if as_of else stored.get(EVALUATED)
    return status | ({EVALUATED: evaluated} if evaluated else {})
