"""Rights that are missing and then granted, and credentials that change."""

from tests.end_to_end.live.cluster import COUNT, EXACT, NAME, OFTEN, READY, WATCH_ERRORS, complaints, condition
from tests.end_to_end.live.matching import anything
from tests.end_to_end.live.objects import pod, probe, template
from tests.support.waiting import wait_until


def test_without_pods_there_is_no_answer_until_the_right_is_granted(cluster, serve):
    with cluster.without_right("list", "", "pods"):
        exporter = serve(wait=False)
        wait_until(lambda: exporter.metrics().value(WATCH_ERRORS, kind="Pod") >= 4)
        exporter.wait_for(READY, 0)
        assert (exporter.metrics().value(COUNT), exporter.status("/readyz")) == (None, 503)
        assert complaints(exporter) == [
            "not allowed to read pods: grant list and watch on them cluster-wide, as deploy/rbac.yaml does"
        ]
    cluster.assert_as_if_fresh(exporter, 88)


def test_a_kind_that_may_not_be_listed_makes_only_the_probes_that_need_it_inexact(cluster, serve):
    sandbox = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}, "handler": "kata"}
    cluster.api.create(sandbox | {"overhead": {"podFixed": {"cpu": "150m"}}})
    cluster.api.create(probe("sandboxed", template=template(runtimeClassName="kata")))
    with cluster.without_right("list", "node.k8s.io", "runtimeclasses"):
        exporter = serve()
        assert exporter.metrics().by("probe", EXACT) == {"web": 1, "sandboxed": 0}
        assert exporter.metrics().value("capacity_exporter_synced", kind="RuntimeClass") == 0
        assert "runtimeclasses" in condition(cluster.wait_for_status("sandboxed"), "Exact")["message"]
        (line,) = complaints(exporter)
        assert line.startswith("not allowed to read runtimeclasses.node.k8s.io: grant")
    exporter.wait_for(COUNT, 43, probe="sandboxed")
    cluster.assert_as_if_fresh(exporter, 88)


def test_a_right_taken_away_later_leaves_inexact_answers(cluster, serve):
    exporter = serve("--max-staleness=1")
    with cluster.without_right("list", "", "limitranges"):
        exporter.wait_for(EXACT, 0)
    cluster.assert_as_if_fresh(exporter, 88)


def test_missing_rights_on_probes_statuses_and_events_get_one_line_each(cluster, serve):
    group = "capacity-exporter.io"
    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 100}})
    with cluster.without_right("create", "", "events"):
        with cluster.without_right("patch", group, "capacityprobes/status"):
            with cluster.without_right("list", group, "capacityprobes"):
                exporter = serve(wait=False)
                wait_until(lambda: complaints(exporter))
            exporter.wait_for(COUNT, 88)
            wait_until(lambda: len(complaints(exporter)) >= 2)
        cluster.wait_for_status(schedulableInstances=88)
        wait_until(lambda: len(complaints(exporter)) >= 3)
    assert [line.removesuffix(", as deploy/rbac.yaml does") for line in complaints(exporter)] == [
        f"not allowed to read capacityprobes.{group}: grant list and watch on them cluster-wide",
        "cannot write capacityprobes/status: grant patch on them",
        "cannot write events: grant create on them",
    ]


def test_a_rotated_token_is_picked_up(cluster, proxy, start_exporter):
    def bound_token(secret: str) -> str:
        cluster.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret, "namespace": NAME}})
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": secret}}}
        path = cluster.api.path("ServiceAccount", NAME, NAME)
        return cluster.api.request("POST", f"{path}/token", request)["status"]["token"]

    kubeconfig = cluster.plane.write_kubeconfig("rotating", bound_token("old"), proxy.url)
    exporter = start_exporter("--kubeconfig", kubeconfig, OFTEN)
    exporter.wait_for(COUNT, 88)
    cluster.api.delete("Secret", "old", NAME)  # which revokes the token, once the server's cache lets go of it
    wait_until(lambda: any("rejects the credentials" in line for line in complaints(exporter)))
    proxy.cut(anything)
    cluster.api.create(pod("lands"))

    cluster.plane.write_kubeconfig("rotating", bound_token("new"), proxy.url)
    since = len(proxy.requests)
    cluster.wait_for_status(schedulableInstances=78)
    cluster.assert_as_if_fresh(exporter, 78)
    wait_until(lambda: any(each.from_kopf and each.is_watch and each.status == 200 for each in proxy.requests[since:]))
