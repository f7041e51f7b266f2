"""--removable."""

import json
import random
from collections import Counter

import pytest

from exporter.advice import removable_search
from exporter.model.kinds import PODS
from exporter.model.meta import convert, to_plain
from exporter.model.trim import trimmed
from tests.support.generated.seeds import batches, naming
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    apart,
    autoscaler,
    bound_claim,
    budget,
    claim_template,
    mounting,
    node,
    owned_by,
    probe,
    running,
    template,
    workload,
)
from tests.support.planning import app, job, member, nodes, stateful_set
from tests.support.pools import GROUP, INSTANCE_TYPE, NODE_POOL, capacity_pool, group, node_pool, requirement, status
from tests.trials.test_operators import postgres

pytestmark = pytest.mark.usefixtures("few_orders")
ALL, PODS_ONLY = ("--removable", HOST), "--ignore-headroom"
EMPTY_DIR, HOST_PATH = {"name": "tmp", "emptyDir": {}}, {"name": "data", "hostPath": {"path": "/data"}}


def kept(answer):
    return {each["name"]: (each["reason"], each["message"]) for each in answer["keptNodes"]}


def lost(answer):
    return [(each["node"], each["name"], each["cause"]) for each in answer["removal"]["lostData"]]


def only(name):
    return "--removable", f"{HOST}={name}"


def test_removable_nodes_can_go_together_and_no_other_can_join_them(plan):
    cluster = [*nodes(6), *app("web", "n0 n0 n1 n2 n3 n4 n5"), running("bare", "n5", owner=None)]
    removable = plan(cluster, *ALL, PODS_ONLY)["removableNodes"]
    assert len(removable) == 4
    assert plan.verdict(cluster, "--drain", ",".join(removable)) == "Fits"
    for other in {f"n{each}" for each in range(6)}.difference(removable):
        assert plan.verdict(cluster, "--drain", ",".join([*removable, other])) == "Short"


def test_the_rest_of_the_scenario_must_still_fit_without_them(plan):
    cluster = [*nodes(6), *app("web", "n0 n1 n2 n3")]

    def removable(*flags):
        return plan(cluster, PODS_ONLY, "--removable", *flags)["removableNodes"]

    assert [len(removable(HOST, *flags)) for flags in ((), ("--lose", HOST), ("--scale", "400%"))] == [5, 4, 2]
    assert removable(f"{ZONE}=a") == ["n0", "n3"]
    short = plan(cluster, *ALL, "--scale", "900%")
    assert (short["removableNodes"], {each["reason"] for each in short["keptNodes"]}) == ([], {"Scenario"})


@pytest.mark.parametrize(
    ("more", "removable"),
    [
        ([], 5),
        (app("api", "n0 n1 n2 n3", strategy={"rollingUpdate": {"maxUnavailable": 0}}), 3),
        ([autoscaler(12)], 3),
        ([probe(workloadRef={"kind": "Deployment", "name": "web"}, minHeadroom=16)], 1),
        ([probe("spare", template=template("1", {"app": "spare"}), minHeadroom=12)], 2),
        (
            [workload("CronJob", template("4", {"app": "report"}), name="report")],
            1,
        ),  # evicted pods would spoil an empty node
    ],
)
def test_every_workload_keeps_the_headroom_that_it_requires(plan, more, removable):
    answer = plan([*nodes(6), *app("web", "n0 n1 n2 n3"), *more], *ALL)
    assert len(answer["removableNodes"]) == removable
    assert {reason for reason, _ in kept(answer).values()} <= {"Headroom", "PodPending"}


def test_room_is_kept_for_all_autoscalers_at_once(plan):
    cluster = [*nodes(6), *app("web", "n0"), *app("api", "n1"), autoscaler(8), autoscaler(8, name="api")]
    answer = plan(cluster, *ALL)
    assert len(answer["removableNodes"]) == 2
    assert all("every HPA at its maximum" in message for _, message in kept(answer).values())


def test_a_shortage_may_not_grow_and_holds_no_node_that_would_not_help(plan):
    pools = [node(f"{pool}{number}", labels={"pool": pool}) for pool in "ab" for number in range(2)]
    cluster = [*pools, *app("web", "a0", pod={"nodeSelector": {"pool": "a"}}), autoscaler(20)]
    answer = plan(cluster, *ALL)
    assert answer["removableNodes"] == ["b0", "b1"]
    assert kept(answer)["a1"][1].startswith("default/deployment/web is Low already, and its shortage would grow.")
    assert "default/deployment/web" in answer["removal"]["notes"][0]


