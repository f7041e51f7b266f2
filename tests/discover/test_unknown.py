"""What could not be read or worked out shows as Unknown and fails the gate, but only where it bears on the answer."""

import pytest

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.files.loading import load_files
from tests.support import objects as o
from tests.support.checking import check
from tests.support.manifests import write_objects
from tests.support.planning import Planner, app, nodes
from tests.support.pools import agent, capacity_pool, full, group, members, status

HPAS, QUOTAS, CLAIMS = "horizontalpodautoscalers.autoscaling", "resourcequotas", "persistentvolumeclaims"
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}


def snapshot_without(resource, objects):
    """As `snapshot` writes it for a user who may not list that resource."""
    head = {"apiVersion": "capacity-exporter.io/v1alpha1", "kind": "ClusterSnapshot", "formatVersion": 1}
    return [head | {"kubernetesVersion": "v1.34.3", "unreadable": [resource], "items": objects}]


@pytest.mark.parametrize("resource", [HPAS, QUOTAS, "limitranges"])
def test_a_kind_that_may_not_be_listed_leaves_a_workload_unknown(resource, discovered):
    cluster = snapshot_without(resource, [*nodes(2), *app("web", "n0")])
    web = discovered(cluster)["deployment/web"]
    assert (web["verdict"], web["exact"]) == ("Unknown", False)
    assert web["unknown"] == {"reason": "Unreadable", "where": resource}
    for gated in (
        discovered.run(cluster, "--required"),
        check("--workload", "deployment/web", "--required", "--from", discovered.path),
    ):
        assert (gated.exit_code, resource in gated.stderr.splitlines()[-1]) == (2, True)


def test_a_kind_that_does_not_bear_on_a_workload_leaves_it_ok(discovered):
    objects = [*nodes(2), *app("web", "n0"), *app("db", "n1", pod=o.mounting("data"))]
    found = discovered(snapshot_without(CLAIMS, objects))
    assert (found["deployment/web"]["verdict"], found["deployment/db"]["verdict"]) == ("Ok", "Unknown")


def test_a_known_shortage_is_not_softened_to_unknown(discovered):
    cluster = snapshot_without(HPAS, [*nodes(1), *app("web", "n0", "4")])
    assert discovered(cluster)["deployment/web"]["verdict"] == "Exhausted"
    assert discovered.run(cluster, "--required").exit_code == 1


@pytest.mark.parametrize(("resource", "exit_code"), [(QUOTAS, 2), (HPAS, 0)])
def test_min_fails_on_what_bears_on_the_count(resource, exit_code, tmp_path):
    path = write_objects(tmp_path / "cluster.yaml", snapshot_without(resource, [*nodes(2), *app("web", "n0")]))
    assert check("--workload", "deployment/web", "--min", 1, "--from", path).exit_code == exit_code


def test_a_full_workload_beside_an_unknown_pool_is_unknown_and_names_the_pool(discovered):
    cluster = [*full("a"), *app("web", "a", "500m"), capacity_pool("gpu", nodeSelector={"a": "b"}, limits={"nodes": 3})]
    web = discovered(cluster)["deployment/web"]
    assert (web["verdict"], web["unknown"]) == ("Unknown", {"reason": "Pool", "where": "gpu"})
    assert discovered.run(cluster, "--required").exit_code == 1


def test_an_estimate_is_not_exact_and_fails_no_gate(discovered):
    node = {"allocatable": {"cpu": "3900m", "memory": "14Gi"}}
    empty = capacity_pool(nodeSelector={"pool": "w"}, limits={"nodes": 3}, node=node)
    cluster = [*full("a"), *app("web", "a", "500m"), empty]
    web = discovered(cluster)["deployment/web"]
    assert (web["verdict"], web["exact"], web["scaleBasis"]) == ("Ok", False, "Estimate")
    assert discovered.run(cluster, "--required").exit_code == 0


def test_a_queued_job_is_not_exact_and_is_unknown_once_further_jobs_are_asked_about(discovered, tmp_path):
    asked = QUEUED | {"annotations": {"capacity-exporter.io/min-headroom": "2"}}
    jobs = [o.workload("CronJob", name="plain", meta=QUEUED), o.workload("CronJob", name="asked", meta=asked)]
    found = discovered([*nodes(2), *jobs])
    assert [(found[f"cronjob/{name}"][key]) for name in ("plain", "asked") for key in ("verdict", "exact")] == [
        *("Ok", False),
        *("Unknown", False),
    ]
    job = o.workload("Job", meta=QUEUED)
    assert Planner(tmp_path).verdict(nodes(2), release=[job]) == "Tight"
    gate = ("--podspec", write_objects(tmp_path / "job.yaml", [job]), "--from", discovered.path, "--min", 1)
    assert (check(*gate).exit_code, "no ClusterQueue or LocalQueue was found" in check(*gate).stderr) == (2, True)


def test_the_peak_counts_every_pod_that_plan_does(discovered, tmp_path):
    cluster = [*nodes(2), *app("web", "n0"), *app("api", "n1"), o.autoscaler(404), o.autoscaler(404, name="api")]
    planned = Planner(tmp_path)(cluster, "--scale", "hpa-max")
    state = load_files([str(write_objects(tmp_path / "cluster.yaml", cluster))]).state
    service = Service(FixedSource(state), Settings(3600, discover=DiscoveryScope()))
    service.use_probes([])
    service.loop.settle()
    peak = service.store.published.scenarios["discovered/hpa-max"].outcome
    assert peak.unplaced_pods == planned["unplacedPods"] == 800


def test_a_short_plan_says_what_the_autoscaler_would_make_of_it(tmp_path):
    plan, pool = Planner(tmp_path), [*members("a"), agent(), status(group("a", 1, 3))]
    release = [o.workload("Deployment", replicas=4)]
    answer = plan(pool, release=release)
    assert (answer["verdict"], answer["withAutoscaler"]["verdict"]) == ("Short", "Fits")
    assert "With --count-on Autoscaler, the verdict would be Fits" in plan.run(pool, release=release).stdout
    assert "withAutoscaler" not in plan(full("a"), release=release)


def test_a_workload_that_no_pool_would_take_rests_on_no_estimate(discovered):
    apart = o.apart(labels={"app": "web"}) | {"nodeSelector": {"disk": "ssd"}}
    cluster = [*members("a"), status(group("a", 1, 3)), o.node("ssd", labels={"disk": "ssd"})]
    web = discovered([*cluster, *app("web", "ssd", pod=apart), o.pending("late", "2")])["deployment/web"]
    assert (web["verdict"], web["exact"]) == ("Exhausted", True)
