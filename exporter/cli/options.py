"""What the commands' flags have in common."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from exporter.cli.autoscaler_options import autoscaler_options
from exporter.cli.printing import show_line, warn
from exporter.cli.setting import F, setting
from exporter.cli.version_options import version_options
from exporter.cluster.snapshot import Snapshot
from exporter.model.config import ADMISSION_PLUGINS, COUNT_ON, AutoscalerConfig, ClusterConfig
from exporter.model.kinds import ON_DEMAND_KINDS
from exporter.model.missing import FORBIDDEN
from exporter.model.profile import Schedulers
from exporter.model.version import Version
from exporter.model.workload_kinds import FurtherKind

if TYPE_CHECKING:
    from exporter.api.connection import Connection
    from exporter.model.kinds import Kind

MAX_ADDED_NODES = 10_000


class Seconds(click.FloatRange):
    name = "seconds"

    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if not math.isfinite(seconds):
            self.fail(f"{value!r} is not a number of seconds", param, ctx)
        return seconds


def cluster_options(command: F) -> F:
    command = setting("--context", metavar="NAME", help="The kubeconfig's context to use.")(command)
    text = "Otherwise $KUBECONFIG, ~/.kube/config, or the pod's service account. serve prefers the account to ~/.kube."
    return setting("--kubeconfig", metavar="FILE", help=text)(command)


def files_options(command: F) -> F:
    """--from repeats, and files may also follow it, as a shell's wildcard leaves them."""
    return from_option(click.argument("more_files", nargs=-1, metavar="")(command))


def from_option(command: F) -> F:
    text = "Read the cluster from files or folders instead: YAML or JSON, gzipped or not, or a snapshot."
    return setting("--from", "files", metavar="FILE...", multiple=True, type=click.Path(readable=False), help=text)(
        command
    )


def all_files(files: tuple[str, ...], more_files: tuple[str, ...]) -> tuple[str, ...]:
    if more_files and not files:
        raise click.UsageError(f"unexpected argument {more_files[0]!r}")
    return files + more_files


def comma_separated(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.strip() for value in values for word in value.split(",") if word.strip())


def clone_counts(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    clones: dict[str, int] = {}
    for value in comma_separated(context, option, values):
        node, _, count = value.rpartition(":")
        if not (node and count.isascii() and count.isdecimal() and len(count) < 10):
            raise click.BadParameter(f"expected NODE:COUNT, such as worker-1:3, not {value!r}")
        clones[node] = clones.get(node, 0) + int(count)
    if sum(clones.values()) > MAX_ADDED_NODES:
        raise click.BadParameter(f"at most {MAX_ADDED_NODES:,} nodes can be added")
    return clones


class Words(click.ParamType[tuple[str, ...]]):
    """Some of a fixed few, separated by commas, in any case."""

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


def _schedulers(path: str | None, equivalent: tuple[str, ...]) -> Schedulers:
    if not (path or equivalent):
        return Schedulers()
    from exporter.files.scheduler_config import read_scheduler_config
    from exporter.schema.profiles import schedulers_of

    return schedulers_of(read_scheduler_config(path, warn) if path else {}, equivalent)


def config_options(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that describe the cluster. The command gets them as one `config`."""

    @setting(
        "--count-on",
        multiple=True,
        type=Words(*COUNT_ON),
        help=f"What the headroom includes, unless a probe says otherwise: {', '.join(COUNT_ON)}. "
        "By default a workload's headroom includes Placeholders and Autoscaler, and other questions include nothing.",
    )
    @setting(
        "--admission-plugins",
        multiple=True,
        type=Words(*ADMISSION_PLUGINS),
        help=f"Which of these the API server runs: {', '.join(ADMISSION_PLUGINS)}.",
    )
    @autoscaler_options
    @version_options
    @setting("--scheduler-config", metavar="FILE", help="The KubeSchedulerConfiguration that the scheduler runs with.")
    @setting(
        "--equivalent-scheduler",
        multiple=True,
        callback=comma_separated,
        metavar="NAME",
        help="A scheduler that filters nodes as the default one does.",
    )
    @functools.wraps(command)
    def with_config(
        count_on: Iterable[tuple[str, ...]],
        admission_plugins: Iterable[tuple[str, ...]],
        autoscaler: AutoscalerConfig,
        version: Version,
        scheduler_config: str | None,
        equivalent_scheduler: tuple[str, ...],
        **options: Any,
    ) -> None:
        plugins = frozenset(chain(*admission_plugins))
        counted_on = tuple(dict.fromkeys(chain(*count_on)))
        schedulers = _schedulers(options.pop("default_config", None) or scheduler_config, equivalent_scheduler)
        config = ClusterConfig(version, plugins, counted_on, autoscaler, schedulers)
        command(config=replace(config, workload_count_on=counted_on) if count_on else config, **options)

    return with_config


def connect(
    kubeconfig: str | None, context: str | None, warn: Callable[[str], object] = warn, *, to_serve: bool = False
) -> Connection:
    from exporter.api.connection import Connection
    from exporter.api.credentials import Login

    in_cluster = os.environ.get("CC_INCLUSTER", "").lower() == "true"
    login = Login(kubeconfig, context, in_cluster, prefers_service_account=to_serve)
    connection = Connection(login)
    if login.warning:
        warn(login.warning)
    return connection


def refused_kinds(snapshot: Snapshot) -> set[Kind[Any]]:
    """Leaves out the kinds that a support tool never collects. The answers that those bear on name them."""
    return {kind for kind, why in snapshot.unreadable.items() if why.endswith(FORBIDDEN)}


def warn_of_unreadable(kinds: Iterable[Kind[Any]], *, is_from_files: bool = False) -> None:
    """A question that needs a kind which few do has a doubt or an error that names it."""
    if kinds := [kind for kind in kinds if kind not in ON_DEMAND_KINDS and not isinstance(kind, FurtherKind)]:
        advice = (
            "a snapshot has them, if its user may list them" if is_from_files else "grant list on them to count them in"
        )
        warn(f"could not read {', '.join(sorted(kind.resource for kind in kinds))}; {advice}")


def show_progress(kind: Kind[Any] | None = None, count: int = 0) -> None:
    show_line(f"Reading {kind.plural}: {count:,}" if kind else "")
