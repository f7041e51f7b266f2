"""The least changes to refused pods that would place them. Each is tried on a what-if."""

from __future__ import annotations

import dataclasses
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.meta import to_plain
from exporter.model.pod import Container, Pod, PodMeta, PodSpec, Requirements, Toleration
from exporter.model.quantity import INT64_MAX, format_units, is_bytes, parse_quantity
from exporter.whatif.clones import is_passing
from exporter.whatif.rescheduling import Rescheduler, candidate_of
from exporter.whatif.steps import finish

_MOST_TAINT_SETS = 20
_STEPS = 1_000  # into which a request is divided when several shrink together


@dataclass(frozen=True)
class Remedy:
    kind: str  # CamelCase
    text: str  # to follow "if"
    places: int  # of the group's pods
    details: dict[str, Any]


def least(candidates: range, is_enough: Callable[[int], bool]) -> int:
    """The first for which it holds, given that it holds for the last."""
    return candidates[bisect_left(candidates, True, hi=len(candidates) - 1, key=is_enough)]


def _unit(resource: str, amount: int) -> int:
    """What people write requests in."""
    return 2**20 if is_bytes(resource) and amount > 2**20 else 1


class PodRemedies:
    def __init__(self, snapshot: Snapshot, rows: list[int]) -> None:
        self._snapshot = snapshot
        self._count = len(rows)
        self._pod = candidate_of(snapshot, rows[0])
        # Pods that each have their own claims, as a StatefulSet's do, can each be held to another zone.
        by_volumes = {snapshot.pods.table.packed_volumes.get(row): row for row in rows}
        self._rows = rows if len(by_volumes) > 1 else None

    def _placed(self, **changes: Any) -> int:
        """How many of the pods find a node, with these fields of their Candidate changed."""
        if self._rows is None:
            pod = dataclasses.replace(self._pod, **changes)
            fit = Fit(CycleState(self._snapshot, pod, Diagnostics(), Budget()))
            return int(fit.first(self._count).sum())
        what_if = WhatIf(self._snapshot)
        changed = [self._as_changed(row, **changes) for row in self._rows]
        rows = np.array(what_if.create_pods(changed), np.int64)
        return self._count - len(finish(Rescheduler(what_if.snapshot).place(what_if, rows, Diagnostics())))

    def _as_changed(self, row: int, spec: PodSpec | None = None, requests: dict[str, int] | None = None) -> Pod:
        pod = candidate_of(self._snapshot, row)
        spec = replace(spec or pod.spec, volumes=pod.spec.volumes)
        if requests is not None:
            amounts = {name: parse_quantity(format_units(name, amount)) for name, amount in requests.items()}
            ports = tuple(port for each in spec.containers for port in each.ports)
            whole = Container("all", Requirements(amounts), ports)
            spec = replace(spec, containers=(whole,), init_containers=(), stated_resources=None, overhead={})
        return Pod(PodMeta("", pod.namespace, pod.labels), spec)

    def __iter__(self) -> Iterator[Remedy]:
        for kind in (self._smaller_requests, self._tolerations, self._fewer_rules):
            found = [each for each in kind() if each.places]
            most = max((each.places for each in found), default=0)
            yield from [each for each in found if each.places == most][:3]

    def _smaller_requests(self) -> Iterator[Remedy]:
        asked = self._pod.requests
        units = {name: _unit(name, amount) for name, amount in asked.items()}
        reachable = self._placed(requests=units)
        if not reachable:
            return

        def remedy(smaller: dict[str, int]) -> Remedy:
            texts = {name: format_units(name, amount) for name, amount in smaller.items()}
            parts = [f"{text} {name} instead of {format_units(name, asked[name])}" for name, text in texts.items()]
            return Remedy("SmallerRequest", f"each asks for {' and '.join(parts)}", reachable, {"requests": texts})

        def is_enough(smaller: dict[str, int]) -> bool:
            return self._placed(requests=asked | smaller) >= reachable

        def most_of(name: str, others: dict[str, int]) -> int:
            downwards = range(min(asked[name], INT64_MAX) // units[name] * units[name], 0, -units[name])
            return least(downwards, lambda amount: is_enough(others | {name: amount}))

        if alone := [name for name in asked if is_enough({name: units[name]})]:
            yield from (remedy({name: most_of(name, {})}) for name in alone)
            return

        def scaled(step: int) -> dict[str, int]:
            return {
                name: max(1, amount * step // _STEPS // units[name]) * units[name] for name, amount in asked.items()
            }

        smaller = scaled(least(range(_STEPS, -1, -1), lambda step: is_enough(scaled(step))))
        for name in asked:  # not all need to shrink that far
            smaller[name] = asked[name] if is_enough(smaller | {name: asked[name]}) else most_of(name, smaller)
        yield remedy({name: amount for name, amount in smaller.items() if amount != asked[name]})

    def _tolerations(self) -> Iterator[Remedy]:
        """A passing taint is not offered: the node is ill, or about to go."""
        spec, nodes = self._pod.spec, self._snapshot.nodes
        barring = {tuple(untolerated(taints, spec.tolerations)) for taints in nodes.taint_sets[0]}
        lasting = [taints for taints in barring if taints and not any(map(is_passing, taints))]
        for taints in sorted(lasting, key=lambda each: (len(each), str(each)))[:_MOST_TAINT_SETS]:
            added = tuple(
                Toleration(each.key, "Equal" if each.value else "Exists", each.value, each.effect) for each in taints
            )
            places = self._placed(spec=replace(spec, tolerations=spec.tolerations + added))
            text = f"they tolerate {' and '.join(map(str, taints))}"
            yield Remedy("Toleration", text, places, {"tolerations": to_plain(added)})

    def _fewer_rules(self) -> Iterator[Remedy]:
        spec, affinity = self._pod.spec, self._pod.spec.affinity
        if self._is_pinned():
            return
        options = {
            f"the node selector {key}={value}": replace(
                spec, node_selector={other: each for other, each in spec.node_selector.items() if other != key}
            )
            for key, value in spec.node_selector.items()
        }
        for each in spec.hard_spread:
            others = tuple(other for other in spec.topology_spread_constraints if other != each)
            options[f"the spread over {each.topology_key}"] = replace(spec, topology_spread_constraints=others)
        for name, without in (
            ("node affinity", replace(affinity, node_affinity=replace(affinity.node_affinity, required=None))),
            ("pod affinity", replace(affinity, pod_affinity=replace(affinity.pod_affinity, required=()))),
            (
                "pod anti-affinity",
                replace(affinity, pod_anti_affinity=replace(affinity.pod_anti_affinity, required=())),
            ),
        ):
            if without != affinity:
                options[f"their required {name}"] = replace(spec, affinity=without)
        for rule, relaxed in options.items():
            yield Remedy("FewerRules", f"they do without {rule}", self._placed(spec=relaxed), {"rule": rule})

    def _is_pinned(self) -> bool:
        """As a DaemonSet's pod is, which is of no use on any other node."""
        required = self._pod.spec.affinity.node_affinity.required
        return bool(required and all(term.match_fields for term in required.node_selector_terms))
