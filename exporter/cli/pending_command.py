"""The flags of `pending`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click
from cloup import option_group

from exporter.cli.command import command
from exporter.cli.config_options import config_options
from exporter.cli.options import access_options, from_option, output_option
from exporter.cli.setting import option


@command("Explain why pods are Pending, and what would let them be scheduled.")
@click.argument("words", nargs=-1, metavar="[POD]")
@option_group(
    "Which pods",
    option("-n", "--namespace", metavar="NAME", help="Use this namespace instead of the context's."),
    option("-A", "--all-namespaces", is_flag=True, help="Explain the Pending pods of every namespace."),
)
@option_group("What to print", output_option("json", "yaml", text="Print the answer as json or yaml."))
@access_options(from_option)
@config_options
def pending(words: tuple[str, ...], files: tuple[str, ...], **options: Any) -> None:
    """Explain why pods are Pending, and find the smallest changes that would let the scheduler place them.

    \b
    Examples:
      # Explain every Pending pod of the cluster, grouped by workload.
      capacity-exporter pending -A
      # Explain one pod.
      capacity-exporter pending finetune-1 -n ml

    The command also lists the jobs of batch queues, and says which of them wait their turn, can never start, or are
    stuck. The exit status is 0 for an answer, even if pods are Pending, and 2 if there is no answer.
    """
    # As with `check`, files may follow --from, where a shell's wildcard leaves them.
    more_files = tuple(word for word in words if files and Path(word).exists() and re.search("[./]", word))
    names = [word for word in words if word not in more_files]
    if names[1:]:
        raise click.UsageError(f"expected one pod, and got {', '.join(names)}")
    from exporter.cli.explaining import explain_pending

    explain_pending(
        names[0].removeprefix("pod/").removeprefix("pods/") if names else None, files + more_files, **options
    )
