"""A workload is counted as its controller would create its pods."""

import pytest

from exporter.model import kinds
from exporter.model.meta import convert
from exporter.probes.result import Result
from exporter.probes.status import content_of
from tests.support.asking import condition, probe_with, split
from tests.support.objects import (
    HASH,
    HOST,
    REQUIRED,
    WEB,
    ZONE,
    apart,
    attach_limit,
    bound_claim,
    claim_template,
    container,
    manifest,
    node,
    owned_by,
    quota,
    revision,
    running,
    spread,
    storage_class,
    template,
    volume,
    workload,
)

NODES = [node("n1", zone="a"), node("n2", zone="b"), node("n3", zone="c")]
DEPLOYMENT = {"kind": "Deployment", "name": "web"}
PER_REVISION = template(**apart(matchLabelKeys=[HASH]))
PROXY = container("proxy", "500m")


def replica(name, on, value="new", **spec):
    return running(name, on, labels=WEB | {HASH: value}, **spec)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob"])
def test_each_kind_is_counted_by_reference_and_from_its_manifest(ask, kind):
    subject = workload(kind, template("1500m"))
    status = ask.status([*NODES, subject], workloadRef={"kind": kind, "name": "web"})

    assert ask.count([*NODES, subject], f"{kind.lower()}/web") == ask.count(NODES, subject) == 6
    assert (status["schedulableInstances"], status["requests"]) == (6, {"cpu": "1500m"})
    assert condition(status, "Exact")[0] == "True"


@pytest.mark.parametrize("name", ["deploy/web", "deployments/web", "Deployment/web", "deployment.apps/web"])
def test_a_kind_may_be_spelled_as_for_kubectl(ask, name):
    assert ask.count([*NODES, workload("Deployment")], name) == 12


@pytest.mark.parametrize("name", ["web", "secret/web", "deployment/"])
def test_any_other_reference_is_refused(ask, name):
    result = ask.run([*NODES, workload("Deployment")], name)

    assert (result.exit_code, result.stdout) == (2, "")
    assert "expected KIND/NAME" in result.stderr


def test_a_workload_is_looked_for_in_its_own_namespace_only(ask):
    cluster = [*NODES, workload("Deployment", meta={"namespace": "shop"})]
    result = ask.run(cluster, "deployment/web")

    assert ask.count(cluster, "deployment/web", "-n", "shop") == 12
    assert (result.exit_code, result.stdout) == (2, "")
    assert "there is no Deployment" in result.stderr


def test_a_probe_follows_its_workload_as_it_comes_changes_and_goes(ask):
    state, result = ask.state(NODES), Result(probe_with(workloadRef=DEPLOYMENT))
    seen = []
    for cpu in None, "1", "2", None, "4":
        if cpu:
            stored = workload("Deployment", template(cpu), meta={"namespace": "default"})
            state.put(kinds.DEPLOYMENTS, convert(stored, kinds.DEPLOYMENTS.view))
        else:
            state.remove(kinds.DEPLOYMENTS, "default", "web")
        result = result.evaluated(state.snapshot())
        status = content_of(result)
        seen.append((*condition(status, "Ready")[:2], status.get("schedulableInstances")))

    missing = ("False", "WorkloadNotFound", None)
    assert seen == [missing, ("True", "Evaluated", 12), ("True", "Evaluated", 6), missing, ("True", "Evaluated", 3)]


def test_a_kind_that_may_not_be_listed_is_named(ask):
    status = ask.status([*NODES, workload("Deployment")], unreadable=[kinds.DEPLOYMENTS], workloadRef=DEPLOYMENT)

    assert condition(status, "Ready")[0] == "False"
    assert "deployments.apps could not be listed" in status["message"]


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("Deployment", HASH),
        ("StatefulSet", "controller-revision-hash"),
        ("StatefulSet", "statefulset.kubernetes.io/pod-name"),
        ("StatefulSet", "apps.kubernetes.io/pod-index"),
        ("Job", "batch.kubernetes.io/job-name"),
        ("Job", "controller-uid"),
        ("CronJob", "job-name"),
    ],
)
def test_other_pods_see_the_labels_that_the_controller_adds(ask, kind, key):
    term = {"topologyKey": HOST, "labelSelector": {"matchExpressions": [{"key": key, "operator": "Exists"}]}}
    loner = running("loner", "n1", affinity={"podAntiAffinity": {REQUIRED: [term]}})

    assert split(ask.json([*NODES, loner, workload(kind)], f"{kind}/web")) == {"n2": 4, "n3": 4}
    assert ask.count([*NODES, loner, workload("ReplicaSet")], "replicaset/web") == 11


