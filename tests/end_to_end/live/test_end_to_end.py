"""The main job, as a user does it: kubectl in, Prometheus out."""

from tests.end_to_end.live.cluster import COUNT, OFTEN, Cluster, complaints
from tests.end_to_end.live.objects import CRD, case_cluster, node, pod, probe
from tests.support.manifests import write_objects


def test_a_probe_applied_with_kubectl_is_followed_in_prometheus(
    control_plane, start_exporter, start_prometheus, tmp_path
):
    control_plane.install_crd(CRD)
    cluster = Cluster(control_plane)
    cluster.api.load(case_cluster())
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    prometheus = start_prometheus([exporter.address])
    exporter.wait_until_ready()
    manifest = write_objects(tmp_path / "probe.yaml", [probe()])
    count = f'{COUNT}{{probe_namespace="default",probe="web"}}'

    control_plane.kubectl("apply", "-f", manifest)
    prometheus.wait_for(count, 88)
    assert sorted(value for _, value in prometheus.query("capacity_probe_node_schedulable_instances")) == [43, 45]

    cluster.api.create(pod("lands"))
    prometheus.wait_for(count, 78)

    cluster.api.create(node("joins", cpu="3"))
    prometheus.wait_for(count, 98)

    control_plane.kubectl("delete", "-f", manifest)
    prometheus.wait_for('count({__name__=~"capacity_probe_.+"})', None)
    assert prometheus.value("up") == 1
    assert exporter.stop() == 0
    assert complaints(exporter) == []
