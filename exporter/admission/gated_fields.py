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
    if version.is_known and not version.has(CONTAINER_RESTART_RULES):  # the rules are dropped
        return
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            for number, rule in enumerate(container.restart_policy_rules):
                if rule.action == "RestartAllContainers":
                    path = f"spec.{field}[{index}].restartPolicyRules[{number}].action"
                    yield (
                        RESTART_ALL_CONTAINERS,
                        f'{path}: Unsupported value: "{rule.action}": supported values: "Restart"',
                    )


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
