"""What a scheduler's configuration changes about a count."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from exporter.model.pod import NodeAffinity, PodSpec, SpreadConstraint
from exporter.model.requests import is_extended

DEFAULT_SCHEDULER = "default-scheduler"
LEAST_ALLOCATED, MOST_ALLOCATED, BY_RATIO = "LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"

FILTERS = (
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"),
    *("VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "VolumeZone", "PodTopologySpread"),
    *("InterPodAffinity", "DynamicResources", "NodeDeclaredFeatures"),
)
SCORE_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
}
SYSTEM_SPREAD = (
    SpreadConstraint(3, "kubernetes.io/hostname", "ScheduleAnyway"),
    SpreadConstraint(5, "topology.kubernetes.io/zone", "ScheduleAnyway"),
)


@dataclass(frozen=True, eq=False)
class Scoring:
    weights: Mapping[str, int] = field(default_factory=lambda: SCORE_WEIGHTS)  # of the plugins that are enabled
    strategy: str = LEAST_ALLOCATED
    resources: tuple[tuple[str, int], ...] = (("cpu", 1), ("memory", 1))  # with their weights
    shape: tuple[tuple[int, int], ...] = ()  # for BY_RATIO: utilization, and its score out of 10
    is_known: bool = True  # False where something else has a say, such as an extender

    @property
    def packs(self) -> bool:
        """Whether fuller nodes score higher."""
        rises = self.strategy == MOST_ALLOCATED or (self.strategy == BY_RATIO and self.shape[-1][1] > self.shape[0][1])
        return rises and "NodeResourcesFit" in self.weights


@dataclass(frozen=True, eq=False)
class Profile:
    filters: tuple[str, ...] = FILTERS  # in the order in which they run
    pre_filters: frozenset[str] = frozenset(FILTERS)
    preempts: bool = True
    added_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    ignored_resources: frozenset[str] = frozenset()
    ignored_groups: frozenset[str] = frozenset()
    default_spread: tuple[SpreadConstraint, ...] = SYSTEM_SPREAD
    scoring: Scoring = field(default_factory=Scoring)
    filtering_extenders: tuple[frozenset[str], ...] = ()  # each with the resources that it manages
    unknown_plugins: tuple[str, ...] = ()

    def ignores(self, resource: str) -> bool:
        is_listed = resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_groups
        return is_listed and is_extended(resource)

    @cached_property
    def hard_default_spread(self) -> tuple[SpreadConstraint, ...]:
        hard = tuple(
            constraint for constraint in self.default_spread if constraint.when_unsatisfiable == "DoNotSchedule"
        )
        return hard if "PodTopologySpread" in self.filters else ()


DEFAULT_PROFILE = Profile()


@dataclass(frozen=True, eq=False)
class Schedulers:
    """The schedulers whose rules are known, by the name that pods give."""

    profiles: Mapping[str, Profile] = field(default_factory=lambda: {DEFAULT_SCHEDULER: DEFAULT_PROFILE})

    def knows(self, spec: PodSpec) -> bool:
        return (spec.scheduler_name or DEFAULT_SCHEDULER) in self.profiles

    def profile_of(self, spec: PodSpec) -> Profile:
        """Return a pod's profile. For a scheduler that is not known, it is the default one's."""
        return self.profiles.get(spec.scheduler_name) or self.profiles[DEFAULT_SCHEDULER]

    @property
    def are_default(self) -> bool:
        return self.profiles == {DEFAULT_SCHEDULER: DEFAULT_PROFILE}

    @cached_property
    def spread_by_default(self) -> bool:
        return any(profile.hard_default_spread for profile in self.profiles.values())
