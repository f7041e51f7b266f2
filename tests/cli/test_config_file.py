"""--config gives any option from a file, and means what the flag would."""

import json
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from exporter.cli.main import main

ROOT = Path(__file__).parents[2]
SAMPLE = str(ROOT / "exporter/cli/sample")
SMALL = str(ROOT / "deploy/examples/small.yaml")


@pytest.fixture
def config(tmp_path):
    def write(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


def run(*words, env=None):
    return CliRunner().invoke(main, words, env=env, catch_exceptions=False)


def options_after(name, *words):
    return main.commands[name].make_context(name, list(words), parent=click.Context(main)).params


def a_value_of(option):
    by_name = {
        "listen": ":1",
        "add-nodes": "a:1",
        "feature-gates": "DRAExtendedResource=true",
        "kubernetes-version": "1.33",
    }
    by_name |= {
        "count-on": "Autoscaler",
        "admission-plugins": "PodNodeSelector",
        "dry-run": "server",
        "log-level": "debug",
    }
    if option.is_flag:
        return True
    if isinstance(option.type, click.Choice):
        return by_name.get(option.opts[-1][2:], option.type.choices[1])
    return by_name.get(option.opts[-1][2:], "/a/file" if isinstance(option.type, click.Path) else 7)


@pytest.mark.parametrize("name", main.commands)
def test_every_option_means_the_same_in_the_file(name, config):
    for option in main.commands[name].params:
        if isinstance(option, click.Option) and option.expose_value:
            flag, value = option.opts[-1], a_value_of(option)
            typed = options_after(name, flag if option.is_flag else f"{flag}={value}")
            assert typed != options_after(name)
            assert options_after(name, "--config", config(json.dumps({name: {flag[2:]: value}}))) == typed


@pytest.mark.usefixtures("few_orders")
def test_one_file_serves_several_commands_and_its_paths_are_relative_to_it(config, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "cluster")
    path = config(
        """
        from: cluster
        count-on: [Autoscaler]
        feature-gates: {DRAExtendedResource: false}
        interval: 2.5
        cores-total: 0:400
        node-types:
        plan: {scale: 120%, nodes-needed: [pool/general]}
        """
    )
    flags = (
        "--from",
        SAMPLE,
        "--count-on=Autoscaler",
        "--feature-gates=DRAExtendedResource=false",
        "--cores-total=0:400",
    )
    assert run("check", "--podspec", SMALL, "--config", path).output == run("check", "--podspec", SMALL, *flags).output
    planned = run("plan", env={"CAPACITY_EXPORTER_CONFIG": path})
    assert planned.stdout == run("plan", "--scale=120%", "--nodes-needed=pool/general", *flags).stdout != ""
    assert options_after("serve", "--config", path)["interval"] == 2.5


def test_a_flag_wins_over_a_variable_which_wins_over_a_section_which_wins_over_the_rest(config, monkeypatch):
    path = config("{interval: 1, serve: {interval: 2}, count-on: [Autoscaler]}")
    assert options_after("demo", "--config", path)["interval"] == 1
    assert options_after("serve", "--config", path)["interval"] == 2
    monkeypatch.setenv("CAPACITY_EXPORTER_INTERVAL", "3")
    assert options_after("serve", "--config", path)["interval"] == 3
    given = options_after("serve", "--interval=4", "--count-on=Preemption", "--config", path)
    assert (given["interval"], given["count_on"]) == (4, (("Preemption",),))


def test_naming_a_live_cluster_sets_the_files_aside(config):
    path = config("from: /old.json")
    assert options_after("check", "--config", path)["files"] == ("/old.json",)
    assert options_after("check", "--config", path, "--context", "prod")["files"] == ()


def test_a_format_for_answers_is_not_taken_for_the_name_of_a_snapshot(config):
    assert options_after("snapshot", "--config", config("output: json"))["output"] == "-"


def test_a_gate_in_the_file_is_not_dropped_silently(config):
    done = run("check", "--all", "--from", SAMPLE, "--config", config("min: 1000"))
    assert done.exit_code == 2
    assert "--min is about" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(encoding, config):
    path = config("---\r\n# ours\r\ninterval: 5\r\ndiscover: yes\r\n".encode(encoding))
    assert options_after("serve", "--config", path) == options_after("serve", "--interval=5", "--discover")


def test_an_empty_file_sets_nothing(config):
    assert options_after("serve", "--config", config("# nothing yet\n")) == options_after("serve")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("countOn: [Autoscaler]", "'countOn' is not an option of any command; did you mean count-on?"),
        ("--interval: 5", "did you mean interval?"),
        ("serve: {margin: true}", "'margin' is not an option of serve"),
        ("serve: fast", "serve: expected a map of that command's options"),
        ("config: other.yaml", "'config' is not an option"),
        ("count-on: Autoscalr", "count-on: 'Autoscalr' is not one of"),
        ("min: -1", "min: -1 is not in the range"),
        ("min: [1, 2]", "min: expected a single value"),
        ("required: maybe", "required: 'maybe' is not a valid boolean"),
        (
            "kubernetes-version: 1.40",
            "kubernetes-version: YAML reads this value as 1.4; if it is text, put it in quotes",
        ),
        ("namespace: no", "put it in quotes"),
        ("survive: a\nsurvive: b", "line 2: 'survive' appears twice"),
        ("- interval", "expected one map"),
        ("min: 1\n---\nmin: 2", "expected one map"),
        ("min: [", "line "),
        ("#" * 2**20 + "\n", "larger than the limit of 1 MiB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_file(content, message, config):
    path = config(content)
    done = run("check", "--podspec", SMALL, "--from", SAMPLE, "--config", path)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith(f"Error: {path}: ")
    assert message in done.stderr


def test_a_missing_file_or_a_folder_is_an_error(tmp_path):
    assert "No such file" in run("pools", "--config", str(tmp_path / "absent.yaml")).stderr
    assert "is a folder" in run("pools", "--config", str(tmp_path)).stderr
