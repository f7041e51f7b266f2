"""The answer follows the cluster."""

from tests.end_to_end.live.cluster import COUNT, EXACT, OFTEN, Cluster, complaints, condition
from tests.end_to_end.live.objects import CASES, OTHER_WORKER, WORKER, case_cluster, node, probe
from tests.support.manifests import read_objects


def test_the_status_names_the_limitrange_behind_a_request(control_plane, start_exporter):
    cluster, objects = Cluster(control_plane), case_cluster("seed-gke-limitrange")
    (pod,) = read_objects(CASES / "seed-gke-limitrange" / "pod.yaml")
    cluster.api.load([*objects, probe(template={"spec": pod["spec"]})])
    start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)

    status = cluster.wait_for_status(schedulableInstances=2, requests={"cpu": "100m"})
    name = next(each["metadata"]["name"] for each in objects if each["kind"] == "LimitRange")
    assert any(f"LimitRange {name}" in note and "100m" in note for note in status["notes"]), status["notes"]


def test_a_deleted_node_s_series_vanish(cluster, serve):
    exporter = serve()
    cluster.api.delete("Node", WORKER)
    exporter.wait_for(COUNT, 43)
    assert WORKER not in exporter.metrics().text
    assert OTHER_WORKER in exporter.metrics().text


def test_a_huge_node_does_not_overflow(cluster, serve):
    exporter = serve()
    cluster.api.create(node("huge", cpu="9E", memory="8Ei"))
    cluster.assert_as_if_fresh(exporter, 88 + 110)
    status = cluster.wait_for_status(schedulableInstances=88 + 110)
    assert (exporter.metrics().value(EXACT), condition(status, "Ready")["status"]) == (1, "True")
    assert complaints(exporter) == []
