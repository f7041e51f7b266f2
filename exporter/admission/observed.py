"""Learns from a workload's pods what webhooks, and plugins that nobody told us of, do to its template."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import priority_class
from exporter.admission.defaults import with_containers
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.label_keys import with_label_keys_unmerged
from exporter.admission.tolerations import described, uncovered
from exporter.cluster.columns import Ints
from exporter.cluster.pods import EDITED, PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import PRIORITY_CLASSES
from exporter.model.meta import pack
from exporter.model.pod import (
    Capabilities,
    Container,
    PodAffinity,
    PodSpec,
    Requirements,
    SecurityContext,
    SecurityProfile,
    TemplateContainer,
    TemplateSpec,
)
from exporter.model.quantity import ZERO, Resources
from exporter.model.requests import largest, must_equal_limit
from exporter.model.selectors import NodeSelector, NodeSelectorTerm

_MOST_SHAPES = 64  # under a vertical autoscaler each pod can be a shape of its own
_MOST_PLACEMENTS = 8  # each is counted

# An injected container has passed Pod Security already; its real settings are not kept.
_ADMITTED = SecurityContext(
    allow_privilege_escalation=False,
    run_as_non_root=True,
    capabilities=Capabilities(drop=("ALL",)),
    seccomp_profile=SecurityProfile("RuntimeDefault"),
)


class Revision(Enum):
    """How the pods' template relates to the one that is counted."""

    CURRENT = auto()  # it is the same, so admission made every difference
    UNPROVEN = auto()  # a difference may be an edit, so only what the pods have *more* of is learnt
    OTHER = auto()  # it has been edited, so only injected containers are learnt


class Sibling(NamedTuple):
    spec: PodSpec
    revision: Revision


def siblings_of(table: PodTable, rows: Ints, revision: Revision) -> list[Sibling]:
    """The distinct pods among these, the commonest first."""
    if len(unedited := rows[table.flags[rows] & EDITED == 0]):
        rows = unedited
    elif revision is Revision.CURRENT:
        revision = Revision.UNPROVEN
    shapes = table.shape[rows].tolist()
    firsts = dict(zip(shapes[::-1], rows[::-1].tolist(), strict=True))
    ranked = sorted(
        ((count, firsts[shape]) for shape, count in Counter(shapes).items()),
        key=lambda group: (-group[0], table.shape_of(group[1]).packed),
    )
    # The largest are never among those left out.
    extremes = [
        max(ranked, key=lambda group: table.shape_of(group[1]).requests.get(name, 0))
        for name in (("cpu", "memory") if len(ranked) > _MOST_SHAPES else ())
    ]
    return [
        Sibling(with_label_keys_unmerged(table.shape_of(row).spec, table.labels_of(row)[1]), revision)
        for _, row in ranked[:_MOST_SHAPES] + extremes
    ]


