"""Declares options, and those that can also be set as environment variables."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.types import OptionHelpExtra

F = TypeVar("F", bound=Callable[..., Any])

# Shells complete such a value as a path, and --config takes it as relative to its own folder.
FILE = click.Path(readable=False)


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> OptionHelpExtra:
        """Show only a default that says something. A range such as 0<=x<=2147483647 is left to the error message."""
        default = super().get_help_extra(ctx).get("default")
        return {"default": default} if default and self.default else {}


def option(*names: str, **attributes: Any) -> Callable[[F], F]:
    return click.option(*names, cls=_Option, **attributes)


def setting(flag: str, *names: str, **attributes: Any) -> Callable[[F], F]:
    """Declare an option that can also be set by the variable CAPACITY_EXPORTER_<FLAG>."""
    variable = f"CAPACITY_EXPORTER_{flag.removeprefix('--').replace('-', '_').upper()}"
    return option(flag, *names, envvar=variable, **attributes)
