"""The flags that repeat Cluster Autoscaler's own, and say where its objects are."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click
import durationpy
from cloup import option_group

from exporter.cli.setting import setting
from exporter.model.config import AutoscalerConfig

_DEFAULTS = AutoscalerConfig()
_MOST = 2**31 - 1
Command = Callable[..., None]


def _maximum(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})", text.strip(), re.ASCII)):
        raise click.BadParameter("expected MIN:MAX in whole numbers, such as 0:400")
    if int(match[1] or 0) > int(match[2]):
        raise click.BadParameter("the minimum is above the maximum")
    return int(match[2])


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float:
    """Parse a duration as Go writes it, or in seconds like the exporter's other times."""
    if not re.fullmatch(r"\d{1,9}|(\d{1,6}(\.\d+)?[hms]){1,3}", text := text.strip(), re.ASCII):
        raise click.BadParameter("expected a duration such as 15m or 1h30m, or a number of seconds")
    return float(text if text.isdecimal() else durationpy.from_str(text).total_seconds())


def _name(_context: click.Context, _option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}|", text):
        raise click.BadParameter(f"{text[:80]!r} is not a name that Kubernetes allows")
    return text


_WHERE = (
    setting(
        "--autoscaler-namespace",
        "autoscaler_namespace",
        default="",
        callback=_name,
        metavar="NAME",
        help="Look for the status ConfigMap in this namespace. The default is kube-system, or openshift-machine-api "
        "on OpenShift.",
    ),
    setting(
        "--status-config-map-name",
        "autoscaler_status_config_map",
        default=_DEFAULTS.status_config_map,
        callback=_name,
        metavar="NAME",
        help="Read the status from the ConfigMap of this name. An empty name reads no status.",
    ),
    setting(
        "--machine-namespace",
        "autoscaler_machine_namespace",
        default="",
        callback=_name,
        metavar="NAME",
        help="Read Cluster API's machine objects only in this namespace.",
    ),
)
_LIMITS = (
    setting(
        "--max-nodes-total",
        "autoscaler_max_nodes_total",
        type=click.IntRange(0, _MOST),
        metavar="N",
        help="Set this to Cluster Autoscaler's --max-nodes-total if its pod is not in the cluster. 0 means no limit.",
    ),
    setting(
        "--cores-total",
        "autoscaler_max_cores",
        callback=_maximum,
        metavar="MIN:MAX",
        help="Set this to Cluster Autoscaler's --cores-total if its pod is not in the cluster.",
    ),
    setting(
        "--memory-total",
        "autoscaler_max_memory_gib",
        callback=_maximum,
        metavar="MIN:MAX",
        help="Set this to Cluster Autoscaler's --memory-total, in GiB, if its pod is not in the cluster.",
    ),
    setting(
        "--expendable-pods-priority-cutoff",
        "autoscaler_priority_cutoff",
        type=click.IntRange(-_MOST - 1, _MOST),
        metavar="N",
        help="Pods below this priority get no new node. The default is that of Cluster Autoscaler's pod, or -10.",
    ),
    setting(
        "--max-node-provision-time",
        "autoscaler_max_node_provision_time",
        default="15m",
        callback=_seconds,
        metavar="TIME",
        help="Stop counting on any node autoscaler for a workload whose pods have been Pending for this long. "
        "0 means no limit.",
    ),
    setting(
        "--max-status-age",
        "autoscaler_max_status_age",
        default="10m",
        callback=_seconds,
        metavar="TIME",
        help="Treat the pools as unknown if the status is older than this. 0 means no limit.",
    ),
)


def _as_one_config(command: Command, options: tuple[Callable[[Command], Command], ...]) -> Command:
    @functools.wraps(command)
    def with_config(**given: Any) -> None:
        names = (known.name for known in fields(AutoscalerConfig) if f"autoscaler_{known.name}" in given)
        config = AutoscalerConfig(**{name: given.pop(f"autoscaler_{name}") for name in names})
        command(autoscaler=config, **given)

    return option_group("Cluster Autoscaler", *options)(with_config)


def autoscaler_location_options(command: Command) -> Command:
    """Add the options that say where the autoscaler's status is. The command gets them as one `autoscaler`."""
    return _as_one_config(command, _WHERE)


def autoscaler_options(command: Command) -> Command:
    return _as_one_config(command, (*_LIMITS, *_WHERE))
