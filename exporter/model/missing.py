"""The doubts that leave a verdict unknown."""

from __future__ import annotations

from enum import StrEnum
from typing import Self

FORBIDDEN = "could not be listed"


class UnknownReason(StrEnum):
    """Why it cannot be told whether a probe has enough room."""

    UNREADABLE = "Unreadable"
    PARTIAL_DUMP = "PartialDump"
    QUEUE = "Queue"
    POOL = "Pool"
    LOSS = "Loss"
    PEAK = "Peak"


class MissingData(str):
    """A doubt that says which objects could not be read.

    Any doubt makes an answer not exact. This one also makes it Unknown, because nothing limits how wrong it may be.
    """

    reason: UnknownReason
    where: str  # the resource that is missing, as RBAC names it; empty where it is not one kind

    def __new__(cls, text: str, where: str = "", reason: UnknownReason = UnknownReason.UNREADABLE) -> Self:
        doubt = super().__new__(cls, text)
        doubt.reason, doubt.where = reason, where
        return doubt
