"""The domains of one node label."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.columns import NONE, Ids, Ints, Mask, sum_by
from exporter.model.selectors import Requirement, as_integer

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


@dataclass(frozen=True)
class Topology:
    """The domains into which one label key divides the nodes."""

    values: NDArray[np.object_]  # the label's, by domain. Domains are numbered in the order of their first nodes
    domain: Ints  # per node; NONE without the label

    @classmethod
    def of(cls, values: Iterable[str | None]) -> Topology:
        codes: dict[str, int] = {}
        domain = [NONE if value is None else codes.setdefault(value, len(codes)) for value in values]
        return cls(np.array(list(codes), object), np.array(domain, np.int64))

    def among(self, rows: Ints) -> Topology:
        """The topology of these nodes alone. A domain that has none of them is gone."""
        domain = self.domain[rows]
        first_node = np.full(self.slots, len(rows))
        np.minimum.at(first_node, domain, np.arange(len(rows)))
        kept = np.flatnonzero(first_node[:NONE] < len(rows))
        kept = kept[first_node[kept].argsort(kind="stable")]
        renumbered = np.full(self.slots, NONE)
        renumbered[kept] = np.arange(len(kept))
        return Topology(self.values[kept], renumbered[domain])

    def followed_by(self, further: Topology) -> Topology:
        """The topology of these nodes and then the others."""
        fresh = [name for name in further.names if name not in self.codes]
        codes = {name: len(self.values) + number for number, name in enumerate(fresh)}
        renumbered = np.array([*(self.codes.get(name, codes.get(name)) for name in further.names), NONE], np.int64)
        values = np.append(self.values, np.array(fresh, object))
        return Topology(values, np.append(self.domain, renumbered[further.domain]))

    @property
    def slots(self) -> int:
        """The length of a per-domain array: the last slot stands for the nodes without the label."""
        return len(self.values) + 1

    @cached_property
    def names(self) -> list[str]:
        return list(self.values)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def is_per_node(self) -> bool:
        """Whether no two nodes share a domain, as with the hostname."""
        return len(self.values) == np.count_nonzero(self.labelled)

    @cached_property
    def labelled(self) -> Mask:
        return self.domain >= 0

    @cached_property
    def is_everywhere(self) -> bool:
        return bool(self.labelled.all())

    @cached_property
    def slot_of_node(self) -> Ints:
        """Each node's slot in a per-domain array. NONE, as a node or as a domain, gives the last slot."""
        slots: Ints = np.append(self.domain, NONE) % self.slots
        return slots

    @cached_property
    def members(self) -> dict[str, list[int]]:
        members: dict[str, list[int]] = {name: [] for name in self.names}
        for row, domain in enumerate(self.domain.tolist()):
            if domain != NONE:
                members[self.names[domain]].append(row)
        return members

    @cached_property
    def _numbers(self) -> tuple[Mask, Ints]:
        """Per domain, whether its name is an integer, and which."""
        numbers = [*map(as_integer, self.names), None]
        return np.array([number is not None for number in numbers]), np.array(
            [number or 0 for number in numbers], np.int64
        )

    def count(self, nodes: Ids | Ints) -> Ints:
        """Per domain, how often its nodes occur among these; NONE is passed over."""
        return np.bincount(self.domain[nodes[nodes >= 0]] % self.slots, minlength=self.slots)

    def domains_of(self, nodes: Mask) -> Ints:
        """Return the domains that have one of these nodes."""
        return np.flatnonzero(self.count(np.flatnonzero(nodes))[:NONE])

    def sum(self, per_node: Ints) -> Ints:
        return sum_by(self.domain, per_node, self.slots)

    def accepted(self, requirement: Requirement) -> Mask:
        if requirement.operator in ("Gt", "Lt"):
            is_number, numbers = self._numbers
            bound = as_integer(requirement.values[0]) if len(requirement.values) == 1 else None
            if bound is None:
                return np.zeros(len(self.domain), np.bool_)
            table = is_number & (numbers > bound if requirement.operator == "Gt" else numbers < bound)
        else:
            table = np.full(self.slots, requirement.operator in ("NotIn", "Exists"))
            for value in filter(self.codes.__contains__, requirement.values):
                table[self.codes[value]] = requirement.operator in ("In", "Exists")
            table[NONE] = requirement.accepts(None)
        return table[self.domain]
