"""The `capacity-exporter` command. Heavy modules are imported by the command that needs them."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

import click
import cloup

from exporter.cli.check_command import check
from exporter.cli.pending_command import pending
from exporter.cli.plan_command import plan
from exporter.cli.pools_command import pools
from exporter.cli.printing import CannotAnswer, is_colour_allowed, print_text
from exporter.cli.runtime import tune_for_any_command
from exporter.cli.serve_command import demo, serve
from exporter.cli.snapshot_command import snapshot
from exporter.model.errors import InputError
from exporter.model.redaction import redacted


class _Commands(cloup.Group):
    """The group of commands. Exit status 1 is an answer: too few fit.

    Python and click use it for failures, so each is turned into 2.
    """

    def make_context(self, *arguments: Any, **extra: Any) -> click.Context:
        if not is_colour_allowed():
            extra["color"] = False  # click then strips the styles from all that it prints
        return super().make_context(*arguments, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        tune_for_any_command()
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.UsageError, CannotAnswer):
            raise
        except InputError as error:
            raise CannotAnswer(str(error)) from error
        except KeyboardInterrupt as error:
            raise CannotAnswer("interrupted") from error
        except BrokenPipeError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
            raise CannotAnswer("standard output was closed before the answer was written") from error
        except Exception as error:
            print_text(redacted(traceback.format_exc()).rstrip(), err=True)
            raise CannotAnswer(f"crashed with {type(error).__name__}, so there is no answer") from error


_EPILOG = """
Options can also come from a YAML file, named by --config, that maps each option's name to its value. A command ignores
the keys of other commands, so one file can describe a cluster to all of them.

The options of `serve`, and those under a heading that starts with "Cluster", can also be set as environment variables:
--count-on is CAPACITY_EXPORTER_COUNT_ON. A flag wins over a variable, and a variable wins over the file. Set NO_COLOR
to turn colours off.

\b
For shell completion, add this line to ~/.bashrc (or use zsh_source in ~/.zshrc):
  eval "$(_CAPACITY_EXPORTER_COMPLETE=bash_source capacity-exporter)"
"""
_SETTINGS = cloup.Context.settings(
    help_option_names=["-h", "--help"],
    show_default=True,
    formatter_settings=cloup.HelpFormatter.settings(
        max_width=110,
        col1_max_width=26,
        theme=cloup.HelpTheme(heading=cloup.Style(bold=True), col1=cloup.Style(fg="cyan")),
    ),
)


@cloup.group(cls=_Commands, context_settings=_SETTINGS, epilog=_EPILOG)
@click.version_option(package_name="capacity-exporter")
def main() -> None:
    """Find out how many more pods a Kubernetes cluster would schedule, and what runs out first. No pod is created.

    \b
    Examples:
      # See it work on a sample cluster.
      capacity-exporter demo
      # Check every workload of your kubeconfig's cluster.
      capacity-exporter check --all -A

    Run `capacity-exporter COMMAND --help` for a command's examples and options.
    """


main.section("Ask once", check, plan, pending, pools)
main.section("Watch all day", serve)
main.section("Work without a cluster", demo, snapshot)
