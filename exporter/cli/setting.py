"""A flag that can also be set as a variable."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def setting(flag: str, *names: str, **attributes: Any) -> Callable[[F], F]:
    """Declare an option that can also be set by the variable CAPACITY_EXPORTER_<FLAG>."""
    variable = f"CAPACITY_EXPORTER_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, *names, envvar=variable, show_envvar=True, **attributes)
