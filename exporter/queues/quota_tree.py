"""ClusterQueues and their cohorts: how much of each flavor's resources a queue can use, with borrowing and lending."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from exporter.model import kueue
from exporter.model.quantity import Quantity, to_units

FlavorResource = tuple[str, str]
Amounts = Mapping[FlavorResource, int]  # in the scheduler's units
MAX_DEPTH = 50  # of cohorts


class Quota(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


_NO_QUOTA = Quota()


def quotas_in(groups: Iterable[kueue.ResourceGroup]) -> dict[FlavorResource, Quota]:
    def units(resource: str, amount: Quantity | None) -> int | None:
        return None if amount is None else to_units(resource, amount)

    return {
        (flavor.name, quota.name): Quota(
            to_units(quota.name, quota.nominal_quota),
            units(quota.name, quota.borrowing_limit),
            units(quota.name, quota.lending_limit),
        )
        for group in groups
        for flavor in group.flavors
        for quota in flavor.resources
    }


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a cohort."""

    name: str
    quotas: Mapping[FlavorResource, Quota] = field(default_factory=dict)
    parent: Member | None = None
    children: list[Member] = field(default_factory=list)

    def join(self, cohort: Member | None) -> None:
        if cohort:
            self.parent = cohort
            cohort.children.append(self)

    def quota(self, key: FlavorResource) -> Quota:
        return self.quotas.get(key, _NO_QUOTA)

    @cached_property
    def total(self) -> Counter[FlavorResource]:
        """Its own nominal quota, and what its children lend."""
        total = Counter({key: quota.nominal for key, quota in self.quotas.items()})
        for child in self.children:
            total.update({key: amount - child.kept(key) for key, amount in child.total.items()})
        return total

    def kept(self, key: FlavorResource) -> int:
        """Return the part of its total that it does not lend."""
        limit = self.quota(key).lending_limit
        return 0 if limit is None else max(0, self.total[key] - limit)

    @cached_property
    def height(self) -> int:
        return max((child.height + 1 for child in self.children), default=0)

    @cached_property
    def cohorts(self) -> list[Member]:
        """Its cohort, that cohort's parent, and so on."""
        return [self.parent, *self.parent.cohorts] if self.parent else []

    @property
    def root(self) -> Member:
        return self.cohorts[-1] if self.parent else self

    def descendants(self) -> Iterator[Member]:
        """Yield itself and everything below it."""
        yield self
        for child in self.children:
            yield from child.descendants()


class Ledger:
    """What each queue and cohort uses. A cohort uses what its children use beyond the quota that they keep."""

    def __init__(self, used: Mapping[tuple[Member, FlavorResource], int] | None = None) -> None:
        self._used = dict(used or {})

    def copy(self) -> Ledger:
        return Ledger(self._used)

    def used(self, member: Member, key: FlavorResource) -> int:
        return self._used.get((member, key), 0)

    def add(self, queue: Member, amounts: Amounts, times: int = 1) -> None:
        """Charge a queue. A negative `times` gives the quota back."""
        for key, amount in amounts.items():
            change = amount * times
            for member in (queue, *queue.cohorts):
                before, kept = self.used(member, key), member.kept(key)
                self._used[member, key] = before + change
                change = max(0, before + change - kept) - max(0, before - kept)

    @contextmanager
    def trying(self, charges: Iterable[tuple[Member, Amounts]], times: int = 1) -> Iterator[None]:
        """Charge queues until the block ends."""
        charges = list(charges)
        for queue, amounts in charges:
            self.add(queue, amounts, times)
        try:
            yield
        finally:
            for queue, amounts in charges:
                self.add(queue, amounts, -times)

    def unused_kept(self, member: Member, key: FlavorResource) -> int:
        return max(0, member.kept(key) - self.used(member, key))

    def _free(self, member: Member, key: FlavorResource) -> int:
        unused = member.total[key] - self.used(member, key)
        if member.parent is None:
            return unused
        free, limit = self.unused_kept(member, key) + self._free(member.parent, key), member.quota(key).borrowing_limit
        return free if limit is None else min(free, unused + limit)

    def available(self, queue: Member, key: FlavorResource) -> int:
        return max(0, self._free(queue, key))

    def exceeds_total(self, member: Member, key: FlavorResource, more: int = 0) -> bool:
        return self.used(member, key) + more > member.total[key]

    def lender_of(self, queue: Member, key: FlavorResource, amount: int) -> Member:
        """Return the lowest of the queue and its cohorts whose total has room for this amount, or else the root."""
        for member in (queue, *queue.cohorts):
            if not self.exceeds_total(member, key, amount):
                return member
            amount -= self.unused_kept(member, key)
        return queue.root


UNUSED = Ledger()  # what is available in it is the most that a queue could ever give
