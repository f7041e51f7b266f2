"""Finds the pods that go down with their domain by design, so that no room elsewhere would help them."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from exporter.cluster.columns import Ints, Memo, cells_of
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.shapes import Shape
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import HOSTNAME, ZONE
from exporter.model.kinds import PVCS, PVS
from exporter.model.selectors import NodeSelectorTerm, Requirement, equalities

Terms = tuple[NodeSelectorTerm, ...]
Reaches = Callable[[int], Iterable[Terms]]

_VOLUME_ZONE_LABELS = (ZONE, "failure-domain.beta.kubernetes.io/zone")
VOLUME, NODE_SELECTOR, NO_CONTROLLER = "Volume", "NodeSelector", "NoController"


class Ties:
    """Finds the pods that are tied to their domain, because their volume or node selector names it or its node.

    A pod that selects `disk=ssd` is not, even where all such nodes are in one zone: that is an accident to be told of.
    Nor is a zonal volume tied to its node, even if the zone has no other.
    """

    def __init__(self, snapshot: Snapshot, key: str | None, replacements: Mapping[int, int]) -> None:
        """Without a key, each node is a domain. `replacements` are the rows of those that differ from their pods."""
        self._replacements = replacements
        self._snapshot, self._nodes = snapshot, snapshot.nodes
        self._key = key
        self._topology = self._nodes.topology(key) if key else self._nodes.by_name
        self._verdicts = Memo(4_096)

    def _has_no_wider_domains(self, key: str) -> bool:
        """Say whether a key's domains lie within the lost ones, as those of a storage driver's zone label do."""
        if key.endswith("zone") and self._key in (None, HOSTNAME):  # although each zone may have only one node
            return False
        other = self._nodes.topology(key)
        both = [other.domain[other.labelled], self._topology.domain[other.labelled]]
        return len(cells_of(both)[0]) == len(other.values)

    def _only_domain(self, terms: Terms, *, of_volume: bool) -> str | None:
        """Return the one domain that the requirements on the keys that count leave a pod, if they leave only one."""

        def counts(key: str) -> bool:
            if of_volume:
                return self._verdicts.get(key, lambda: self._has_no_wider_domains(key))
            return key in (self._key, HOSTNAME)

        def found() -> str | None:
            kept = [
                NodeSelectorTerm(
                    tuple(rule for rule in term.match_expressions if rule.operator == "In" and counts(rule.key)),
                    tuple(rule for rule in term.match_fields if rule.operator == "In"),
                )
                for term in terms
            ]
            if not kept or NodeSelectorTerm() in kept:
                return None
            domains = self._topology.domains_of(self._nodes.matching_any(kept))
            return self._topology.names[domains[0]] if len(domains) == 1 else None

        return self._verdicts.get((terms, of_volume), found)

    def _reaches(self, row: int, of_new_volumes: Reaches) -> Iterator[Terms]:
        snapshot, table = self._snapshot, self._snapshot.pods.table
        for mounted in table.volumes_of(row):
            if mounted.ephemeral or not mounted.persistent_volume_claim:
                continue
            claim = snapshot[PVCS].get(mounted.persistent_volume_claim.claim_name, table.namespace_of(row))
            if claim and claim.is_bound and (volume := snapshot[PVS].get(claim.spec.volume_name)):
                if required := volume.spec.node_affinity.required:
                    yield required.node_selector_terms
                for zones in filter(None, map(volume.metadata.labels.get, _VOLUME_ZONE_LABELS)):
                    yield (NodeSelectorTerm((Requirement(ZONE, "In", tuple(zones.split("__"))),)),)
        if row >= len(table.keys) or row in table.pending:
            yield from of_new_volumes(row)

    def _selected_domain(self, shape: Shape) -> str | None:
        def found() -> str | None:
            spec = shape.spec
            required = spec.affinity.node_affinity.required
            selections = (
                (NodeSelectorTerm(equalities(spec.node_selector)),),
                required.node_selector_terms if required else (),
            )
            return next(filter(None, (self._only_domain(terms, of_volume=False) for terms in selections)), None)

        return self._verdicts.get(shape.size, found)

    def among(self, pods: Occupancy, rows: Ints, of_new_volumes: Reaches) -> dict[int, str]:
        """Return the tied pods among these bound ones, with the cause. A trial may have given them new volumes."""
        table, tied = pods.table, dict[int, str]()
        topology = pods.nodes.topology(self._key) if self._key else pods.nodes.by_name
        may_be_tied = table.shapes.selects_nodes[table.shape[rows]] | table.has_volumes[rows]
        rows = rows[may_be_tied | np.isin(rows, list(self._replacements)) if self._replacements else may_be_tied]
        for row, domain in zip(rows.tolist(), topology.values[topology.domain[pods.node[rows]]], strict=True):
            if row in table.packed_volumes and any(
                self._only_domain(terms, of_volume=True) == domain for terms in self._reaches(row, of_new_volumes)
            ):
                tied[row] = VOLUME
            elif self._selected_domain(table.shape_of(self._replacements.get(row, row))) == domain:
                tied[row] = NODE_SELECTOR
        return tied
