"""From a KubeSchedulerConfiguration to the profiles that it gives, merged with the defaults as the scheduler does."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from msgspec import structs

from exporter.model.errors import shown
from exporter.model.pod import SpreadConstraint
from exporter.model.profile import (
    BY_RATIO,
    DEFAULT_PROFILE,
    DEFAULT_SCHEDULER,
    FILTERS,
    LEAST_ALLOCATED,
    MOST_ALLOCATED,
    SCORE_WEIGHTS,
    SYSTEM_SPREAD,
    Profile,
    Schedulers,
    Scoring,
)
from exporter.model.words import did_you_mean
from exporter.schema.reader import Reader, check_size, invalid
from exporter.schema.scheduler_config import (
    ALL,
    ARGS,
    Configuration,
    Extender,
    PluginReference,
    PluginSet,
    ScoringStrategy,
    SpreadArgs,
    WrittenProfile,
)
from exporter.schema.selectors import check_node_affinity, check_spread
from exporter.schema.values import one_of

_DEFAULT_PLUGINS = (
    *FILTERS,
    *("SchedulingGates", "PrioritySort", "DefaultPreemption", "NodeResourcesBalancedAllocation", "ImageLocality"),
    "DefaultBinder",
)
_KNOWN_PLUGINS = frozenset((*_DEFAULT_PLUGINS, "GangScheduling"))  # a pod in a gang has a doubt of its own

Weights = dict[str, int]  # by plugin, in order


def _weights(plugins: Iterable[PluginReference]) -> Weights:
    return {plugin.name: plugin.weight or 1 for plugin in plugins}


def _kept(plugins: Weights, changes: PluginSet) -> Weights:
    disabled = _weights(changes.disabled)
    return {} if ALL in disabled else {name: weight for name, weight in plugins.items() if name not in disabled}


def _at_point(everywhere: Weights, changes: PluginSet) -> Weights:
    """A plugin that is enabled both here and by multiPoint runs first. One that is enabled only here runs last."""
    kept, own = _kept(everywhere, changes), _weights(changes.enabled)
    return {name: 0 for name in own if name in kept} | kept | own


def _arguments(written: WrittenProfile, path: str) -> dict[str, tuple[Any, str]]:
    """Return the arguments of each plugin that takes any, with their path."""
    found: dict[str, tuple[Any, str]] = {}
    for index, plugin_config in enumerate(written.plugin_config):
        at = f"{path}.pluginConfig[{index}]"
        if plugin_config.name in found:
            raise invalid(f"{at}.name", f"{plugin_config.name} is configured twice")
        if plugin_config.name in ARGS:
            found[plugin_config.name] = (
                Reader({}).read(plugin_config.args or {}, ARGS[plugin_config.name], f"{at}.args"),
                f"{at}.args",
            )
        elif plugin_config.name not in _KNOWN_PLUGINS and (advice := did_you_mean(plugin_config.name, ARGS, 0.9)):
            raise invalid(f"{at}.name", f"unknown plugin {shown(plugin_config.name)}{advice}")
    return {name: (view(), path) for name, view in ARGS.items()} | found


def _default_spread(args: SpreadArgs, path: str) -> tuple[SpreadConstraint, ...]:
    one_of(args.defaulting_type, ("System", "List"), f"{path}.defaultingType")
    if args.defaulting_type == "System":
        if args.default_constraints:
            raise invalid(f"{path}.defaultingType", "must be List when there are defaultConstraints")
        return SYSTEM_SPREAD
    for index, constraint in enumerate(args.default_constraints):
        if constraint.label_selector:
            raise invalid(
                f"{path}.defaultConstraints[{index}].labelSelector",
                "must be left out; the scheduler works it out for each pod",
            )
    constraints = tuple(structs.replace(constraint, match_label_keys=()) for constraint in args.default_constraints)
    check_spread(constraints, f"{path}.defaultConstraints")
    return constraints


def _scoring(strategy: ScoringStrategy, weights: Weights, path: str) -> Scoring:
    one_of(strategy.type, (LEAST_ALLOCATED, MOST_ALLOCATED, BY_RATIO), f"{path}.type")
    for index, resource in enumerate(strategy.resources):
        if not 0 <= resource.weight <= 100:
            raise invalid(f"{path}.resources[{index}].weight", "must be from 1 to 100")
    shape = tuple(
        (shape_point.utilization, shape_point.score) for shape_point in strategy.requested_to_capacity_ratio.shape
    )
    if strategy.type == BY_RATIO and not (shape and all(one[0] < other[0] for one, other in pairwise(shape))):
        raise invalid(f"{path}.requestedToCapacityRatio.shape", "needs points with rising utilization")
    resources = tuple((resource.name, resource.weight or 1) for resource in strategy.resources) or Scoring.resources
    return Scoring(weights, strategy.type, resources, shape)


def _profile(written: WrittenProfile, extenders: tuple[Extender, ...], path: str) -> Profile:
    plugins, arguments = written.plugins, _arguments(written, path)
    defaults = {name: SCORE_WEIGHTS.get(name, 1) for name in _DEFAULT_PLUGINS}
    everywhere = _kept(defaults, plugins.multi_point) | _weights(plugins.multi_point.enabled)
    enabled = {each.name for point in structs.astuple(plugins) for each in point.enabled}

    (fit, fit_path), (affinity, affinity_path) = arguments["NodeResourcesFit"], arguments["NodeAffinity"]
    check_node_affinity(affinity.added_affinity, f"{affinity_path}.addedAffinity")
    scoring = _scoring(fit.scoring_strategy, _at_point(everywhere, plugins.score), f"{fit_path}.scoringStrategy")
    balanced = {resource.name for resource in arguments["NodeResourcesBalancedAllocation"][0].resources}
    has_other_scores = (
        affinity.added_affinity.preferred
        or any(extender.prioritize_verb for extender in extenders)
        or balanced not in (set(), {"cpu", "memory"})
    )
    # An extender's ignored resources replace the profile's own.
    by_extenders = [
        one.name for extender in extenders for one in extender.managed_resources if one.ignored_by_scheduler
    ]
    return Profile(
        filters=tuple(name for name in _at_point(everywhere, plugins.filter) if name in FILTERS),
        pre_filters=frozenset(_at_point(everywhere, plugins.pre_filter)),
        preempts="DefaultPreemption" in _at_point(everywhere, plugins.post_filter),
        added_affinity=affinity.added_affinity,
        ignored_resources=frozenset(by_extenders or fit.ignored_resources),
        ignored_groups=frozenset(fit.ignored_resource_groups),
        default_spread=_default_spread(*arguments["PodTopologySpread"]),
        scoring=replace(scoring, is_known=not has_other_scores),
        filtering_extenders=tuple(
            frozenset(one.name for one in extender.managed_resources) for extender in extenders if extender.filter_verb
        ),
        unknown_plugins=tuple(sorted(enabled - _KNOWN_PLUGINS)),
    )


def read_profiles(data: object) -> dict[str, Profile]:
    check_size(data, "")
    written = Reader({}).read(data, Configuration, "")
    profiles: dict[str, Profile] = {}
    for index, written_profile in enumerate(written.profiles or (WrittenProfile(),)):
        path, name = f"profiles[{index}]", written_profile.scheduler_name or DEFAULT_SCHEDULER
        if written.profiles[1:] and not written_profile.scheduler_name:
            raise invalid(f"{path}.schedulerName", "is required when there are several profiles")
        if name in profiles:
            raise invalid(f"{path}.schedulerName", f"another profile is named {shown(name)}")
        profiles[name] = _profile(written_profile, written.extenders, path)
    return profiles


def schedulers_of(profiles: dict[str, Profile], equivalent: Iterable[str]) -> Schedulers:
    """Return the cluster's schedulers. A file without the default profile is a second scheduler's."""
    default = profiles.get(DEFAULT_SCHEDULER, DEFAULT_PROFILE)
    alike = replace(default, scoring=replace(default.scoring, is_known=False))
    return Schedulers(dict.fromkeys(equivalent, alike) | {DEFAULT_SCHEDULER: default} | profiles)
