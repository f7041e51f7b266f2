"""The help teaches: its examples work, and every option is explained in a group."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from exporter.cli.main import main
from tests.support.exporter import COMMAND, environment

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "exporter/cli/sample"
ANSWERS_ONCE = ("check", "plan", "pending", "pools")


def help_of(*words):
    return CliRunner().invoke(main, [*words, "--help"], env={"COLUMNS": "80"}, prog_name="capacity-exporter").output


def examples_in(text):
    return [shlex.split(line) for line in re.findall(r"^    capacity-exporter (.*)", text, re.MULTILINE)]


def options_of(command):
    return [param for param in command.params if isinstance(param, click.Option)]


@pytest.mark.parametrize("name", main.commands)
def test_a_command_shows_two_or_three_examples_before_its_options(name):
    text = help_of(name)
    before_options = text[: re.search(r"^  -", text, re.MULTILINE).start()]
    assert 2 <= len(examples_in(before_options)) <= 3


@pytest.mark.parametrize(
    "words", [words for name in main.commands for words in examples_in(help_of(name))], ids=" ".join
)
@pytest.mark.usefixtures("few_orders")
def test_an_example_works(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "deploy/examples/small.yaml", "pod.yaml")
    shutil.copytree(ROOT / "deploy/examples/release", "release.yaml")
    shutil.copytree(SAMPLE, "cluster.json.gz")
    if words[0] not in ANSWERS_ONCE:  # these need a server, or never end
        assert main.commands[words[0]].make_context(words[0], words[1:]).params
        return
    done = CliRunner().invoke(main, words if "--from" in words else [*words, "--from", str(SAMPLE)])
    assert done.exit_code in (0, 1), done.output
    assert done.stdout


@pytest.mark.parametrize("name", main.commands)
def test_every_option_is_explained_in_whole_sentences(name):
    for option in options_of(main.commands[name]):
        assert re.fullmatch(r"[A-Z]\S*( \S+){2,}\.", option.help), option.opts


@pytest.mark.parametrize("name", main.commands)
def test_the_options_that_have_a_variable_are_those_that_the_help_names(name):
    for option in options_of(main.commands[name]):
        heading = getattr(getattr(option, "group", None), "title", "")
        has_variable = name in ("serve", "demo") or heading.startswith("Cluster")
        expected = "CAPACITY_EXPORTER_" + option.opts[-1][2:].replace("-", "_").upper()
        assert option.envvar == (expected if has_variable else None)
    assert "CAPACITY_EXPORTER_" not in help_of(name)


def test_the_top_level_help_says_what_each_command_is_for():
    text = " ".join(help_of().split())
    for name, command in main.commands.items():
        assert f"{name} {command.short_help}" in text


def test_the_line_for_shell_completion_works_in_bash():
    line = re.search(r"eval .*", help_of())[0]
    script = f"""{line}
        press_tab() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _capacity_exporter_completion "$1"; }}
        press_tab capacity-exporter pl; echo "${{COMPREPLY[@]}}"
        press_tab capacity-exporter check --config missing.yaml --count-on Au; echo "${{COMPREPLY[@]}}"
    """
    variables = environment({"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"})
    assert subprocess.check_output(["bash", "-c", script], env=variables, text=True).split() == ["plan", "Autoscaler"]
