"""The count once the pools have grown, what stops it there, and how far it can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

from exporter.model.words import counted
from exporter.pools.pool import PoolState, PoolSummary

LIMIT, ESTIMATE, AT_LEAST = "Limit", "Estimate", "AtLeast"
UNKNOWN, BACKOFF, UNLIMITED, EXPENDABLE, NO_POOL = "Unknown", "Backoff", "Unlimited", "Expendable", "NoPool"
POOL_LIMIT, CLUSTER_LIMIT, MIN_VALUES, ZONE_NOT_CHOSEN = "PoolLimit", "ClusterLimit", "MinValues", "ZoneNotChosen"
_OPEN_ENDED = frozenset((UNKNOWN, UNLIMITED))
_STOPS = {
    UNKNOWN: "{pool} may grow, but its node size or limit is unknown",
    BACKOFF: "{pool} is stuck",
    UNLIMITED: "{pool} has no limit",
    EXPENDABLE: "the pod's priority is too low for the autoscaler to add a node",
    NO_POOL: "no pool can add a node that suits the pod",
    MIN_VALUES: "{pool} has too few instance types left for its minValues",
    ZONE_NOT_CHOSEN: "{pool} spans zones, and the autoscaler cannot choose the zone of a new node",
}


class Stop(NamedTuple):
    """A limit or a rule without which there would be room for more."""

    reason: str
    pool: str = ""
    limit: str = ""

    @property
    def fields(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value}

    @property
    def limit_in_words(self) -> str:
        """The limit to raise, as in "maxSize of pool general"."""
        return f"{self.limit} of pool {self.pool}" if self.pool else self.limit

    def __str__(self) -> str:
        """Return a clause that says why no further node is added."""
        pool = f"pool {self.pool}" if self.pool else "a pool"
        if self.limit:
            return f"{pool if self.pool else 'the cluster'} is then at its limit ({self.limit})"
        return _STOPS.get(self.reason, "further pods are limited by {reason}").format(pool=pool, reason=self.reason)


@dataclass(frozen=True, slots=True)
class Scalable:
    instances: int
    stops: tuple[Stop, ...]  # at least one, the most urgent first
    is_estimate: bool = False
    pools: tuple[PoolSummary, ...] = ()  # those whose nodes would take the pod, or might
    at_most: int | None = None  # no choice of node types gives more. None where nothing bounds it

    @property
    def is_open_ended(self) -> bool:
        return not _OPEN_ENDED.isdisjoint(map(attrgetter("reason"), self.stops))

    @property
    def rests_on_estimated_nodes(self) -> bool:
        return self.is_estimate and any(stop.reason != NO_POOL for stop in self.stops)

    @property
    def basis(self) -> str:
        return AT_LEAST if self.is_open_ended else ESTIMATE if self.is_estimate else LIMIT

    @property
    def known_instances(self) -> int | None:
        """The count; None where no room is known and there may be some, since zero would mean full."""
        return None if self.is_open_ended and not self.instances else self.instances

    def pool_fields(self, pools: Iterable[PoolSummary] | None = None) -> list[dict[str, Any]]:
        """Return the status entries of its own pools, or of these.

        Those that stop the count come first, each with what stops it there.
        """
        stops = {stop.pool: stop.limit or stop.reason for stop in reversed(self.stops)}
        ranked = sorted(self.pools if pools is None else pools, key=lambda pool_summary: pool_summary.name not in stops)
        return [
            pool_summary.fields | ({"limitedBy": stops[pool_summary.name]} if pool_summary.name in stops else {})
            for pool_summary in ranked
        ]

    def capped(self, most: int, reason: str) -> Scalable:
        if self.instances >= most:
            return replace(self, instances=most, stops=(Stop(reason),), at_most=most)
        return replace(self, at_most=most if self.at_most is None else min(self.at_most, most))


NO_POOL_FOUND = "the headroom counts on Autoscaler, but no autoscaled pool was found; declare one with a CapacityPool"


_MOST_NOTES = 5


def notes_on(scalable: Scalable) -> Iterator[str]:
    remarked = [pool for pool in scalable.pools if pool.message]
    for pool in remarked[:_MOST_NOTES]:
        state = {PoolState.UNKNOWN: " is unknown", PoolState.BLOCKED: " is stuck", PoolState.GROWING: ""}[pool.state]
        yield f"pool {pool.name}{state}: {pool.message}"
    if remarked[_MOST_NOTES:]:
        yield f"the notes on {counted(len(remarked) - _MOST_NOTES, 'more pool')} are left out"