def test_a_job_keeps_apart_from_its_own_pods_by_name(ask):
    own = {"batch.kubernetes.io/job-name": "web"}
    cluster = [*NODES, running("web-x", "n1", labels=own), workload("Job", template(**apart(labels=own)))]

    assert split(ask.json(cluster, "job/web")) == {"n2": 1, "n3": 1}


def test_the_hash_is_that_of_the_current_revision_however_few_pods_it_has(ask):
    revisions = [revision(9, "old", PER_REVISION), revision(10, "new", PER_REVISION)]
    pods = [replica("a", "n1", "old"), replica("b", "n2", "old"), replica("c", "n3")]
    status = ask.json([*NODES, *revisions, *pods, workload("Deployment", PER_REVISION)], "deployment/web")

    assert (split(status), status["exact"]) == ({"n1": 1, "n2": 1}, True)


def test_a_template_that_has_no_revision_yet_gets_a_fresh_hash(ask):
    cluster = [*NODES, revision(1, "old", PER_REVISION), *(replica(each, each, "old") for each in ("n1", "n2", "n3"))]
    larger = template("2", **apart(matchLabelKeys=[HASH]))

    assert ask.count(cluster, workload("Deployment", PER_REVISION)) == 0
    assert ask.count(cluster, workload("Deployment", larger)) == 3


def test_without_replica_sets_the_hash_is_what_most_pods_have(ask):
    pods = [replica("a", "n1"), replica("b", "n2"), replica("c", "n3", "old")]
    cluster = [*NODES, *pods, workload("Deployment", PER_REVISION)]
    unlisted = ask.status(cluster, unreadable=[kinds.REPLICA_SETS], workloadRef=DEPLOYMENT)

    assert split(ask.json(cluster, "deployment/web")) == {"n3": 1}
    assert condition(unlisted, "Exact") == ("False", "Approximate", "replicasets.apps could not be listed")


def test_spread_by_revision_overlooks_the_old_pods(ask):
    old = [replica(f"old-{number}", "n1", "old", cpu="1") for number in range(3)]
    counts = [
        ask.count([*NODES, *old, revision(2, "new", of), workload("Deployment", of)], "deployment/web")
        for of in (template(**spread()), template(**spread(matchLabelKeys=[HASH])))
    ]

    assert counts == [9, 5]  # by revision, the one copy that zone a has room for pins the others at two


def test_a_stateful_set_goes_by_its_update_revision(ask):
    key = "controller-revision-hash"
    pods = [running(on, on, labels=WEB | {key: value}) for on, value in (("n1", "v1"), ("n2", "v1"), ("n3", "v2"))]
    subject = workload("StatefulSet", template(**apart(matchLabelKeys=[key])), status={"updateRevision": "v2"})

    assert split(ask.json([*NODES, *pods, subject], "sts/web")) == {"n1": 1, "n2": 1}


def test_matching_on_a_label_that_differs_per_replica_is_not_exact(ask):
    subject = workload("StatefulSet", template(**apart(matchLabelKeys=["apps.kubernetes.io/pod-index"])))

    assert ask.json(NODES, subject)["inexactBecause"] == ["matchLabelKeys names a label that differs for each replica"]


def stateful(*names, **spec):
    return workload("StatefulSet", volumeClaimTemplates=[claim_template(name) for name in names], **spec)


def test_each_replica_attaches_a_volume_for_each_claim_template(ask):
    cluster = [*NODES, storage_class(), attach_limit("n1", 1), attach_limit("n2", 5), attach_limit("n3", 25)]
    status = ask.json(cluster, stateful("data", "logs"))

    assert (split(status), status["exact"]) == ({"n2": 2, "n3": 4}, True)
    assert status["limitedBy"] == "VolumeLimit"


