"""Everything that the commands print. Any text may quote what a user of the cluster wrote, so all of it is escaped."""

from __future__ import annotations

import json
import os
import re
import sys

import click

from exporter.model.errors import printable

MARKDOWN = "markdown"

_COLOURS = {
    **dict.fromkeys(("Exhausted", "Refused", "Short", "Unexplained", "NotCreated"), "red"),
    **dict.fromkeys(("Low", "AtRisk", "Tight"), "yellow"),
    **dict.fromkeys(("NotReady", "Unknown"), "magenta"),
    **dict.fromkeys(("Ok", "Full", "Fits"), "green"),
}
# A state starts a line or a table's cell, or follows the name that it belongs to.
_STATE = re.compile(rf"(?:^|(?<=  )|(?<=: ))({'|'.join(_COLOURS)})(?=$|  |[:,.])", re.MULTILINE)


class CannotAnswer(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


def is_colour_allowed() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def coloured(text: str) -> str:
    return _STATE.sub(lambda state: click.style(state[0], fg=_COLOURS[state[0]], bold=True), text)


def print_text(text: str, *, err: bool = False) -> None:
    """Print a report of any number of lines. On a terminal, its states and verdicts are coloured."""
    text = "\n".join(map(printable, text.split("\n")))
    click.echo(coloured(text) if (sys.stderr if err else sys.stdout).isatty() else text, err=err)


def remark(line: str) -> None:
    """Prints one line on standard error."""
    click.echo(printable(line), err=True)


def warn(line: str) -> None:
    remark(f"Warning: {line}")


def show_line(text: str = "") -> None:
    """One line that rewrites itself, on a terminal only. Without text it is cleared."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{printable(text)}", err=True, nl=False, color=True)  # the code clears the line


def print_data(data: object, output: str) -> None:
    """Prints an answer for `-o json` or `-o yaml`. Both formats escape by their own rules."""
    import yaml

    text = json.dumps(data, indent=2)
    # By way of JSON, since YAML would write shared values as aliases.
    click.echo(text if output == "json" else yaml.safe_dump(json.loads(text), sort_keys=False).rstrip())
