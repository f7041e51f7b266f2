"""States are coloured on a terminal, and nowhere else."""

import re
from pathlib import Path

import click
import pytest

from exporter.cli.printing import coloured
from exporter.probes.verdict import State
from exporter.trials.verdict import FITS, SHORT, TIGHT
from tests.end_to_end.live.terminal import on_terminal
from tests.support.checking import check

TABLE = ("--all", "-A", "--from", Path(__file__).parents[2] / "exporter/cli/sample")
STYLE = r"\x1b\[[\d;]*m"


def screen_after(*arguments, **variables):
    variables = {"NO_COLOR": "", "TERM": "xterm"} | variables
    with on_terminal(*arguments, with_stdout=True, variables=variables) as (process, screen):
        assert process.wait() == 0
    return screen().replace("\r\n", "\n")


def test_a_terminal_gets_the_same_table_with_its_states_coloured():
    screen, piped = screen_after("check", *TABLE), check(*TABLE).stdout
    assert click.style("Exhausted", fg="red", bold=True) in screen
    assert click.style("Ok", fg="green", bold=True) in screen
    assert "\x1b" not in piped
    assert piped in re.sub(STYLE, "", screen)


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [(("check", *TABLE), {"NO_COLOR": "1"}), (("plan", "--help"), {"NO_COLOR": "1"}), (("--help",), {"TERM": "dumb"})],
)
def test_colour_can_be_turned_off(arguments, variables):
    screen = screen_after(*arguments, **variables)
    assert "workload" in screen or "Exhausted" in screen
    assert not re.search(STYLE, screen)


@pytest.mark.parametrize("word", [*State, FITS, TIGHT, SHORT])
def test_every_state_and_verdict_has_a_colour_but_the_same_word_in_a_sentence_has_none(word):
    for line in (f"{word}: because.", f"shop/web  {word}  3", f"  zone-loss: {word}, because"):
        assert re.findall(rf"{STYLE}(\w+){STYLE}", coloured(line)) == [word]
    assert coloured(f"It would be {word}.") == f"It would be {word}."