def test_each_replica_uses_up_a_static_volume(ask):
    volumes = [volume("v1", {HOST: "n1"}), volume("v2", {HOST: "n1"}), volume("v3", {ZONE: "c"})]
    status = ask.json([*NODES, storage_class("kubernetes.io/no-provisioner"), *volumes], stateful("data"))

    assert (split(status), status["limitedBy"]) == ({"n1": 2, "n3": 1}, "NoVolumeToBind")


def test_each_replica_is_charged_for_its_claims(ask):
    status = ask.json([*NODES, storage_class(), quota({"requests.storage": "50Gi"})], stateful("data", "logs"))

    assert (status["replicas"], status["fittingInstances"], status["limitedBy"]) == (2, 12, "Quota")


def test_a_claim_template_replaces_the_volume_of_its_name(ask):
    of = template(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "placeholder"}}])

    assert ask.count([*NODES, storage_class()], stateful("data", of=of)) == 12


@pytest.mark.parametrize(("ordinal", "exact"), [(1, True), (2, False), (4, False)])
def test_claims_left_by_a_scale_down_make_the_count_inexact(ask, ordinal, exact):
    cluster = [*NODES, storage_class(), *bound_claim(f"data-web-{ordinal}", {ZONE: "a"})]

    assert ask.json(cluster, stateful("data", replicas=2))["exact"] is exact


@pytest.mark.parametrize(
    "injected",
    [{"containers": [container(), PROXY]}, {"initContainers": [PROXY | {"restartPolicy": "Always"}]}],
    ids=["container", "native sidecar"],
)
def test_an_injected_sidecar_is_counted_and_named(ask, injected):
    cluster = [*NODES, revision(1, "new", template()), replica("a", "n1", **injected), workload("Deployment")]
    status = ask.status(cluster, workloadRef=DEPLOYMENT)
    result = ask.run(cluster, "deployment/web")

    assert (status["schedulableInstances"], status["requests"]) == (5, {"cpu": "1500m"})
    assert status["notes"] == ["the running pods differ from the template, so the pod is counted with container proxy"]
    assert result.stdout == "5\n"
    assert status["notes"][0] in result.stderr


def test_an_injected_sidecar_runs_beside_the_init_containers_that_follow_it(ask):
    setup, sidecar = container("setup", "2"), PROXY | {"restartPolicy": "Always"}
    subject = workload("Deployment", template(initContainers=[setup]))
    requests = [
        ask.status([*NODES, subject, replica("a", "n1", initContainers=order)], workloadRef=DEPLOYMENT)["requests"]
        for order in ([sidecar, setup], [setup, sidecar])
    ]

    assert requests == [{"cpu": "2500m"}, {"cpu": "2"}]


@pytest.mark.parametrize(
    "other",
    [
        replica("a", "n1", "old", containers=[container(), PROXY]),
        replica("a", "n1", containers=[container(), PROXY], meta={"deletionTimestamp": "2099-01-01T00:00:00Z"}),
        replica("a", "n1", containers=[container(), PROXY], meta={"namespace": "blog"}),
        replica("a", "n1", containers=[container("migrate")]),
    ],
    ids=["old revision", "terminating", "other namespace", "other pod with the same labels"],
)
def test_containers_of_other_pods_are_not_counted(ask, other):
    status = ask.status([*NODES, revision(1, "new", template()), other, workload("Deployment")], workloadRef=DEPLOYMENT)

    assert status["requests"] == {"cpu": "1"}
    assert "notes" not in status


@pytest.mark.parametrize(("owner", "cpu"), [("web", "1500m"), ("another", "1")])
def test_a_cron_job_learns_of_sidecars_from_its_own_jobs(ask, owner, cpu):
    job = workload("Job", name="run-1", meta=owned_by("CronJob", owner))
    its_pod = running(
        "a", "n1", labels=WEB | {"batch.kubernetes.io/job-name": "run-1"}, containers=[container(), PROXY]
    )
    status = ask.status([*NODES, job, its_pod, workload("CronJob")], workloadRef={"kind": "CronJob", "name": "web"})

    assert status["requests"] == {"cpu": cpu}


def test_a_workload_gets_its_namespace_s_defaults(ask):
    bare = template(containers=[{"name": "main", "image": "registry.example/app:1"}])
    limits = manifest("LimitRange", "defaults", spec={"limits": [{"type": "Container", "default": {"cpu": "2"}}]})

    assert ask.count([*NODES, limits, workload("Deployment", bare)], "deployment/web") == 6
