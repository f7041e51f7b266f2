"""The flags that say which Kubernetes the cluster runs."""

from __future__ import annotations

import re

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


VERSION_OPTIONS = (
    setting(
        "--kubernetes-version",
        metavar="VERSION",
        callback=_version,
        help="Follow the rules of this version, such as 1.36.2. The default is the cluster's own version, or 1.34 for "
        "files that name none.",
    ),
    setting(
        "--feature-gates",
        multiple=True,
        metavar="NAME=BOOL,...",
        callback=_gates,
        help="Name the control plane's feature gates that differ from its version's defaults.",
    ),
)
