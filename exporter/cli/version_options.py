"""The flags that say which Kubernetes the cluster runs."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from exporter.cli.printing import warn
from exporter.cli.setting import setting
from exporter.model.features import FEATURES
from exporter.model.version import Version
from exporter.model.words import did_you_mean

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}  # as Go reads them


def _version(_context: click.Context, _option: click.Parameter, text: str | None) -> Version:
    if text and not re.fullmatch(r"v?1\.\d{1,4}(\.\d{1,4}([-+]\S{0,100})?|\+)?", text.strip(), re.ASCII):
        raise click.BadParameter(f"expected a version such as 1.36.2, not {text!r}")
    return Version.parse((text or "").strip())


def _gates(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, bool]:
    """Parse --feature-gates. A whole list may be pasted, so a gate that bears on no count is passed over."""
    gates: dict[str, bool] = {}
    by_spelling = {name.lower(): name for name in FEATURES}
    for entry in filter(str.strip, ",".join(values).split(",")):
        name, _, value = (part.strip() for part in entry.partition("="))
        if value.lower() not in _BOOLEANS:
            raise click.BadParameter(f"expected NAME=true or NAME=false, not {entry.strip()!r}")
        if name in ("AllAlpha", "AllBeta"):
            raise click.BadParameter(f"name each gate instead of {name}")
        if name.lower() in by_spelling:
            gates[by_spelling[name.lower()]] = _BOOLEANS[value.lower()]
        elif advice := did_you_mean(name, FEATURES, 0.9):
            raise click.BadParameter(f"unknown gate {name!r}{advice}")
        else:
            warn(f"--feature-gates: {name[:80]!r} is not modelled, and is ignored")
    return gates


def version_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe the cluster's version. The command gets them as one `version`."""

    @setting(
        "--kubernetes-version",
        metavar="1.N.P",
        callback=_version,
        help="Follow this version's rules. Otherwise the cluster's own, or for files that name none, 1.34's.",
    )
    @setting(
        "--feature-gates",
        multiple=True,
        metavar="NAME=BOOL,...",
        callback=_gates,
        help="The control plane's gates, where they differ from the version's defaults.",
    )
    @functools.wraps(command)
    def with_version(kubernetes_version: Version, feature_gates: dict[str, bool], **options: Any) -> None:
        command(version=replace(kubernetes_version, gates=frozenset(feature_gates.items())), **options)

    return with_version