def test_the_autoscaler_is_not_counted_on_to_buy_the_nodes_back(plan):
    pool = capacity_pool(nodeSelector={"pool": "a"}, limits={"nodes": 10})
    cluster = [*nodes(4, labels={"pool": "a"}), pool, *app("web", "n0 n1 n2 n3"), autoscaler(12)]
    answer = plan(cluster, *ALL)
    assert (len(answer["removableNodes"]), "--count-on Autoscaler" in answer["removal"]["notes"][0]) == (1, True)

    answer = plan(cluster, *ALL, "--count-on", "Autoscaler")
    assert [reason for reason, _ in kept(answer).values()] == ["ScaleUp"]
    assert "the saving lasts only until the pools grow" in answer["removal"]["notes"][-1]

    answer = plan(cluster, *ALL, "--count-on", "Autoscaler", PODS_ONLY)
    assert (answer["keptNodes"], answer["removal"]["addedNodes"]) == ([], [{"pool": "workers", "nodes": 1}])


@pytest.mark.parametrize(
    ("key", "source"),
    [
        (GROUP, status(group("a", 4, 4))),
        (NODE_POOL, node_pool("a", {"cpu": 16}, requirement(INSTANCE_TYPE, "M"), used={"cpu": 16})),
    ],
)
def test_an_autoscalers_status_is_read_without_the_removed_nodes(plan, key, source):
    """The pool is at its limit, and its HPA needs all four nodes."""
    cluster = [*nodes(4, labels={key: "a", INSTANCE_TYPE: "M"}), source, *app("web", "n0"), autoscaler(16)]

    assert len(plan(cluster, *ALL, "--count-on=Autoscaler", "--max-status-age=0")["removableNodes"]) == 3


def test_a_control_plane_node_is_known_by_its_taint_too(plan):
    control = node("control", taints=[{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}])

    assert kept(plan([control], *ALL))["control"][0] == "ControlPlane"


@pytest.mark.parametrize(
    ("objects", "reason", "named"),
    [
        (
            [*app("web", "n0"), budget(minAvailable=1)],
            "DisruptionBudget",
            "default/web blocks the drain: the budget requires 1",
        ),
        ([running("debug", "n0", owner=None)], "NoController", "Pod default/debug"),
        (app("web", "n0", pod={"nodeSelector": {HOST: "n0"}}), "PodPending", "Pod default/web-0 of deployment/web"),
        (job("train", "n0", backoffLimit=0), "JobFails", "default/job/train"),
        (bound_claim("archive", {HOST: "n0"}), "Volume", "default/archive"),
        (bound_claim("archive", {ZONE: "a"}), "Volume", "default/archive"),
        ([running("gang", "n0", schedulerName="volcano")], "Unknown", "another scheduler"),
    ],
)
def test_what_holds_a_node_is_named_and_holds_no_other(plan, objects, reason, named):
    spare = node("spare", "16", "b")
    answer = plan([*nodes(3), spare, *objects], "--removable", f"{HOST}!=spare")
    assert answer["removableNodes"] == ["n1", "n2"]
    assert kept(answer)["n0"][0] == reason
    assert named in kept(answer)["n0"][1]


def test_one_of_the_nodes_that_can_mount_a_zonal_volume_stays(plan):
    answer = plan([*nodes(6), *bound_claim("archive", {ZONE: "a"})], *ALL)
    assert {name: reason for name, (reason, _) in kept(answer).items()} == {"n3": "Volume"}


def test_a_node_is_kept_for_the_replicas_that_a_loss_would_leave(plan):
    answer = plan([*nodes(2), *app("web", "n0 n1")], *ALL, "--lose", ZONE, PODS_ONLY)
    assert kept(answer)["n0"][1].startswith("With b out of service, pod default/web-0 of deployment/web would stay")


def test_a_control_plane_node_stays(plan):
    cluster = [*nodes(1), node("master", labels={"node-role.kubernetes.io/control-plane": ""})]
    answer = plan(cluster, *ALL)
    assert (answer["removableNodes"], kept(answer)["master"][0]) == (["n0"], "ControlPlane")


