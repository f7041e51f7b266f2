"""The least changes to pods that would place them. Each is found with the filters, and then confirmed in a trial."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.advice.need import Need, Remedy
from exporter.advice.nodes_needed import least
from exporter.fit.candidate import Candidate
from exporter.fit.engine import Fit
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.meta import pack, to_plain, unpack
from exporter.model.pod import Container, PodSpec, Requirements, Toleration
from exporter.model.quantity import INT64_MAX, format_units, is_bytes, parse_quantity
from exporter.model.requests import of_pod
from exporter.whatif.clones import is_passing

_MOST_TAINT_SETS = 20
_MOST_OF_A_KIND = 3
_STEPS = 1_000  # into which a request is divided when several shrink together

Change = Callable[[Candidate], Candidate]


class _Idea(NamedTuple):
    change: Change
    condition: str
    details: dict[str, Any]
    action: str = ""


def _unit(resource: str, amount: int) -> int:
    """Return the unit that people write such a request in."""
    return 2**20 if is_bytes(resource) and amount > 2**20 else 1


def _with_fields(**fields: Any) -> Change:
    return lambda pod: dataclasses.replace(pod, spec=replace(pod.spec, **fields))


def _with_requests(smaller: dict[str, int]) -> Change:
    def changed(pod: Candidate) -> Candidate:
        spec, requests = unpack(pack(pod.spec), PodSpec), pod.requests | smaller
        amounts = {
            name: parse_quantity(format_units(name, min(amount, INT64_MAX))) for name, amount in requests.items()
        }
        ports = tuple(port for container in spec.containers for port in container.ports)
        whole = Container("all", Requirements(amounts, of_pod(spec, "limits")), ports)
        return dataclasses.replace(
            pod,
            spec=replace(spec, containers=(whole,), init_containers=(), stated_resources=None, overhead={}),
            requests=requests,
        )

    return changed


def _would_fit(need: Need, change: Change) -> int:
    """Return how many of the changed pods find a node, without a trial where they are all alike."""
    if need.pods[1:]:
        return dataclasses.replace(need, changed=change).placed()
    return int(Fit(need.state(change(need.pods[0]))).first(need.size).sum())


def _smaller_requests(need: Need) -> Iterator[_Idea]:
    asked = need.pod.requests
    units = {name: _unit(name, amount) for name, amount in asked.items()}
    if not (reachable := _would_fit(need, _with_requests(units))):
        return

    def idea(smaller: dict[str, int]) -> _Idea:
        amounts = [
            (name, format_units(name, asked[name]), format_units(name, amount)) for name, amount in smaller.items()
        ]
        condition = " and ".join(f"{after} {name} instead of {before}" for name, before, after in amounts)
        action = " and its ".join(
            f"{name} request, all containers together, from {before} to {after}" for name, before, after in amounts
        )
        details = {"requests": {name: after for name, _, after in amounts}}
        return _Idea(_with_requests(smaller), f"the request is {condition}", details, f"Lower the pod's {action}")

    def is_enough(smaller: dict[str, int]) -> bool:
        return _would_fit(need, _with_requests(smaller)) >= reachable

    def most_of(name: str, others: dict[str, int]) -> int:
        downwards = range(min(asked[name], INT64_MAX) // units[name] * units[name], 0, -units[name])
        return least(downwards, lambda amount: is_enough(others | {name: amount}))

    def scaled(step: int) -> dict[str, int]:
        return {name: max(1, amount * step // _STEPS // units[name]) * units[name] for name, amount in asked.items()}

    if is_enough({}):  # their size is not what stops them
        return
    if alone := [name for name in asked if is_enough({name: units[name]})]:
        yield from (idea({name: most_of(name, {})}) for name in alone)
        return
    smaller = scaled(least(range(_STEPS, -1, -1), lambda step: is_enough(scaled(step))))
    for name in asked:  # not all need to shrink that far
        smaller[name] = asked[name] if is_enough(smaller | {name: asked[name]}) else most_of(name, smaller)
    yield idea({name: amount for name, amount in smaller.items() if amount != asked[name]})


def _tolerations(need: Need) -> Iterator[_Idea]:
    """Yield tolerations to try. A passing taint is not offered, since its node is unhealthy or about to go."""
    tolerations = need.pod.spec.tolerations
    barring = {tuple(untolerated(taints, tolerations)) for taints in need.snapshot.nodes.taint_sets[0]}
    lasting = [taints for taints in barring if taints and not any(map(is_passing, taints))]
    for taints in sorted(lasting, key=lambda taints: (len(taints), str(taints)))[:_MOST_TAINT_SETS]:
        added = tuple(
            Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect) for taint in taints
        )
        condition = f"you add a toleration for {' and '.join(map(str, taints))}"
        yield _Idea(_with_fields(tolerations=tolerations + added), condition, {"tolerations": to_plain(added)})


def _fewer_rules(need: Need) -> Iterator[_Idea]:
    spec, affinity = need.pod.spec, need.pod.spec.affinity
    if (required := affinity.node_affinity.required) and all(
        term.match_fields for term in required.node_selector_terms
    ):
        return  # a DaemonSet's pod is of no use on any other node
    changes = {
        f"the node selector {key}={value}": _with_fields(
            node_selector={other: kept for other, kept in spec.node_selector.items() if other != key}
        )
        for key, value in spec.node_selector.items()
    }
    for spread in spec.hard_spread:
        others = tuple(other for other in spec.topology_spread_constraints if other != spread)
        changes[f"the topology spread constraint on {spread.topology_key}"] = _with_fields(
            topology_spread_constraints=others
        )
    for name, without in (
        ("node affinity", replace(affinity, node_affinity=replace(affinity.node_affinity, required=None))),
        ("pod affinity", replace(affinity, pod_affinity=replace(affinity.pod_affinity, required=()))),
        ("pod anti-affinity", replace(affinity, pod_anti_affinity=replace(affinity.pod_anti_affinity, required=()))),
    ):
        if without != affinity:
            changes[f"the required {name}"] = _with_fields(affinity=without)
    yield from (_Idea(change, f"{rule} is removed", {"rule": rule}) for rule, change in changes.items())


_IDEAS = {"SmallerRequest": _smaller_requests, "Toleration": _tolerations, "FewerRules": _fewer_rules}


def pod_remedies(need: Need, kinds: Iterable[str] = _IDEAS) -> Iterator[Remedy]:
    """Yield the few changes of each kind that place most of the pods."""
    for kind in kinds:
        found = [(_would_fit(need, idea.change), idea) for idea in _IDEAS[kind](need)]
        most = max((places for places, _ in found), default=0)
        for idea in [idea for places, idea in found if places == most > 0][:_MOST_OF_A_KIND]:
            if places := dataclasses.replace(need, changed=idea.change).placed():
                yield Remedy(kind, idea.condition, idea.action, places, idea.details)
