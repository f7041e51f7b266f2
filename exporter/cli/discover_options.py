"""The flags of `serve --discover`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click
from cloup import option_group

from exporter.cli.options import comma_separated
from exporter.cli.setting import setting


def discover_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of discovery. The command gets them as one `discover`, which is None without --discover."""

    @option_group(
        "Discovery",
        setting("--discover", is_flag=True, help="Watch the headroom of every workload, without a CapacityProbe."),
        setting(
            "--discover-namespace-selector",
            metavar="SELECTOR",
            help="Discover workloads only in the namespaces with these labels.",
        ),
        setting("--discover-selector", metavar="SELECTOR", help="Discover only the workloads with these labels."),
        setting(
            "--discover-kinds",
            multiple=True,
            callback=comma_separated,
            metavar="PLURAL.GROUP,...",
            help="Also discover these kinds of other projects, such as rollouts.argoproj.io.",
        ),
    )
    @functools.wraps(command)
    def with_scope(
        discover: bool,
        discover_namespace_selector: str | None,
        discover_selector: str | None,
        discover_kinds: tuple[str, ...],
        **options: Any,
    ) -> None:
        if not discover:
            if discover_namespace_selector or discover_selector or discover_kinds:
                raise click.UsageError("the --discover-* flags narrow or widen --discover, which is not given")
            return command(**options)
        from exporter.cli.notation import parse_selector
        from exporter.discover.finder import DiscoveryScope

        of_namespaces, of_workloads = (
            None if text is None else parse_selector(text, flag)
            for flag, text in (
                ("--discover-namespace-selector", discover_namespace_selector),
                ("--discover-selector", discover_selector),
            )
        )
        return command(discover=DiscoveryScope(None, of_namespaces, of_workloads, discover_kinds), **options)

    return with_scope