def test_all_nodes_of_an_empty_cluster_can_be_removed(plan):
    assert plan(nodes(2), *ALL)["removableNodes"] == ["n0", "n1"]


def test_the_data_that_would_be_lost_is_named(plan):
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": claim_template()}}
    cluster = [
        *nodes(2, "16"),
        *app("cache", "n0 n1", pod={"volumes": [EMPTY_DIR]}),
        *app("index", "n0", pod={"volumes": [HOST_PATH, EMPTY_DIR]}),
        running("agent-0", "n0", meta=owned_by("DaemonSet", "agent"), volumes=[HOST_PATH]),
        running("cni-0", "n0", meta=owned_by("DaemonSet", "cni"), volumes=[scratch]),
        *bound_claim("cni-0-scratch", {HOST: "n0"}),
    ]
    expected = [
        ("n0", "cni-0-scratch", "EphemeralVolume"),
        ("n0", "agent-0", "HostPath"),
        ("n0", "cache-0", "EmptyDir"),
        ("n0", "index-0", "EmptyDir"),
        ("n0", "index-0", "HostPath"),
    ]
    assert lost(plan(cluster, *only("n0"))) == expected
    text = plan.run(cluster, *only("n0")).stdout
    assert "default/deployment/cache (cache-0 on n0): its emptyDir" in text
    assert (
        "default/daemonset/agent: the hostPath or emptyDir data of the DaemonSet or static pod on each removed node"
        in text
    )

    # A snapshot file holds trimmed pods, which are trimmed again when it is read.
    stored = [each | to_plain(trimmed(convert(each, PODS.view))) if each["kind"] == "Pod" else each for each in cluster]
    assert lost(plan(stored, *only("n0"))) == expected


def test_without_the_headroom_rule_volumes_and_jobs_are_given_up_by_name(plan):
    placeholder = running("filler", "n0", owner=None, priority=-1)
    cluster = [*nodes(2), *bound_claim("archive", {HOST: "n0"}), *job("train", "n0", backoffLimit=0), placeholder]
    answer = plan(cluster, *only("n0"), PODS_ONLY, "--count-on", "Placeholders")
    assert lost(answer) == [("n0", "archive", "LocalVolume"), ("n0", "filler", "NoController")]
    assert answer["removal"]["failedJobs"] == [{"namespace": "default", "workload": "job/train"}]


def test_a_mounted_local_volume_holds_its_node_even_without_the_headroom_rule(plan):
    database = [stateful_set("db", 1), member("db", 0, "n0", **mounting("data")), *bound_claim("data", {HOST: "n0"})]
    assert "Pod default/db-0" in kept(plan([*nodes(2), *database], *ALL, PODS_ONLY))["n0"][1]


def test_it_says_when_an_operator_is_counted_on(plan):
    cluster = [*nodes(3), *postgres("n0 n1")]
    assert "is expected to" in plan(cluster, *only("n0"))["removal"]["notes"][0]


def test_the_cost_of_losing_a_zone_is_given_before_and_after(plan):
    answer = plan([*nodes(3), *app("web", "n0 n0 n1 n1 n2 n2")], *ALL)
    before, after = answer["removal"]["zoneLoss"].values()
    assert (len(answer["removableNodes"]), before["verdict"], after["verdict"]) == (1, "Fits", "Short")
    assert after["unplacedPods"] == 2


def test_the_saving_has_the_price_where_it_is_known(plan, tmp_path):
    (types := tmp_path / "types.yaml").write_text("- {name: small, cpu: 4, memory: 16Gi, price: 0.25}")
    cluster = [*nodes(2, labels={INSTANCE_TYPE: "small"}), node("gpu", "8", more={GPU: "1"})]
    allocatable = {"cpu": 16, "memory": 48 * 2**30, GPU: 1}
    assert plan(cluster, *ALL)["removal"]["saving"] == {
        "allocatable": allocatable,
        "pricePerHour": None,
        "unpricedNodes": 3,
    }
    assert (
        f"That saves 16 cpu, 48 GiB of memory and 1 {GPU}, which cost 0.50 an hour (365 a month), "
        "plus 1 node of unknown price."
    ) in plan.run(cluster, *ALL, "--node-types", types).stdout


