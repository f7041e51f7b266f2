"""The docs' commands print what the docs say, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from exporter.cli.main import main
from exporter.model.missing import UnknownReason
from exporter.probes.verdict import Cause, State

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(command, output, id=f"{page.stem}: {command[:30]}")
    for page in PAGES
    for command, output in re.findall(r"```console\n\$ capacity-exporter (.*?)\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("command", "output"), EXAMPLES)
def test_an_example_is_real(command, output, monkeypatch):
    """It shows standard output, or both streams. A line of dots stands for any lines."""
    monkeypatch.chdir(ROOT)
    done = CliRunner().invoke(main, shlex.split(command))
    pattern = "(?s:.*)".join(map(re.escape, output.split("...\n")))
    assert re.fullmatch(pattern, done.stdout) or re.fullmatch(pattern, done.output), done.output


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_manual_is_fourteen_pages_and_a_tutorial_within_its_word_limit():
    pages = [page for page in PAGES if page.parent.name == "docs"]
    assert len(pages) == 15
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in pages)
    assert sum(len(page.read_text().split()) for page in (PAGES[0], *pages)) <= 24_000


def test_every_state_and_cause_is_explained():
    tables = (ROOT / "docs" / "concepts.md").read_text().partition("## States")[2]
    first_cells = "".join(re.findall(r"^\|[^|]*", tables, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == {*State, *Cause, *UnknownReason}