@dataclass
class _Lesson:
    """Applies what one pod shows to the template."""

    written: TemplateSpec  # with the API's defaults alone
    seen: PodSpec
    is_current: bool
    diagnostics: Diagnostics

    @property
    def _shows_removals(self) -> bool:
        """Say whether a field that the pod lacks was removed. An API server gives every pod tolerations.

        One without was typed, and what it leaves out means nothing.
        """
        return self.is_current and bool(self.seen.tolerations)

    def _amounts(self, written: Resources, modelled: Resources, seen: Resources) -> Resources:
        amounts = largest([modelled, seen])  # a default may have been raised since the pod was made
        for name in written:
            if self.is_current and name in seen:
                amounts[name] = seen[name]
            elif self._shows_removals:
                del amounts[name]
        return amounts

    def _requirements(self, written: Requirements, modelled: Requirements, seen: Requirements) -> Requirements:
        requests = self._amounts(written.requests, modelled.requests, seen.requests)
        if (
            any(seen.requests.get(name, amount) < amount for name, amount in written.requests.items())
            and not self.is_current
        ):
            self.diagnostics.mark_inexact(
                "the running pods request less than the template, because of an edit or of admission; "
                "the count uses the template",
                leans_low=True,
            )
        return _consistent(requests, self._amounts(written.limits, modelled.limits, seen.limits))

    def resources(self, spec: TemplateSpec) -> TemplateSpec:
        seen = {observed.name: observed for observed in self.seen.containers + self.seen.init_containers}
        written = {
            template_container.name: template_container.resources
            for template_container in self.written.containers + self.written.init_containers
        }

        def learnt(container: Container) -> Container:
            if (other := seen.get(container.name)) is None or container.name not in written:
                return container
            resources = self._requirements(written[container.name], container.resources, other.resources)
            gains_host_port = sum(port.host_port > 0 for port in other.ports) > sum(
                port.host_port > 0 for port in container.ports
            )
            return replace(container, resources=resources, ports=other.ports if gains_host_port else container.ports)

        spec = with_containers(spec, learnt)
        if self.seen.stated_resources:
            pod_level = self._requirements(self.written.resources, spec.resources, self.seen.resources)
            spec = replace(spec, stated_resources=pod_level)
        return replace(spec, resource_claims=spec.resource_claims or self.seen.resource_claims)

    def _takes(self, written: object, modelled: object, seen: object) -> bool:
        """Say whether the running pod's value of a single-valued field replaces ours."""
        return bool(seen) and seen != modelled and (self.is_current or not written)

    def classes(self, spec: TemplateSpec, snapshot: Snapshot) -> TemplateSpec:
        seen, written = self.seen, self.written
        has_own_number = not (seen.priority_class_name or spec.priority_class_name) and seen.priority
        if (
            self._takes(written.priority_class_name, spec.priority_class_name, seen.priority_class_name)
            or has_own_number
        ):
            found = (
                priority_class(seen.priority_class_name, snapshot[PRIORITY_CLASSES])
                if seen.priority_class_name
                else None
            )
            spec = replace(
                spec,
                priority_class_name=seen.priority_class_name,
                priority=found.value if found else seen.priority,
                preemption_policy=found.preemption_policy if found else seen.preemption_policy,
            )
        if self._takes(written.runtime_class_name, spec.runtime_class_name, seen.runtime_class_name):
            spec = replace(spec, runtime_class_name=seen.runtime_class_name, overhead=seen.overhead)
        if self._takes(not written.has_default_scheduler, spec.scheduler_name, seen.scheduler_name):
            spec = replace(spec, scheduler_name=seen.scheduler_name)
        return spec

    def node_rules(self, spec: TemplateSpec) -> TemplateSpec:
        seen, written = self.seen, self.written
        selector = seen.node_selector | spec.node_selector
        if self.is_current:
            selector |= {key: value for key, value in seen.node_selector.items() if key in written.node_selector}
        tolerations = spec.tolerations
        if self._shows_removals:
            stripped = uncovered(written.tolerations, seen.tolerations)
            tolerations = tuple(toleration for toleration in tolerations if toleration not in stripped)
        tolerations += uncovered(seen.tolerations, tolerations)
        nodes, required = spec.affinity.node_affinity, seen.affinity.node_affinity.required
        if required and required != nodes.required:
            nodes = replace(
                nodes, required=_both(nodes.required, required) if nodes.required and not self.is_current else required
            )
        return replace(
            spec, node_selector=selector, tolerations=tolerations, affinity=replace(spec.affinity, node_affinity=nodes)
        )

    def pod_rules(self, spec: TemplateSpec) -> TemplateSpec:
        def united(ours: PodAffinity, seen: PodAffinity) -> PodAffinity:
            return replace(
                ours, required=(*ours.required, *(term for term in seen.required if term not in ours.required))
            )

        ours, seen = spec.affinity, self.seen.affinity
        affinity = replace(
            ours,
            pod_affinity=united(ours.pod_affinity, seen.pod_affinity),
            pod_anti_affinity=united(ours.pod_anti_affinity, seen.pod_anti_affinity),
        )
        constraints = {
            (constraint.topology_key, constraint.when_unsatisfiable): constraint
            for constraint in spec.topology_spread_constraints
        }
        for constraint in self.seen.topology_spread_constraints:
            if self.is_current or (constraint.topology_key, constraint.when_unsatisfiable) not in constraints:
                constraints[constraint.topology_key, constraint.when_unsatisfiable] = constraint
        return replace(spec, affinity=affinity, topology_spread_constraints=tuple(constraints.values()))


def _both(first: NodeSelector, second: NodeSelector) -> NodeSelector:
    return NodeSelector(
        tuple(
            NodeSelectorTerm(one.match_expressions + other.match_expressions, one.match_fields + other.match_fields)
            for one in first.node_selector_terms
            for other in second.node_selector_terms
        )
    )


def _consistent(requests: Resources, limits: Resources) -> Requirements:
    """Make amounts that come from different pods valid together."""
    fixed = {name: amount for name, amount in requests.items() if must_equal_limit(name)}
    return Requirements(
        requests, {name: max(limit, requests.get(name, limit)) for name, limit in limits.items()} | fixed
    )


def _with_injected(spec: TemplateSpec, seen: PodSpec) -> TemplateSpec:
    """Add the injected containers. They keep their place, which matters for sidecars among init containers."""
    named = {container.name for container in spec.containers + spec.init_containers}

    def merged(ours: tuple[TemplateContainer, ...], theirs: tuple[Container, ...]) -> tuple[TemplateContainer, ...]:
        containers = list(ours)
        for index, container in enumerate(theirs):
            if container.name not in named:
                fields = {name: getattr(container, name) for name in Container.__struct_fields__}
                containers.insert(index, TemplateContainer(**fields, security_context=_ADMITTED))
        return tuple(containers)

    return replace(
        spec,
        containers=merged(spec.containers, seen.containers),
        init_containers=merged(spec.init_containers, seen.init_containers),
    )


