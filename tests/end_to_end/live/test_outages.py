"""An API server that is really down or has really lost its history, and a definition that comes and goes."""

from tests.end_to_end.live.cluster import COUNT, OFTEN, READY, WATCH_ERRORS, Cluster, complaints, records
from tests.end_to_end.live.matching import lists, watches
from tests.end_to_end.live.objects import CRD, case_cluster, node, pod, probe
from tests.support.proxy import Exchange, FaultProxy
from tests.support.waiting import wait_until

NO_CRD = "the CapacityProbe CRD is not installed: run `kubectl apply -f deploy/crd.yaml`"


def test_an_api_server_down_at_start_and_killed_later(control_plane, start_exporter):
    plane = control_plane
    cluster = Cluster(plane)
    cluster.api.load([*case_cluster(), node("goes"), pod("goes", cpu="3"), probe(), probe("goes")])
    flags = ("--kubeconfig", cluster.kubeconfig, OFTEN, "--max-staleness=2")
    plane.kill_api_server()

    exporter, stopped = start_exporter(*flags), start_exporter(*flags)
    wait_until(lambda: exporter.metrics().value(WATCH_ERRORS, kind="Node"))
    assert (exporter.status("/healthz"), exporter.status("/readyz")) == (200, 503)
    assert "capacity_probe_" not in exporter.metrics().text
    assert f"no answer from the API server at {plane.url}" in wait_until(lambda: complaints(exporter))[0]
    assert len(complaints(exporter)) <= 3  # nodes, pods and probes, not every kind
    assert stopped.stop() == 0
    plane.start_api_server()
    exporter.wait_for(COUNT, 78, probe="web")

    plane.kill_api_server()
    for key in ("minions/goes", "pods/default/goes", "capacity-exporter.io/capacityprobes/default/goes"):
        plane.etcd.delete(f"/registry/{key}")
    exporter.wait_for(READY, 0, probe="web")
    assert exporter.metrics().series(COUNT) == []
    assert exporter.status("/healthz") == 200
    plane.start_api_server()
    cluster.assert_as_if_fresh(exporter, 88)
    assert 'probe="goes"' not in exporter.metrics().text
    cluster.wait_for_status(schedulableInstances=88)
    assert not any("exception" in each for each in records(exporter))


def test_a_continue_token_and_a_watch_outlived_by_compaction(start_control_plane, start_exporter):
    plane = start_control_plane(flags=["--watch-cache=false"])  # or the cache would remember what etcd forgets
    cluster = Cluster(plane)
    cluster.api.load([*case_cluster(), probe()])

    def land_and_compact(name: str) -> None:
        cluster.api.load([pod(name), node(name, cpu="0")])  # two writes, since the next version is still served
        plane.etcd.compact()

    def compact_between_pages(page: Exchange) -> None:
        if len(pages) == 2:
            land_and_compact("0-before-the-token")
        page.query["limit"] = "1"
        page.forward()

    with FaultProxy(plane) as proxy:
        with proxy.fault(watches("pods"), Exchange.hold) as held:
            with proxy.fault(lists("pods"), compact_between_pages) as pages:
                kubeconfig = plane.write_kubeconfig("proxied", cluster.token, proxy.url)
                exporter = start_exporter("--kubeconfig", kubeconfig, OFTEN)
                assert wait_until(lambda: exporter.metrics().value(COUNT)) == 78
            started_over = [(False, 200), (True, 410), (False, 200)]
            assert [("continue" in each.query, each.status) for each in pages[:3]] == started_over
            wait_until(lambda: held)
            land_and_compact("unwatched")
        cluster.assert_as_if_fresh(exporter, 68)


def test_the_definition_missing_installed_deleted_and_installed_again(start_control_plane, start_exporter):
    cluster = Cluster(start_control_plane(), crd=False)
    cluster.api.load(case_cluster())
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    exporter.wait_for("capacity_exporter_stale", 0)
    assert wait_until(lambda: complaints(exporter)) == [NO_CRD]
    assert (exporter.status("/healthz"), exporter.status("/readyz")) == (200, 503)

    cluster.plane.install_crd(CRD)
    cluster.api.create_when_served(probe())
    exporter.wait_for(COUNT, 88)
    exporter.wait_until_ready()

    cluster.plane.kubectl("delete", "-f", CRD)
    wait_until(lambda: complaints(exporter).count(NO_CRD) == 2)
    exporter.wait_for(READY, None)

    cluster.api.create(pod("lands"))
    cluster.plane.install_crd(CRD)
    cluster.api.create_when_served(probe())
    cluster.assert_as_if_fresh(exporter, 78)
    cluster.wait_for_status(schedulableInstances=78)
