"""The flags of `pending`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from exporter.cli.config_options import config_options
from exporter.cli.options import cluster_options, from_option


@click.command()
@click.argument("words", nargs=-1, metavar="[POD]")
@click.option("-n", "--namespace", metavar="NAME", help="Otherwise the context's.")
@click.option("-A", "--all-namespaces", is_flag=True)
@cluster_options
@from_option
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
@config_options
def pending(words: tuple[str, ...], files: tuple[str, ...], **options: Any) -> None:
    """Say why pods are Pending, and the least change that would place them. Exits with 0, or 2 for no answer."""
    # As with `check`, files may follow --from, where a shell's wildcard leaves them.
    more_files = tuple(word for word in words if files and Path(word).exists() and re.search("[./]", word))
    names = [word for word in words if word not in more_files]
    if names[1:]:
        raise click.UsageError(f"expected one pod, and got {', '.join(names)}")
    from exporter.cli.explaining import explain_pending

    explain_pending(
        names[0].removeprefix("pod/").removeprefix("pods/") if names else None, files + more_files, **options
    )
