"""Huge quantities and nodes give a right count or an honest doubt, and hard probes a bounded effort."""

import pytest

from exporter.files.loading import load_files
from exporter.model.kinds import PODS
from exporter.model.meta import convert
from exporter.probes.result import Result
from exporter.probes.spec import read_probe
from tests.support.checking import check_json
from tests.support.manifests import write_objects
from tests.support.objects import container, node, pod, running


def asking(requests, **spec):
    return pod(labels={"app": "a"}, containers=[{"name": "c", "resources": {"requests": requests}}], **spec)


def spread(*keys):
    rule = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "a"}}}
    return {"topologySpreadConstraints": [rule | {"topologyKey": key} for key in keys]}


def answer(tmp_path, objects, asked):
    files = (
        "--from",
        write_objects(tmp_path / "c.yaml", objects),
        "--podspec",
        write_objects(tmp_path / "p.yaml", [asked]),
    )
    status = check_json(*files)["status"]
    return status["replicas"], status["exact"]


@pytest.mark.parametrize("requests", [{"cpu": "9e18"}, {"cpu": "1e40"}, {"memory": "8Ei"}, {"memory": "100E"}])
def test_a_huge_request_fits_nowhere(tmp_path, requests):
    assert answer(tmp_path, [node("a")], asking(requests)) == (0, True)


def test_huge_running_pods_do_not_wrap_around(tmp_path):
    huge = [running(f"r{number}", "a", containers=[container(memory="4Ei")]) for number in range(4)]  # 2**64 in all
    assert answer(tmp_path, [node("a"), node("b", memory="4Gi"), *huge], asking({"memory": "1Gi"})) == (4, True)


def test_huge_nodes_are_counted_to_the_last_copy(tmp_path):
    nodes = [node(name, labels={"zone": name}, memory="7Ei", pods=str(10**17 + 1)) for name in "abc"]
    assert answer(tmp_path, nodes, asking({"memory": "1"}, **spread("zone"))) == (3 * 10**17 + 3, True)


def test_nodes_beyond_64_bits_are_capped_and_say_so(tmp_path):
    count, exact = answer(tmp_path, [node(name, pods="9e18") for name in "abc"], asking({}))
    assert 10**18 < count < 2**63
    assert not exact


def test_an_evaluation_past_its_budget_of_steps_is_not_ready(tmp_path):
    nodes = [node(name, labels={"host": name, "zone": name[0]}, pods="1e15") for name in ("a1", "a2", "b1", "b2")]
    template = {key: value for key, value in asking({}, **spread("zone", "host")).items() if key != "kind"}
    probe = {"kind": "CapacityProbe", "metadata": {"name": "p"}, "spec": {"template": template}}
    loaded = load_files([str(write_objects(tmp_path / "c.yaml", [*nodes, probe]))])
    result = Result(loaded.probes[0]).evaluated(loaded.state.snapshot())
    assert (result.answer, result.reason) == (None, "TooComplex")
    assert "more than 50000 steps" in result.problem


def test_selectors_that_search_every_pod_again_and_again_count_against_the_budget(tmp_path):
    everyone = {"matchExpressions": [{"key": "id", "operator": "Exists"}] * 16}
    terms = [{"topologyKey": "host", "namespaceSelector": {}, "labelSelector": everyone}] * 16
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    template = {"spec": asking({}, affinity=affinity)["spec"]}
    probe = read_probe({"metadata": {"name": "p"}, "spec": {"template": template}})
    state = load_files([str(write_objects(tmp_path / "c.yaml", [node("n", labels={"host": "n"})]))]).state

    def reason_with(namespaces):
        for name in map(str, range(namespaces)):
            meta = {"name": "p", "namespace": name, "labels": {"id": name}}
            state.put(PODS, convert({"metadata": meta, "spec": {"nodeName": "n"}}, PODS.view))
        return Result(probe).evaluated(state.snapshot()).reason

    assert (reason_with(100), reason_with(2000)) == ("", "TooComplex")


def test_a_running_pod_whose_containers_add_up_to_more_than_64_bits(tmp_path):
    huge = running("r", "a", containers=[container(name, cpu="9e18") for name in "abc"])
    assert answer(tmp_path, [node("a"), node("b"), huge], asking({"cpu": "1"})) == (4, True)
