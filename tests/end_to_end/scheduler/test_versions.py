"""What a real 1.34 control plane can show of other versions: by emulation, by gates, and by what it refuses."""

import json

import pytest

from tests.conformance import oracle, product
from tests.conformance.case import Case, without_copy_name
from tests.conformance.trial import try_case
from tests.fit.test_versions import HAS_ZONE, RESTARTING, cpu
from tests.support.api import ApiError
from tests.support.objects import HOST, REQUIRED, node, pod, probe, template
from tests.support.waiting import wait_until


def test_an_emulated_version_decides_the_gates_live_and_in_a_snapshot(start_control_plane, tmp_path):
    plane, subject = start_control_plane(flags=["--emulated-version=1.33"]), pod(resources=cpu("2"))
    plane.api.create(node("a"))
    assert "resources" not in plane.api.request("POST", f"{plane.api.path('Pod')}?dryRun=All", subject)["spec"]

    product.run("snapshot", "--kubeconfig", plane.kubeconfig, "--output", tmp_path / "snapshot.json")
    live = product.check(subject, "--kubeconfig", plane.kubeconfig)
    assert (live.total, live.exact) == (4, True)
    assert product.check(subject, "--from", tmp_path / "snapshot.json") == live
    assert product.check(subject, "--kubeconfig", plane.kubeconfig, "--kubernetes-version=1.34.3").total == 2


def test_bound_copies_get_their_nodes_zone(start_control_plane):
    gates = ("PodTopologyLabelsAdmission",)
    plane = start_control_plane(flags=oracle.API_SERVER_FLAGS, gates=gates)
    subject = pod(affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": HAS_ZONE}]}})
    trial = try_case(plane, Case("zones", [node("a", "2", "x"), node("b", "2")], subject, gates=gates))
    assert (trial.answer.exact, trial.answer.nodes, trial.disagreements()) == (True, {"a": 1, "b": 2}, [])


def test_a_field_behind_a_gate_is_refused_in_the_api_servers_words(control_plane):
    spec = {"hostNetwork": True, "hostUsers": False}
    control_plane.api.create(node("a"))
    with pytest.raises(ApiError) as refusal:
        control_plane.api.request("POST", f"{control_plane.api.path('Pod')}?dryRun=All", pod(**spec))
    answer = product.check(pod(**spec), "--kubeconfig", control_plane.kubeconfig)
    assert (answer.total, answer.exact) == (0, True)
    assert without_copy_name(answer.message) == without_copy_name(refusal.value.message)


def test_restart_rules_are_dropped_before_1_35(control_plane):
    control_plane.api.create(node("a"))
    stored = control_plane.api.request("POST", f"{control_plane.api.path('Pod')}?dryRun=All", pod(**RESTARTING))
    assert "restartPolicyRules" not in stored["spec"]["containers"][0]
    answer = product.check(pod(**RESTARTING), "--kubeconfig", control_plane.kubeconfig)
    assert (answer.total, answer.exact) == (4, True)


def test_the_log_names_a_newer_version_once(start_exporter, tmp_path):
    items = [node("a"), probe(template=template()), probe("other", template=template())]
    (tmp_path / "cluster.json").write_text(json.dumps({"kind": "List", "items": items}))
    exporter = start_exporter("--from", tmp_path / "cluster.json", "--kubernetes-version=1.40.2", "--interval=0.05")
    wait_until(
        lambda: exporter.metrics().by("probe", "capacity_probe_evaluations_total", result="success").get("web", 0) > 3,
        exporter.logs,
    )
    assert exporter.logs().count("1.40.2") == 1
