"""The optional plugins that add tolerations: PodTolerationRestriction and ExtendedResourceToleration."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.quota import is_best_effort
from exporter.model.config import EXTENDED_RESOURCE_TOLERATION, POD_TOLERATION_RESTRICTION, ClusterConfig
from exporter.model.meta import from_json
from exporter.model.objects import DEFAULT_TOLERATIONS, TOLERATIONS_WHITELIST, Namespace
from exporter.model.pod import Taint, TemplateSpec, Toleration
from exporter.model.requests import is_extended, of_containers

_MEMORY_PRESSURE = Toleration("node.kubernetes.io/memory-pressure", "Exists", effect="NoSchedule")


def _covers(wide: Toleration, narrow: Toleration) -> bool:
    """Whether the first tolerates every taint that the second does."""
    return (
        wide.key in ("", narrow.key)
        and wide.effect in ("", narrow.effect)
        and (
            wide.operator == "Exists"
            or ((wide.operator or "Equal") == (narrow.operator or "Equal") and wide.value == narrow.value)
        )
    )


def uncovered(tolerations: Iterable[Toleration], by: Sequence[Toleration]) -> tuple[Toleration, ...]:
    return tuple(toleration for toleration in tolerations if not any(_covers(held, toleration) for held in by))


def described(toleration: Toleration) -> str:
    return str(Taint(toleration.key or "*", toleration.value, toleration.effect or "*"))


def _annotated(namespace: Namespace, key: str) -> list[Toleration]:
    try:
        return from_json((namespace.annotation(key) or "[]").encode(), list[Toleration] | None) or []  # type: ignore[arg-type]
    except msgspec.DecodeError as error:
        raise RefusedError(
            f"the namespace's annotation {key} is not a list of tolerations: {error}", by="Namespace"
        ) from error


def _with(spec: TemplateSpec, tolerations: list[Toleration], plugin: str, diagnostics: Diagnostics) -> TemplateSpec:
    new = uncovered(tolerations, spec.tolerations)
    if worth_telling := [toleration for toleration in new if toleration != _MEMORY_PRESSURE]:
        diagnostics.note(f"{plugin} adds a toleration of {', '.join(map(described, worth_telling))}")
    return replace(spec, tolerations=(*spec.tolerations, *new))


def with_plugin_tolerations(
    spec: TemplateSpec, namespace: Namespace, config: ClusterConfig, diagnostics: Diagnostics
) -> TemplateSpec:
    if POD_TOLERATION_RESTRICTION in config.admission_plugins:
        defaults = _annotated(namespace, DEFAULT_TOLERATIONS)
        defaults += [] if is_best_effort(spec, config.version) else [_MEMORY_PRESSURE]
        spec = _with(spec, defaults, POD_TOLERATION_RESTRICTION, diagnostics)
    if EXTENDED_RESOURCE_TOLERATION in config.admission_plugins:
        names = sorted(filter(is_extended, of_containers(spec, "requests")))
        tolerations = [Toleration(name, "Exists", effect="NoSchedule") for name in names]
        spec = _with(spec, tolerations, EXTENDED_RESOURCE_TOLERATION, diagnostics)
    return spec


def check_whitelist(spec: TemplateSpec, namespace: Namespace, config: ClusterConfig, diagnostics: Diagnostics) -> None:
    if POD_TOLERATION_RESTRICTION not in config.admission_plugins:
        return
    whitelist = _annotated(namespace, TOLERATIONS_WHITELIST)
    for toleration in spec.tolerations if whitelist else ():
        allowing = [
            annotated
            for annotated in whitelist
            if _covers(annotated, toleration) and _is_spelt_for(annotated, toleration)
        ]
        if not allowing:
            raise RefusedError(
                "pod tolerations (possibly merged with namespace default tolerations) "
                "conflict with its namespace whitelist",
                by="Namespace",
            )
        if all(annotated.effect == "NoExecute" and annotated.toleration_seconds is not None for annotated in allowing):
            diagnostics.mark_inexact("the namespace's whitelist bounds tolerationSeconds, which is not modelled")


def _is_spelt_for(allowed: Toleration, toleration: Toleration) -> bool:
    """A toleration that leaves out `operator: Equal` passes only an entry with Exists, or its own exact copy."""
    is_copy = (allowed.key, allowed.operator, allowed.effect) == (toleration.key, "", toleration.effect)
    return bool(toleration.operator) or allowed.operator == "Exists" or is_copy
