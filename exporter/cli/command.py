"""What all commands share in how they read their options."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click
import cloup

from exporter.cli.config_file import place_in_file
from exporter.model.errors import InputError

_EPILOG = "`capacity-exporter --help` explains the environment variables, --config and shell completion."


class _Command(cloup.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, args)
        except click.BadParameter as error:
            if error.param and (place := place_in_file(ctx, error.param)):
                raise InputError(f"{place}: {error.message}") from error
            raise
        # Someone who names a live cluster must not get the answer for the files that --config names.
        typed = {name for name in ctx.params if ctx.get_parameter_source(name) is click.ParameterSource.COMMANDLINE}
        if typed & {"kubeconfig", "context"} and ctx.get_parameter_source("files") is click.ParameterSource.DEFAULT_MAP:
            ctx.params["files"] = ()
        return rest


def command(summary: str) -> Callable[[Callable[..., Any]], cloup.Command]:
    """Declare a command. `summary` is its line in the top-level help, and the docstring is its own help."""
    return cloup.command(cls=_Command, short_help=summary, epilog=_EPILOG)