def test_a_search_in_steps_gets_past_a_pool_that_is_needed(plan, monkeypatch):
    monkeypatch.setattr(removable_search, "_STEPS", 3)
    monkeypatch.setattr(removable_search, "_WORK_FOR_SINGLE_NODES", 0)
    pools = [node(f"{pool}{number}", labels={"pool": pool}) for pool in "ab" for number in range(7)]
    web = [*app("web", "a6", pod={"nodeSelector": {"pool": "a"}}), autoscaler(28), budget(minAvailable=1)]
    answer = plan([*pools, *web], *ALL)
    assert answer["removableNodes"] == [f"b{number}" for number in range(7)]
    assert [each["reason"] for each in answer["keptNodes"]] == [*["Headroom"] * 6, "DisruptionBudget"]


def test_the_flag_for_the_old_rule_needs_removable(plan):
    assert "--ignore-headroom is for --removable" in plan.error(nodes(1), PODS_ONLY)


class _RandomCluster:
    """Pods of one cpu in two pools, with a scheduler that spreads replicas and then takes the emptiest node."""

    def __init__(self, chance):
        self.pools = {f"n{number}": chance.choice("aab") for number in range(chance.randint(4, 7))}
        self.apps, self.others = {}, []
        for name in ("web", "api", "queue"):
            pool, is_apart = chance.choice([None, None, self.pools["n0"]]), chance.random() < 0.2
            self.apps[name] = pool, is_apart, []
            for _ in range(chance.randint(1, 3)):
                self._place(name)
            if chance.random() < 0.6:
                self.others.append(autoscaler(chance.randint(3, 8), name=name))
        if chance.random() < 0.5:
            pod = template(str(chance.randint(1, 3)), {"app": "report"}, nodeSelector={"pool": self.pools["n1"]})
            self.others.append(workload("CronJob", pod, name="report"))

    def _place(self, name):
        pool, is_apart, hosts = self.apps[name]
        used = Counter(host for *_, own in self.apps.values() for host in own)
        suitable = [
            each for each, its in self.pools.items() if pool in (None, its) and not (is_apart and each in hosts)
        ]
        with_room = (each for each in suitable if used[each] < 4)
        if host := min(with_room, key=lambda each: (hosts.count(each), used[each]), default=None):
            hosts.append(host)
        return bool(host)

    def remove(self, names):
        self.pools = {name: pool for name, pool in self.pools.items() if name not in names}
        # The choosy pods go first, since this scheduler is asked for one good placement and not for all.
        for name, (*_, hosts) in sorted(self.apps.items(), key=lambda entry: not any(entry[1][:2])):
            for host in [each for each in hosts if each in names]:
                hosts.remove(host)
                assert self._place(name)

    def objects(self):
        found = [*(node(name, labels={"pool": pool}) for name, pool in self.pools.items()), *self.others]
        for name, (pool, is_apart, hosts) in self.apps.items():
            rules = {"nodeSelector": {"pool": pool}} if pool else {}
            found += app(name, " ".join(hosts), pod=rules | (apart(labels={"app": name}) if is_apart else {}))
        return found


def _shortages(report):
    """By workload, how many pods it lacks now, and whether it is short now or at the peak."""
    return {
        each["name"]: (
            max(0, (each["requiredInstances"] or 0) - each["headroomInstances"]),
            each["verdict"] not in ("Ok", "Full"),
        )
        for each in report["probes"]
    }


@batches(12)
def test_no_workload_is_worse_off_without_the_nodes_that_are_offered(plan, discovered, seeds):
    for seed in seeds:
        with naming(seed):
            cluster = _RandomCluster(random.Random(seed))
            before = discovered.report(cluster.objects())
            answer = json.loads(plan.run(cluster.objects(), *ALL, "-o", "json").stdout)
            assert sorted([*answer["removableNodes"], *kept(answer)]) == sorted(cluster.pools)
            cluster.remove(answer["removableNodes"])
            after = discovered.report(cluster.objects())
            for name, (lacking, is_short) in _shortages(after).items():
                lacked, was_short = _shortages(before)[name]
                assert (lacking <= lacked, is_short <= was_short) == (True, True), name
            assert len(after["tightPools"]) <= len(before["tightPools"])
