"""The flags that describe the cluster's control plane, which every command has."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import click
from click.shell_completion import CompletionItem
from cloup import option_group

from exporter.cli.autoscaler_options import autoscaler_options
from exporter.cli.options import comma_separated
from exporter.cli.printing import warn
from exporter.cli.setting import FILE, setting
from exporter.cli.version_options import VERSION_OPTIONS
from exporter.model.config import ADMISSION_PLUGINS, COUNT_ON, AutoscalerConfig, ClusterConfig
from exporter.model.profile import Schedulers
from exporter.model.version import Version


class Words(click.ParamType[tuple[str, ...]]):
    """A value that lists some of the known words, separated by commas, in upper or lower case."""

    name = "names"

    def __init__(self, *known: str) -> None:
        self._by_spelling = {word.lower(): word for word in known}

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "NAME,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        words = [word.strip() for word in value.split(",") if word.strip()]
        for word in words:
            if word.lower() not in self._by_spelling:
                self.fail(f"{word!r} is not one of {', '.join(self._by_spelling.values())}", param, ctx)
        return tuple(self._by_spelling[word.lower()] for word in words)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return click.Choice(list(self._by_spelling.values())).shell_complete(ctx, param, incomplete)


def _schedulers(path: str | None, equivalent: tuple[str, ...]) -> Schedulers:
    if not (path or equivalent):
        return Schedulers()
    from exporter.files.scheduler_config import read_scheduler_config
    from exporter.schema.profiles import schedulers_of

    return schedulers_of(read_scheduler_config(path, warn) if path else {}, equivalent)


def config_options(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that describe the cluster. The command gets them as one `config`."""

    @option_group(
        "Cluster description",
        "Most clusters need none of these. They say what cannot be read from the API server.",
        setting(
            "--count-on",
            multiple=True,
            type=Words(*COUNT_ON),
            help="Say what counts as headroom besides free room: Placeholders (pods of negative priority), Preemption "
            "(all pods of lower priority) or Autoscaler (the nodes that it may add). By default, a workload counts on "
            "Placeholders and Autoscaler, and a bare pod or a scenario counts on nothing.",
        ),
        setting(
            "--node-types",
            type=FILE,
            metavar="FILE",
            help="Read the sizes and prices of the instance types that you can buy. They improve the counts under "
            "Karpenter, and add prices to answers.",
        ),
        setting(
            "--admission-plugins",
            multiple=True,
            type=Words(*ADMISSION_PLUGINS),
            help=f"Say which of these plugins the API server runs: {', '.join(ADMISSION_PLUGINS)}.",
        ),
        *VERSION_OPTIONS,
        setting(
            "--scheduler-config",
            type=FILE,
            metavar="FILE",
            help="Read the scheduler's profiles from this KubeSchedulerConfiguration.",
        ),
        setting(
            "--equivalent-scheduler",
            multiple=True,
            callback=comma_separated,
            metavar="NAME",
            help="Treat the scheduler of this name as filtering nodes like the default scheduler.",
        ),
        setting(
            "--custom-kind",
            multiple=True,
            metavar="KIND.GROUP:template=PATH:count=PATH",
            help="Say where a custom resource has its pod template and its number of pods.",
        ),
    )
    @autoscaler_options
    @functools.wraps(command)
    def with_config(
        count_on: Iterable[tuple[str, ...]],
        admission_plugins: Iterable[tuple[str, ...]],
        autoscaler: AutoscalerConfig,
        node_types: str | None,
        kubernetes_version: Version,
        feature_gates: dict[str, bool],
        scheduler_config: str | None,
        equivalent_scheduler: tuple[str, ...],
        custom_kind: tuple[str, ...],
        **options: Any,
    ) -> None:
        plugins = frozenset(chain(*admission_plugins))
        counted_on = tuple(dict.fromkeys(chain(*count_on)))
        schedulers = _schedulers(options.pop("default_config", None) or scheduler_config, equivalent_scheduler)
        version = replace(kubernetes_version, gates=frozenset(feature_gates.items()))
        config = ClusterConfig(version, plugins, counted_on, autoscaler, schedulers)
        if node_types:
            from exporter.files.node_types import read_node_types

            config = replace(config, node_types=read_node_types(node_types))
        if custom_kind:
            from exporter.workloads.custom_kinds import parse_custom_kinds

            config = replace(config, custom_kinds=parse_custom_kinds(custom_kind))
        command(config=replace(config, workload_count_on=counted_on) if count_on else config, **options)

    return with_config
