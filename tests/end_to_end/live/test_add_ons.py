"""A kind that only some clusters serve."""

from tests.end_to_end.live.cluster import COUNT, OFTEN, Cluster, complaints
from tests.end_to_end.live.objects import case_cluster, probe
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import definition, manifest, pod

DEFINITION = definition("ClusterResourceQuota", "quota.openshift.io/v1")
QUOTA = manifest(
    "ClusterResourceQuota",
    "team",
    apiVersion="quota.openshift.io/v1",
    spec={"selector": {"annotations": {"requester": "ada"}}, "quota": {"hard": {"pods": "9"}}},
    status={"total": {"hard": {"pods": "9"}, "used": {"pods": "2"}}},
)


def test_a_cluster_resource_quota_is_followed_from_when_it_is_installed(plane_for_add_ons, start_exporter, tmp_path):
    cluster = Cluster(plane_for_add_ons)
    cluster.api.load([*case_cluster(), probe()])
    cluster.api.patch("Namespace", "default", {"metadata": {"annotations": {"requester": "ada", "mail": "secret"}}})
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    exporter.wait_for(COUNT, 88)
    assert "ClusterResourceQuota" not in exporter.metrics().text
    assert not complaints(exporter)

    cluster.plane.install_crd(write_objects(tmp_path / "crd.yaml", [DEFINITION]))
    cluster.api.create(QUOTA)
    exporter.wait_for(COUNT, 7)

    saved = run("snapshot", "--kubeconfig", cluster.kubeconfig).stdout
    assert "secret" not in saved
    small = write_objects(tmp_path / "pod.yaml", [pod("1m")])
    assert run("check", "--from", "-", "--podspec", small, stdin=saved).stdout == "7\n"
