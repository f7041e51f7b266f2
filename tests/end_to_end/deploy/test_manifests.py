"""The plain manifests on a real API server."""

import json
from collections.abc import Callable

import pytest

from deploy.generate import DEPLOY
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.manifests import Object
from tests.support.objects import probe
from tests.support.waiting import wait_until

TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"resources": {"reqests": {"cpu": 0.5}}}]}}
WORKLOAD = {"kind": "Deployment", "name": "web"}


def test_the_crd_keeps_a_template_as_typed_and_refuses_a_bad_spec(installed: ControlPlane) -> None:
    refusals = {
        "exactly one of template and workloadRef": [{}, {"template": TEMPLATE, "workloadRef": WORKLOAD}],
        "spec.workloadRef.kind": [{"workloadRef": WORKLOAD | {"kind": "Deploymnet"}}],
        "spec.minHeadroom": [{"workloadRef": WORKLOAD, "minHeadroom": -1}],
        "spec.severity": [{"workloadRef": WORKLOAD, "severity": "warning"}],
        "spec.groupBy": [{"workloadRef": WORKLOAD, "groupBy": list("abcdefghi")}],
        "spec.survive": [{"workloadRef": WORKLOAD, "survive": list("abcde")}],
    }
    for message, specs in refusals.items():
        for spec in specs:
            with pytest.raises(ApiError, match=message):
                installed.api.create(probe(**spec))
    stored = installed.api.create(probe(template=TEMPLATE))
    assert stored["spec"] == {"template": TEMPLATE, "severity": "Warning", "perNodeMetrics": True}


def test_the_pods_pass_the_restricted_profile(installed: ControlPlane) -> None:
    def refusal(spec: Object) -> str:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
        arguments = ("create", "--dry-run=server", "--namespace=capacity-exporter", "-f", "-")
        return installed.kubectl(*arguments, stdin=json.dumps(pod), check=False).stderr

    installed.kubectl("apply", "-f", DEPLOY / "examples" / "job.yaml")
    exporter = installed.api.get("Deployment", "capacity-exporter", "capacity-exporter")
    for workload in (exporter, installed.api.get("Job", "capacity-check")):
        spec = workload["spec"]["template"]["spec"]
        assert refusal(spec) == ""
        assert 'violates PodSecurity "restricted' in refusal(spec | {"securityContext": {}})


def test_the_built_in_roles_gain_rights_on_probes(start_control_plane: Callable[..., ControlPlane]) -> None:
    plane = start_control_plane()  # aggregation changes the built-in roles for good
    plane.install_crd(DEPLOY / "crd.yaml")
    plane.kubectl("apply", "-k", DEPLOY)
    plane.start_controller_manager("clusterrole-aggregation")

    def may(user: str, verb: str, *more: str) -> bool:
        return plane.kubectl("auth", "can-i", verb, "cprobe", f"--as={user}", *more, check=False).returncode == 0

    for role in ("view", "edit", "admin"):
        plane.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    wait_until(lambda: may("view", "list") and may("edit", "create") and may("admin", "delete"), "aggregation")
    assert not may("view", "create")
    assert not may("admin", "patch", "--subresource=status")
    assert not may("edit", "create", "--namespace=kube-system")
