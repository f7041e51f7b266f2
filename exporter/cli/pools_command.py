"""The flags of `pools`."""

from __future__ import annotations

from typing import Any

from cloup import option_group

from exporter.cli.command import command
from exporter.cli.config_options import config_options
from exporter.cli.options import (
    access_options,
    all_files,
    from_option,
    max_age_option,
    more_files_argument,
    output_option,
)
from exporter.cli.setting import option


@command("Show how full each node pool is, and how much it can still grow.")
@option_group(
    "What to print",
    option("--by", metavar="zone|node|LABEL", help="Split each pool by zone, by node, or by a node label's value."),
    output_option("json", "yaml", text="Print the answer as json or yaml instead of a table."),
)
@access_options(from_option, max_age_option)
@more_files_argument
@config_options
def pools(files: tuple[str, ...], more_files: tuple[str, ...], **options: Any) -> None:
    """Show how full each node pool is: its allocatable, requested, free and unusable resources.

    \b
    Examples:
      # How full is each pool, and how much can its autoscaler still add?
      capacity-exporter pools
      # Is one zone fuller than the others?
      capacity-exporter pools --by zone

    Unusable resources are those that would still be free on a node once it was filled with pods like those that its
    pool runs today. With Kueue, the command also shows where a flavor's quota exceeds what its nodes can hold. The
    exit status is 0 for an answer, and 2 if there is no answer.
    """
    from exporter.cli.listing_pools import list_pools

    list_pools(all_files(files, more_files), **options)
