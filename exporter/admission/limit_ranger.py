"""The LimitRanger plugin: defaults for what a container leaves out, and bounds on what it states."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.defaults import with_containers
from exporter.admission.diagnostics import Diagnostics, RefusedError, aggregate
from exporter.model.objects import LimitRange, LimitRangeItem
from exporter.model.pod import Container, PodSpec, Requirements, TemplateSpec
from exporter.model.quantity import ZERO, Resources
from exporter.model.requests import of_pod


class ContainerDefaults(NamedTuple):
    source: str
    requests: Resources
    limits: Resources


def _items(limit_range: LimitRange, of_type: str) -> list[LimitRangeItem]:
    return [item for item in limit_range.spec.limits or () if item.type == of_type]


def container_defaults(limit_range: LimitRange) -> ContainerDefaults:
    requests: Resources = {}
    limits: Resources = {}
    for item in _items(limit_range, "Container"):
        limits |= item.max | item.default
        requests |= item.min | item.max | item.default | item.default_request
    return ContainerDefaults(limit_range.metadata.name, requests, limits)


def with_limit_range_defaults(
    spec: TemplateSpec, limit_ranges: list[LimitRange], diagnostics: Diagnostics
) -> TemplateSpec:
    # Where ranges disagree the API server picks at random; the largest request goes first here, to lean low.
    offers = sorted(
        map(container_defaults, limit_ranges),
        key=lambda offer: (offer.requests.get("cpu", ZERO), offer.requests.get("memory", ZERO)),
        reverse=True,
    )

    def filled(container: Container, side: str) -> Resources:
        stated: Resources = getattr(container.resources, side)
        taken: Resources = {}
        for offer in offers:
            for name, amount in getattr(offer, side).items():
                if name in stated:
                    continue
                if name not in taken:
                    taken[name] = amount
                    if side == "requests":
                        diagnostics.note(
                            f"LimitRange {offer.source} gives container {container.name} "
                            f"its default request of {amount} {name}"
                        )
                elif taken[name] != amount:
                    diagnostics.mark_inexact(
                        f"LimitRanges disagree on the default {side}.{name}, and the API server may use either",
                        leans_low=True,
                    )
        return stated | taken

    if not offers:
        return spec
    return with_containers(
        spec,
        lambda written: replace(
            written, resources=Requirements(filled(written, "requests"), filled(written, "limits"))
        ),
    )


def _violations(item: LimitRangeItem, requests: Resources, limits: Resources) -> Iterator[str]:
    for name, least in sorted(item.min.items()):
        rule = f"minimum {name} usage per {item.type} is {least}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[name] < least:
            yield f"{rule}, but request is {requests[name]}"
        elif limits.get(name, least) < least:
            yield f"{rule}, but limit is {limits[name]}"
    for name, most in sorted(item.max.items()):
        rule = f"maximum {name} usage per {item.type} is {most}"
        if name not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[name] > most:
            yield f"{rule}, but limit is {limits[name]}"
        elif requests.get(name, most) > most:
            yield f"{rule}, but request is {requests[name]}"
    for name, ratio in sorted(item.max_limit_request_ratio.items()):
        rule = f"{name} max limit to request ratio per {item.type} is {ratio}"
        if not requests.get(name):
            yield f"{rule}, but no request is specified or request is 0"
        elif not limits.get(name):
            yield f"{rule}, but no limit is specified or limit is 0"
        # In floating point on purpose: the API server decides the boundary that way.
        elif (observed := limits[name].milli / requests[name].milli) * 1000 > ratio.milli:
            yield f"{rule}, but provided ratio is {observed:f}"


def _claim_violations(item: LimitRangeItem, requests: Resources) -> Iterator[str]:
    yield from _violations(LimitRangeItem(item.type, min=item.min), requests, {})
    for name, most in sorted(item.max.items()):
        if requests.get(name, ZERO) > most:
            yield f"maximum {name} usage per {item.type} is {most}, but request is {requests[name]}"


def check_bounds(spec: PodSpec, limit_ranges: list[LimitRange]) -> None:
    for limit_range in limit_ranges:
        errors: list[str] = []
        for item in limit_range.spec.limits or ():
            if item.type == "Container":
                for container in spec.containers + spec.init_containers:
                    errors += _violations(item, container.resources.requests, container.resources.limits)
            elif item.type == "Pod":
                errors += _violations(item, of_pod(spec, "requests"), of_pod(spec, "limits"))
        if errors:
            raise RefusedError(aggregate(errors), by="LimitRange")
    claims = [volume.ephemeral.volume_claim_template for volume in spec.volumes if volume.ephemeral]
    for limit_range in limit_ranges:
        for claim in claims:
            items = _items(limit_range, "PersistentVolumeClaim")
            if errors := [error for item in items for error in _claim_violations(item, claim.spec.resources.requests)]:
                raise RefusedError(aggregate(errors), by="LimitRange")
