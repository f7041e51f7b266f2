"""The fields of a pod that only some versions and feature gates admit."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.admission.diagnostics import Diagnostics
from exporter.model.features import (
    CONTAINER_RESTART_RULES,
    RESTART_ALL_CONTAINERS,
    USER_NAMESPACE_HOST_NETWORK,
    Feature,
)
from exporter.model.pod import TemplateSpec
from exporter.model.version import Version


def _needs(spec: TemplateSpec, version: Version) -> Iterator[tuple[Feature, str]]:
    """Each with the API server's words for its absence."""
    if spec.host_network and not spec.host_users:
        yield USER_NAMESPACE_HOST_NETWORK, "spec.hostNetwork: Forbidden: when `hostUsers` is false"
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            path, policy = f"spec.{field}[{index}].restartPolicy", container.restart_policy
            if policy and field == "containers":
                yield CONTAINER_RESTART_RULES, f"{path}: Forbidden: may not be set for non-init containers"
            elif policy and not container.is_sidecar:
                yield CONTAINER_RESTART_RULES, f'{path}: Unsupported value: "{policy}": supported values: "Always"'
            for number, rule in enumerate(container.restart_policy_rules):
                if rule.action == "RestartAllContainers" and version.has(CONTAINER_RESTART_RULES):
                    problem = f'Unsupported value: "{rule.action}": supported values: "Restart"'
                    yield RESTART_ALL_CONTAINERS, f"{path}Rules[{number}].action: {problem}"


def gated_field_errors(spec: TemplateSpec, version: Version, diagnostics: Diagnostics) -> Iterator[str]:
    for feature, error in _needs(spec, version):
        if version.has(feature):
            continue
        if version.is_known or feature.since is None or not version.allows(feature):
            yield error
        else:
            diagnostics.mark_inexact(
                f"{error.partition(':')[0]} needs Kubernetes 1.{feature.since}, and the files name no version; "
                "give --kubernetes-version"
            )
