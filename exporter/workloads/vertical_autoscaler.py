"""Gives a new pod the requests that its VerticalPodAutoscaler recommends, as that autoscaler's webhook does."""

import dataclasses
from typing import TypeVar

from msgspec.structs import replace

from exporter.admission.defaults import with_container_defaults
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.limit_ranger import with_limit_range_defaults
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.meta import Meta
from exporter.model.objects import LimitRange
from exporter.model.pod import Container, PodSpec, Requirements
from exporter.model.pod_autoscalers import VPA, ContainerPolicy
from exporter.model.quantity import Quantity, Resources
from exporter.workloads.revisions import NextPod

SpecT = TypeVar("SpecT", bound=PodSpec)


def _names_by_target(autoscalers: Catalog[VPA]) -> dict[str, dict[tuple[str, str], str]]:
    """Index the autoscalers that act, by namespace and target. Of several for one workload, the oldest does."""
    acting = sorted(
        (meta.creation_timestamp or "~", meta.name, meta.namespace, vpa.spec.target_ref.kind, vpa.spec.target_ref.name)
        for vpa in autoscalers
        if not vpa.is_off and vpa.status.recommendation.container_recommendations and (meta := vpa.metadata)
    )
    by_target: dict[str, dict[tuple[str, str], str]] = {}
    for _, name, namespace, kind, target in acting:
        by_target.setdefault(namespace, {}).setdefault((kind, target), name)
    return by_target


def has_vertical_autoscalers(namespace: str, snapshot: Snapshot) -> bool:
    return namespace in snapshot[kinds.VPAS].derived(_names_by_target)


def vertical_autoscaler_of(kind: str, meta: Meta, snapshot: Snapshot) -> VPA | None:
    """Return the autoscaler that sizes a workload's new pods. It targets the workload, or the workload's owner."""
    by_target, owner = snapshot[kinds.VPAS].derived(_names_by_target).get(meta.namespace, {}), meta.controller
    name = by_target.get((kind, meta.name)) or (owner and by_target.get((owner.kind, owner.name)))
    return snapshot[kinds.VPAS].get(name, meta.namespace) if name else None


def _times(amount: Quantity, numerator: Quantity, denominator: Quantity, resource: str) -> Quantity:
    milli = amount.milli * numerator.milli // denominator.milli
    return Quantity(milli if resource == "cpu" else milli // 1000 * 1000, amount.style)


def _resized(old: Requirements, target: Resources, policy: ContainerPolicy, ranges: list[LimitRange]) -> Requirements:
    requests, limits = dict(old.requests), dict(old.limits)
    bounds = [item for limit_range in ranges for item in limit_range.spec.limits or () if item.type == "Container"]
    for name in filter(target.__contains__, policy.controlled_resources):
        request, limit = max(target[name], policy.min_allowed.get(name, target[name])), old.limits.get(name)
        request, was = min(request, policy.max_allowed.get(name, request)), old.requests.get(name) or limit
        for item in bounds:
            if limit and was and name in item.max:  # so that the limit, which grows with the request, stays within it
                request = min(request, _times(item.max[name], was, limit, name))
            request = max(request, item.min.get(name, request))
        if limit and was and policy.controlled_values == "RequestsAndLimits":
            limits[name] = max(request, _times(limit, request, was, name))
        requests[name] = min(request, limits.get(name) or request)
    return Requirements(requests, limits)


def as_recommended(pod: NextPod, vpa: VPA, snapshot: Snapshot, diagnostics: Diagnostics) -> NextPod:
    """Resize the pod, and the running pods too, so that their earlier sizes are not taken for a webhook's work."""
    ranges, policies = snapshot[kinds.LIMIT_RANGES].in_namespace(vpa.metadata.namespace), vpa.spec.resource_policy
    targets = {each.container_name: each.target for each in vpa.status.recommendation.container_recommendations}

    def resized_container(container: Container) -> Container:
        policy, target = policies.of(container.name), targets.get(container.name, {})
        if policy.mode in ("Off", False):
            return container
        return replace(container, resources=_resized(container.resources, target, policy, ranges))

    def resized(spec: SpecT) -> SpecT:
        return replace(spec, containers=tuple(map(resized_container, spec.containers)))

    diagnostics.note(f"the count uses the requests that the VerticalPodAutoscaler {vpa.metadata.name} recommends")
    written = with_limit_range_defaults(with_container_defaults(pod.template.spec), ranges, diagnostics)
    return dataclasses.replace(
        pod,
        template=replace(pod.template, spec=resized(written)),
        siblings=[sibling._replace(spec=resized(sibling.spec)) for sibling in pod.siblings],
    )
