"""Device selectors: the scheduler's verdicts, and what happens to those that cannot be run here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from exporter.cel.expression import Expression
from exporter.cel.selector import Selector
from exporter.probes.result import Result
from tests.support.asking import probe_with
from tests.support.devices import ATTRIBUTES, OWN_GPU, device, device_class, gpu_template, request, resource_slice
from tests.support.objects import node, pod, template

CASES = Path(__file__).parents[1] / "cases"
RECORDED = json.loads((CASES / "selectors.json").read_text())
VERDICTS = next(each for each in RECORDED.values() if isinstance(each, list))
NOT_IN_THE_LIBRARY = ("sets.contains", "all(k, v,")
FALCON = device("gpu-0", model="Falcon", index=2, uuid="GPU-0")


def cluster(expression, devices=(FALCON,), **spec):
    slices = [resource_slice("a", list(devices), **spec)]
    return [node("a", "100"), device_class(selectors=[]), *slices, gpu_template(request(expression))]


def verdict(status):
    if not status["exact"]:
        return "unknown"
    return (
        "true"
        if status["replicas"]
        else "error"
        if "CEL runtime error" in status["failReason"]["failMessage"]
        else "false"
    )


@pytest.mark.parametrize("recorded", VERDICTS, ids=lambda each: each["expression"][-60:])
def test_a_verdict_is_the_schedulers(ask, recorded):
    objects = cluster(recorded["expression"], [RECORDED["device"]], driver=RECORDED["driver"])
    cannot_be_run = recorded["result"] == "invalid" or any(
        each in recorded["expression"] for each in NOT_IN_THE_LIBRARY
    )
    assert verdict(ask.json(objects, pod(**OWN_GPU))) == ("unknown" if cannot_be_run else recorded["result"])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('"other.example" in device.attributes && device.attributes["other.example"].x == 1', "false"),
        ('!("other.example" in device.attributes) && !has(device.attributes["other.example"].x)', "true"),
        (f"{ATTRIBUTES}.model == 'a + b' // + map(", "false"),
        (f'{ATTRIBUTES}.model.findAll("[a-z]", 2) == ["a", "l"]', "true"),
        (f'{ATTRIBUTES}.exists(key, {ATTRIBUTES}[key] == "GPU-0")', "true"),
        (f'{ATTRIBUTES}["\\x6dodel"] == "Falcon"', "true"),
        (f'{ATTRIBUTES}.model.matches("(")', "error"),
        ('semver("1.2.3+a") == semver("1.2.3+b") && semver(" v01.2", true).minor() == 2', "true"),
    ],
)
def test_other_verdicts(ask, expression, expected):
    assert verdict(ask.json(cluster(expression), pod(**OWN_GPU))) == expected


TEN = "[0,1,2,3,4,5,6,7,8,9]"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ('cel.bind(a, "x", cel.bind(b, a + a, size(b) > 0))', "it uses +"),
        ('"aa".replace("a", "aa") != ""', "it uses replace"),
        (f"{TEN}.map(a, a).size() > 0", "it uses map"),
        ("cel.bind(a, [1], [a, a] == [a, a])", "entries that are not constants"),
        ("cel.bind(a, [1], {1: a} == {1: a})", "entries that are not constants"),
        ("cel.bind(a, [1], 1 in [a])", "entries that are not constants"),
        ("".join(f"{TEN}.all({each}, " for each in "abcde") + "true" + ")" * 5, "Iteration budget"),
        (f'{TEN}.all(a, {TEN}.all(b, !"x".matches("x.{{900}}")))', "could take too long"),
        ("(" * 40 + "true" + ")" * 40, "cannot compile it"),
        ("true" + " || true" * 2000, "longer than 10,240"),
        ('ip("10.0.0.1").family() == 4', "cannot compile it"),
        ('cel.bind(all, device.attributes, "other.example" in all)', "whole map of attributes"),
    ],
    ids=lambda each: each[:30],
)
def test_one_that_cannot_be_run_here_matches_nothing_and_is_not_exact(ask, expression, cause):
    status = ask.json(cluster(expression), pod(**OWN_GPU))
    assert (status["replicas"], status["exact"]) == (0, False)
    assert cause in status["inexactBecause"][0]


def test_it_hurts_no_other_probe(ask):
    snapshot = ask.state([*cluster("1 +"), gpu_template(name="plain")]).snapshot()

    def answer(name):
        claims = [{"name": "gpu", "resourceClaimTemplateName": name}]
        found = Result(probe_with(template=template(resourceClaims=claims))).evaluated(snapshot).answer
        return found.instances, not found.doubts

    assert [answer(each) for each in ("plain", "gpu", "plain")] == [(1, True), (0, False), (1, True)]


def test_one_that_no_device_gets_as_far_as_is_no_doubt(ask):
    objects = [
        node("a"),
        device_class(),
        resource_slice("a", 1, driver="other.example"),
        gpu_template(request("1 + 1 == 2")),
    ]
    assert verdict(ask.json(objects, pod(**OWN_GPU))) == "false"


def test_an_attribute_of_an_unknown_type_is_unknown_only_where_it_is_read(ask):
    listed = {"name": "gpu-0", "attributes": {"ports": {"ints": [1, 2]}, "model": {"string": "Falcon"}}}
    reading, other = (cluster(f"{ATTRIBUTES}.{each}", [listed]) for each in ("ports == 1", 'model == "Falcon"'))
    assert [verdict(ask.json(each, pod(**OWN_GPU))) for each in (reading, other)] == ["unknown", "true"]


def test_it_runs_once_for_each_value_that_it_names(ask, monkeypatch):
    evaluated, evaluate = [], Selector._evaluated
    monkeypatch.setattr(Selector, "_evaluated", lambda self, facts: evaluated.append(facts) or evaluate(self, facts))
    devices = [device(f"gpu-{each}", model=f"Counted{each % 2}", uuid=f"GPU-{each}") for each in range(60)]
    assert ask.count(cluster(f'{ATTRIBUTES}.model == "Counted1"', devices), pod(**OWN_GPU)) == 30
    assert len(evaluated) == 2


@pytest.mark.parametrize(
    ("expression", "is_by_name"),
    [
        ('device.attributes["d"].a == 1 && device.capacity.d["b"] == quantity("1")', True),
        ('cel.bind(d, device.attributes["d"], d.a == 1)', True),
        ('device.attributes["d"].model.split(" ")[1] == "x"', True),
        ('device.attributes["d"].exists(k, device.attributes["d"][k] == 1)', False),
        ('device.attributes["d"] == device.attributes["e"]', False),
        ("cel.bind(a, device.attributes, a.d == a.e)", False),
    ],
)
def test_values_are_left_out_only_if_it_cannot_read_them(expression, is_by_name):
    assert Expression(expression).reads_only_named == is_by_name


@pytest.mark.parametrize(("case", "is_loaded"), [("resources-extended", False), ("devices-exact-count", True)])
def test_the_library_is_loaded_only_for_a_selector(case, is_loaded):
    arguments = ["check", "--from", str(CASES / case / "cluster.yaml"), "--podspec", str(CASES / case / "pod.yaml")]
    script = f"""import sys; from exporter.cli.main import main
main({arguments}, standalone_mode=False); print("cel_expr_python" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()[
        -1
    ] == str(is_loaded)