def as_template(seen: PodSpec) -> TemplateSpec:
    """Return a running pod's spec as that of a template."""
    fields = {name: getattr(seen, name) for name in PodSpec.__struct_fields__}
    return _with_injected(replace(TemplateSpec(**fields), containers=(), init_containers=()), seen)


def _larger(first: TemplateSpec, second: TemplateSpec) -> TemplateSpec:
    """Merge two specs, with the containers of both and the larger of each amount."""

    def of_both(one: Requirements, other: Requirements) -> Requirements:
        return _consistent(largest([one.requests, other.requests]), largest([one.limits, other.limits]))

    theirs = {container.name: container.resources for container in second.containers + second.init_containers}
    spec = with_containers(
        _with_injected(first, second),
        lambda container: replace(
            container, resources=of_both(container.resources, theirs.get(container.name, container.resources))
        ),
    )
    has_pod_level = first.stated_resources or second.stated_resources
    return replace(spec, stated_resources=of_both(first.resources, second.resources) if has_pod_level else None)


def as_observed(
    written: TemplateSpec,
    modelled: TemplateSpec,
    siblings: Sequence[Sibling],
    snapshot: Snapshot,
    diagnostics: Diagnostics,
) -> list[TemplateSpec]:
    """The pods that may be created, given the template as written and as the known plugins leave it.

    There are several where the siblings were sent to different nodes. Those that differ only in size become one.
    """
    own, distinct = {container.name for container in written.containers}, []
    for seen, revision in siblings:
        if own <= {container.name for container in seen.containers}:  # or it is another workload's
            spec = _with_injected(modelled, seen)
            if revision is not Revision.OTHER:
                lesson = _Lesson(written, seen, revision is Revision.CURRENT, diagnostics)
                spec = lesson.pod_rules(lesson.node_rules(lesson.classes(lesson.resources(spec), snapshot)))
            if spec not in distinct:
                distinct.append(spec)
    if len(distinct) > 1:
        diagnostics.mark_inexact(
            "admission has changed the workload's pods in different ways; the count is for the most demanding pod",
            leans_low=True,
        )
    by_placement: dict[bytes, list[TemplateSpec]] = {}
    for spec in distinct:
        by_placement.setdefault(
            pack(replace(spec, containers=(), init_containers=(), stated_resources=None)), []
        ).append(spec)
    return [reduce(_larger, alike) for alike in list(by_placement.values())[:_MOST_PLACEMENTS]] or [modelled]


def differences(before: TemplateSpec, after: TemplateSpec) -> Iterator[str]:
    """What admission did that bears on the fit, for the notes."""
    ours = {container.name: container for container in before.containers + before.init_containers}
    containers = after.containers + after.init_containers
    yield from (f"container {container.name}" for container in containers if container.name not in ours)
    sized = [
        (f"container {container.name}", ours[container.name].resources, container.resources)
        for container in containers
        if container.name in ours
    ]
    for whose, old, new in [*sized, ("the pod", before.resources, after.resources)]:
        for side, was, now in (("request", old.requests, new.requests), ("limit", old.limits, new.limits)):
            for name in sorted(was.keys() | now.keys()):
                if was.get(name) != now.get(name) and (
                    side == "request" or old.requests.get(name) == new.requests.get(name)
                ):
                    yield f"a {side} of {now.get(name, ZERO)} {name} for {whose}"
    for key, value in after.node_selector.items() - before.node_selector.items():
        yield f"the node selector {key}={value}"
    for word, fewer, more in (("a", before, after), ("no", after, before)):
        for toleration in uncovered(more.tolerations, fewer.tolerations):
            yield f"{word} toleration of {described(toleration)}"
    for text, field in (
        (
            "other host ports",
            lambda spec: [
                port.host_port for one in spec.containers if one.name in ours for port in one.ports if port.host_port
            ],
        ),
        ("other node affinity", lambda spec: spec.affinity.node_affinity.required),
        ("other pod affinity", lambda spec: spec.affinity.pod_affinity.required),
        ("other pod anti-affinity", lambda spec: spec.affinity.pod_anti_affinity.required),
        ("other spread constraints", lambda spec: spec.hard_spread),
        (f"priority {after.priority or 0}", lambda spec: spec.priority or 0),
        (f"RuntimeClass {after.runtime_class_name}", lambda spec: spec.runtime_class_name),
    ):
        if field(before) != field(after):
            yield text
