"""Devices through a real API server: watched by `serve`, and allocated by the real controller and scheduler."""

import copy

import pytest

from tests.conformance.generator import DEVICE_RULES, PROFILE_RULES, generate_with_devices
from tests.conformance.oracle import API_SERVER_FLAGS
from tests.conformance.trial import try_case
from tests.end_to_end.live.cluster import OFTEN, Cluster
from tests.support.checking import check_json
from tests.support.controlplane import ControlPlane
from tests.support.devices import ATTRIBUTES, OWN_GPU, device, device_class, gpu_template, request, resource_slice
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import ZONE, node, pod, probe, template, workload
from tests.support.waiting import wait_until


def test_the_count_follows_slices_and_what_the_real_scheduler_allocates(control_plane, start_exporter):
    cluster = Cluster(control_plane)
    api = cluster.api
    api.load([node("a", "9", "x"), node("b", "9", "y"), device_class(), gpu_template(), resource_slice("a", 3)])
    api.create(probe(template=template(**OWN_GPU), survive=[ZONE]))
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    exporter.wait_for("capacity_probe_schedulable_instances", 3, probe="web")
    exporter.wait_for("capacity_probe_limited_by", 1, probe="web", reason="InsufficientDevices", resource="gpu")

    cluster.plane.start_scheduler(eager=True)
    cluster.plane.start_controller_manager("deployment", "replicaset", "resource-claim-controller")
    api.create(workload("Deployment", template(**OWN_GPU), replicas=4))
    exporter.wait_for("capacity_pending_pods", 1, reason="InsufficientDevices", resource="gpu")
    exporter.wait_for("capacity_probe_schedulable_instances", 0, probe="web")

    api.create(resource_slice("b", 6))
    wait_until(lambda: all(each["spec"].get("nodeName") for each in api.items("Pod")), "the fourth pod to be bound")
    exporter.wait_for("capacity_probe_schedulable_instances", 5, probe="web")
    exporter.wait_for("capacity_probe_failover_stranded_pods", 1, probe="web")
    assert exporter.metrics().by("probe", "capacity_probe_exact") == {"web": 1}


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_devices_are_read_from_a_server_that_has_only_a_beta_api(
    version, start_control_plane, start_exporter, tmp_path
):
    def in_version(body):
        spec = copy.deepcopy(body["spec"])
        if version == "v1beta1":  # which nests a device's fields, and does not nest a request's
            for each in spec.get("devices", ()):
                each["basic"] = {"attributes": each.pop("attributes")}
            for each in spec["spec"]["devices"]["requests"] if "spec" in spec else ():
                each |= each.pop("exactly")
        return body | {"apiVersion": f"resource.k8s.io/{version}", "spec": spec}

    plane = start_control_plane(flags=[f"--runtime-config=resource.k8s.io/{version}=true,resource.k8s.io/v1=false"])
    cluster = Cluster(plane)
    devices = [device(f"gpu-{number}", model="large" if number % 4 else "small") for number in range(8)]
    two_large = gpu_template(request(f'{ATTRIBUTES}.model == "large"', count=2))
    cluster.api.load([node("a", "9"), *map(in_version, (device_class(), two_large, resource_slice("a", devices)))])
    cluster.api.create(probe(template=template(**OWN_GPU)))
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    exporter.wait_for("capacity_probe_schedulable_instances", 3, probe="web")
    cluster.api.create(in_version(resource_slice("a-more", devices[:3], nodeName="a")))
    exporter.wait_for("capacity_probe_schedulable_instances", 4, probe="web")
    assert exporter.metrics().by("probe", "capacity_probe_exact") == {"web": 1}

    saved, asked = tmp_path / "snapshot.json", write_objects(tmp_path / "pod.yaml", [pod(**OWN_GPU)])
    assert run("snapshot", "--kubeconfig", cluster.kubeconfig, "-o", saved).returncode == 0
    for source in (("--kubeconfig", cluster.kubeconfig), ("--from", saved)):
        status = check_json("--podspec", asked, *source)["status"]
        assert (status["replicas"], status["exact"]) == (4, True)


def _first_seeds(parity):
    """Between them they have every rule."""
    found = {}
    for seed in range(parity, 400, 2):
        found = dict.fromkeys(generate_with_devices(seed).rules, seed) | found
    return sorted({found[each.__name__] for each in (*DEVICE_RULES, *PROFILE_RULES) if each.__name__ in found})


@pytest.mark.parametrize("parity", [0, 1], ids=["gates off", "gates on"])
def test_an_exact_answer_to_a_generated_case_is_the_schedulers(parity):
    cases = list(map(generate_with_devices, _first_seeds(parity)))
    with ControlPlane(flags=API_SERVER_FLAGS, gates=cases[0].gates) as plane:
        trials = [try_case(plane, each) for each in cases]
    assert {each.case.name: each.disagreements() for each in trials if each.disagreements()} == {}
    assert sum(each.answer.exact for each in trials) >= 0.7 * len(trials)
