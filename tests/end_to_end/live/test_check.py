"""`check` and `snapshot` against an API server that has no CapacityProbe definition."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.end_to_end.live.cluster import Cluster
from tests.end_to_end.live.matching import lists
from tests.end_to_end.live.objects import SMALL_POD, case_cluster, pod
from tests.end_to_end.live.terminal import on_terminal
from tests.support.controlplane import ControlPlane
from tests.support.exporter import run
from tests.support.proxy import Exchange, FaultProxy
from tests.support.waiting import PATIENCE, wait_until

CHECK = ("check", "--podspec", SMALL_POD)
OPENSHIFT_GUIDE = {
    "": ["pods", "nodes", "persistentvolumeclaims", "persistentvolumes", "services", "replicationcontrollers"],
    "apps": ["replicasets", "statefulsets"],
    "policy": ["poddisruptionbudgets"],
    "storage.k8s.io": ["storageclasses"],
}


def private_objects() -> list[dict]:
    """A pod and a Deployment that take no room, with the word "private" wherever a snapshot must not look."""
    secretive = pod("secretive", cpu="0")
    secretive["metadata"]["annotations"] = {"example.com/note": "private"}
    secretive["spec"]["containers"][0] |= {
        "image": "private/image",
        "command": ["private-command"],
        "args": ["--private"],
        "env": [{"name": "PASSWORD", "value": "private"}],
    }
    secretive["spec"]["volumes"] = [{"name": "keys", "secret": {"secretName": "private"}}]
    labels = {"app": "secretive"}
    template = {"metadata": secretive["metadata"] | {"labels": labels}, "spec": secretive["spec"]}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": secretive["metadata"], "spec": spec}
    return [secretive, deployment, {"apiVersion": "v1", "kind": "Namespace", "metadata": secretive["metadata"]}]


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    with ControlPlane() as plane:
        cluster = Cluster(plane, crd=False)
        cluster.api.load([*case_cluster(), *private_objects()])
        yield cluster


def account(plane: ControlPlane, name: str, rights: dict[str, list[str]]) -> Path:
    rbac, metadata = "rbac.authorization.k8s.io", {"name": name}
    rules = [{"apiGroups": [key], "resources": each, "verbs": ["get", "list", "watch"]} for key, each in rights.items()]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    plane.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    plane.api.create({"apiVersion": f"{rbac}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules})
    plane.api.create({"apiVersion": f"{rbac}/v1", "kind": "ClusterRoleBinding", "metadata": metadata} | binding)
    kubeconfig = plane.service_account_kubeconfig("default", name)
    wait_until(lambda: plane.kubectl("get", "nodes", kubeconfig=kubeconfig, check=False).returncode == 0)
    return kubeconfig


def test_the_role_of_openshift_s_guide_is_enough_and_earns_a_warning(cluster):
    done = run(*CHECK, "--kubeconfig", account(cluster.plane, "cluster-capacity", OPENSHIFT_GUIDE))
    assert (done.returncode, done.stdout) == (0, "88\n")
    assert done.stderr.startswith("Warning: could not read ")
    assert all(word in done.stderr for word in ("limitranges", "resourcequotas", "not exact"))


def test_without_pods_there_is_no_answer(cluster):
    done = run(*CHECK, "--kubeconfig", account(cluster.plane, "nodes-only", {"": ["nodes"]}))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "not allowed to read pods" in done.stderr


def test_cc_incluster_uses_the_service_account_and_a_pipe_gets_no_progress(cluster, tmp_path):
    (tmp_path / "token").write_text(cluster.token)
    (tmp_path / "ca.crt").write_bytes(cluster.plane.ca_file.read_bytes())
    env = {
        "CC_INCLUSTER": "true",
        "KUBECONFIG": str(cluster.plane.write_kubeconfig("overruled", "a wrong token")),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.plane.port),
        "CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR": str(tmp_path),
    }
    done = run(*CHECK, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "88\n", "")


def test_a_terminal_gets_progress_which_is_then_cleared(cluster):
    with on_terminal(*CHECK, "--kubeconfig", cluster.kubeconfig) as (process, screen):
        assert process.communicate(timeout=PATIENCE)[0] == "88\n"
    assert "Reading nodes: 5" in screen()
    assert screen().endswith("\r\x1b[K")


def test_a_list_that_fails_half_way_starts_over_and_a_lasting_failure_is_no_answer(cluster):
    def fail_once(page: Exchange) -> None:
        page.query["limit"] = "1"
        if len(pages) == 2:
            page.refuse(410)
        else:
            page.forward()

    with FaultProxy(cluster.plane) as proxy:
        flags = ("--kubeconfig", cluster.plane.write_kubeconfig("proxied", cluster.token, proxy.url))
        with proxy.fault(lists("pods"), fail_once) as pages:
            assert run(*CHECK, *flags).stdout == "88\n"
        assert ["continue" in each.query for each in pages[:4]] == [False, True, False, True]
        with proxy.fault(lists("limitranges"), lambda each: each.refuse(500)):
            done = run(*CHECK, *flags)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr == "Error: cannot read limitranges: HTTP 500: refused by the proxy\n"
        assert {each.method for each in proxy.requests} == {"GET"}


def test_a_snapshot_holds_nothing_private_and_gives_the_same_answer(cluster, tmp_path):
    path = tmp_path / "snapshot.json"
    assert run("snapshot", "--kubeconfig", cluster.kubeconfig, "-o", path).returncode == 0
    text = path.read_text()
    kinds = {each["kind"] for each in json.loads(text)["items"] if each["metadata"]["name"] == "secretive"}
    assert kinds == {"Pod", "Deployment", "Namespace"}
    assert [word for word in ("private", "PASSWORD", '"image"', "managedFields") if word in text] == []
    live = run(*CHECK, "--verbose", "--kubeconfig", cluster.kubeconfig).stdout
    assert "can schedule 88 instance(s)" in live
    assert run(*CHECK, "--verbose", "--from", path).stdout == live
