"""The flags that say where the cluster is, and the types of values that several commands take."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import click
from cloup import option_group

from exporter.cli.config_file import config_file_option
from exporter.cli.setting import FILE, F, option, setting

MAX_ADDED_NODES = 10_000
_MAX_AGE = "max_snapshot_age"
_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "": 1}


class Seconds(click.FloatRange):
    name = "seconds"

    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if not math.isfinite(seconds):
            self.fail(f"{value!r} is not a number of seconds", param, ctx)
        return seconds


def _keep_max_age(context: click.Context, _option: click.Parameter, text: str | None) -> None:
    if text is None:
        return
    if not (age := re.fullmatch(r"([1-9][0-9]{0,8})([dhms]?)", text)):
        raise click.BadParameter(f"expected a time such as 90s, 15m, 2h or 1d, not {text!r}")
    context.meta[_MAX_AGE] = int(age[1]) * _UNIT_SECONDS[age[2]]


def max_snapshot_age() -> int | None:
    """Return the running command's --max-snapshot-age, in seconds."""
    context = click.get_current_context(silent=True)
    return context.meta.get(_MAX_AGE) if context else None


from_option = setting(
    "--from",
    "files",
    metavar="FILE...",
    multiple=True,
    type=FILE,
    help="Read the cluster from files instead of an API server: a snapshot, kubectl's YAML or JSON, or a support "
    "bundle. Each may be a file, a folder, an archive, or - for standard input.",
)
max_age_option = setting(
    "--max-snapshot-age",
    metavar="AGE",
    callback=_keep_max_age,
    expose_value=False,
    help="Exit with 2 unless --from names a snapshot that is at most this old, such as 90s, 15m or 2h.",
)
# --from repeats, and files may also follow it, as a shell's wildcard leaves them.
more_files_argument = click.argument("more_files", nargs=-1, metavar="", type=FILE)


def access_options(*further: Callable[[Any], Any]) -> Callable[[F], F]:
    """Add the options that say where the cluster is, with those that only some commands have."""
    return option_group(
        "Cluster access",
        setting(
            "--kubeconfig",
            type=FILE,
            metavar="FILE",
            help="Use this kubeconfig. The default is $KUBECONFIG, then ~/.kube/config, then the pod's service "
            "account. `serve` prefers the service account to ~/.kube/config.",
        ),
        setting("--context", metavar="NAME", help="Use this context of the kubeconfig instead of the current one."),
        *further,
        config_file_option,
    )


def output_option(*formats: str, text: str) -> Callable[[F], F]:
    return option("-o", "--output", type=click.Choice(formats), metavar="FORMAT", help=text)


def all_files(files: tuple[str, ...], more_files: tuple[str, ...]) -> tuple[str, ...]:
    if more_files and not files:
        raise click.UsageError(f"unexpected argument {more_files[0]!r}")
    return files + more_files


def comma_separated(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.strip() for value in values for word in value.split(",") if word.strip())


def clone_counts(context: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    clones: dict[str, int] = {}
    for value in comma_separated(context, param, values):
        node, _, count = value.rpartition(":")
        if not (node and count.isascii() and count.isdecimal() and len(count) < 10):
            raise click.BadParameter(f"expected NODE:COUNT, such as worker-1:3, not {value!r}")
        clones[node] = clones.get(node, 0) + int(count)
    if sum(clones.values()) > MAX_ADDED_NODES:
        raise click.BadParameter(f"at most {MAX_ADDED_NODES:,} nodes can be added")
    return clones


add_nodes_option = option(
    "--add-nodes",
    multiple=True,
    callback=clone_counts,
    metavar="NODE:COUNT",
    help="Answer as if the cluster had COUNT more nodes like this one, running only their DaemonSet pods.",
)
