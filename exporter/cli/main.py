"""The `capacity-exporter` command. Heavy modules are imported by the command that needs them."""

from __future__ import annotations

import os
from typing import Any

import click

from exporter.cli.check_command import check
from exporter.cli.options import CannotAnswer
from exporter.cli.serve_command import demo, serve
from exporter.cli.snapshot_command import snapshot
from exporter.model.errors import InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Nothing here multiplies matrices, and numpy would start a thread for each core of the node.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise CannotAnswer(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="capacity-exporter")
def main() -> None:
    """How many more of this pod would the cluster take, where, and what runs out first?"""


for command in (serve, demo, check, snapshot):
    main.add_command(command)
