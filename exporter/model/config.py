"""How the control plane is set up, as far as that changes an answer and no API object tells."""

from __future__ import annotations

from dataclasses import dataclass, field

from exporter.model.version import Version

POD_NODE_SELECTOR = "PodNodeSelector"
POD_TOLERATION_RESTRICTION = "PodTolerationRestriction"
EXTENDED_RESOURCE_TOLERATION = "ExtendedResourceToleration"
ADMISSION_PLUGINS = (EXTENDED_RESOURCE_TOLERATION, POD_NODE_SELECTOR, POD_TOLERATION_RESTRICTION)

PLACEHOLDERS = "Placeholders"
PREEMPTION = "Preemption"
COUNT_ON = (PLACEHOLDERS, PREEMPTION)


@dataclass(frozen=True)
class ClusterConfig:
    """Every snapshot carries one, so each step of the pipeline and every what-if sees the same."""

    version: Version = field(default_factory=Version)
    admission_plugins: frozenset[str] = frozenset()  # enabled beyond the API server's defaults
    count_on: tuple[str, ...] = ()  # for a probe that has no countOn of its own
