"""Drains of pods that an operator moves itself, behind a budget that allows no eviction."""

import pytest

from exporter.model.workloads import MOVED_BY_OPERATOR
from tests.discover.test_disruptions import UPGRADE, served
from tests.support.objects import HOST, bound_claim, budget, mounting, node, owned_by, running, template, workload
from tests.support.planning import app, member, nodes, stateful_set, unready

DRAIN, ALL = ("--drain", "n0"), ("--drain-selector", HOST)
CNPG = "cnpg.io/cluster", "cnpg.io/instanceRole"


def postgres(on, labels=CNPG, *, is_local=False):
    """A cluster as CloudNativePG makes it. The first instance is the primary."""

    def role(name):
        return {labels[0]: "db", labels[1]: name}

    hosts = on.split()
    objects = [
        running(
            f"db-{index}",
            host,
            "1",
            role("replica" if index else "primary"),
            meta=owned_by("Cluster", "db"),
            **(mounting(f"db-{index}") if is_local else {}),
        )
        for index, host in enumerate(hosts)
    ]
    objects += [budget("db-primary", role("primary"), minAvailable=1)]
    objects += [budget("db", role("replica"), minAvailable=len(hosts) - 2)] * (len(hosts) > 2)
    claims = (bound_claim(f"db-{index}", {HOST: host}) for index, host in enumerate(hosts) if is_local)
    return objects + [each for claim in claims for each in claim]


def annotated(obj, value="true"):
    return obj | {"metadata": obj["metadata"] | {"annotations": {MOVED_BY_OPERATOR: value}}}


def blocking(plan, cluster, *flags):
    answer = plan([*nodes(4), *cluster], *flags or DRAIN)
    assert answer["verdict"] == ("Short" if answer["blockingBudgets"] else "Fits"), answer
    return {each["name"]: each["message"] for each in answer["blockingBudgets"]}


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (CNPG, "CloudNativePG"),
        (("cnpg.io/cluster", "role"), "CloudNativePG"),
        (("k8s.enterprisedb.io/cluster", "k8s.enterprisedb.io/instanceRole"), "EDB's Postgres operator"),
    ],
)
def test_the_primary_is_switched_over_and_a_note_says_so(labels, name, plan):
    cluster = [*nodes(4), *postgres("n0 n1 n2", labels)]
    answer = plan(cluster, *DRAIN)
    assert (answer["verdict"], [note.partition(" is expected")[0] for note in answer["notes"]]) == ("Fits", [name])
    assert not plan(cluster, "--drain", "n1").get("notes")


def test_a_role_label_alone_is_no_operator(plan):
    assert MOVED_BY_OPERATOR in blocking(plan, postgres("n0 n1", ("app", "role")))["db-primary"]


@pytest.mark.parametrize("on", ["n0 n1", "n0 n1 n2", "n0 n0 n1", "n0 n0", "n3 n1 n2 n0"])
@pytest.mark.parametrize("flags", ["--batch 1", "--batch 2", "--batch 1 --surge-nodes 1", "--batch 4 --surge-nodes 4"])
def test_the_role_moves_on_through_a_rolling_upgrade(on, flags, plan):
    assert blocking(plan, postgres(on), *ALL, *flags.split()) == {}


def test_the_discovered_upgrade_names_only_the_single_instance(ask):
    assert served(ask, [*nodes(3), *postgres("n0 n1")])[UPGRADE].outcome.verdict == "Fits"
    problems = served(ask, [*nodes(3), *postgres("n0")])[UPGRADE].outcome.problems
    assert [problem.subject for problem in problems] == ["poddisruptionbudget/db-primary"]


def test_a_single_instance_stays_even_beside_its_pooler(plan):
    pooler = running("pooler", "n1", labels={CNPG[0]: "db"})
    assert (
        "not expected to move a pod that has no other replica"
        in blocking(plan, [*postgres("n0"), pooler])["db-primary"]
    )


def test_the_standby_must_be_ready_on_a_node_that_is_not_cordoned(plan):
    primary, standby, of_primary = postgres("n0 n1")
    assert "has no ready standby" in blocking(plan, [primary, unready(standby), of_primary])["db-primary"]
    cordoned = [node("old", unschedulable=True), *postgres("n0 old")]
    assert "has no ready standby" in blocking(plan, cordoned)["db-primary"]


def test_the_former_primary_comes_under_the_standbys_budget(plan):
    primary, standby, *rest = postgres("n0 n1 n2")
    assert blocking(plan, [primary, unready(standby), *rest]) == {"db": "the budget requires 1 healthy pod and has 1"}


def test_instances_on_local_volumes_can_wait_for_their_nodes_only_one_at_a_time(plan):
    for on, blocked in (("n0 n1", "db-primary"), ("n0 n1 n2", "db")):
        cluster = postgres(on, is_local=True)
        assert blocking(plan, cluster, *ALL, "--batch", "1") == {}
        assert blocking(plan, cluster, "--drain", "n0", "--drain", "n1", "--batch", "2").keys() == {blocked}


def test_the_moved_pod_needs_a_node_and_its_volume(plan):
    assert list(plan.lacking([*nodes(2, "1"), *postgres("n0 n1")], *DRAIN).values()) == [(1, "cpu")]
    assert [pods for pods, _ in plan.lacking([*nodes(3), *postgres("n0 n1", is_local=True)], *DRAIN).values()] == [1]


def spilo(on):
    """Its pods are of an older revision, so their replacements come from the template, which has no role."""
    labels = {"application": "spilo", "cluster-name": "db"}
    pods = [
        running(
            f"db-{index}",
            host,
            "1",
            labels | {"spilo-role": "replica" if index else "master", "controller-revision-hash": "old"},
            meta=owned_by("StatefulSet", "db"),
        )
        for index, host in enumerate(on.split())
    ]
    owner = workload(
        "StatefulSet", template("1", labels), name="db", replicas=len(pods), status={"updateRevision": "new"}
    )
    return [owner, budget("db", labels | {"spilo-role": "master"}, minAvailable=1), *pods]


def test_zalandos_operator_switches_over_too(plan):
    assert blocking(plan, spilo("n0 n1"), *ALL, "--batch", "1") == {}
    assert "has no other replica" in blocking(plan, spilo("n0"))["db"]


def test_the_annotation_can_say_that_a_known_operator_does_not(plan):
    owner, of_primary, *pods = spilo("n0 n1")
    for cluster in ([annotated(owner, "false"), of_primary], [owner, annotated(of_primary, "false")]):
        assert f'because {MOVED_BY_OPERATOR} is "false"' in blocking(plan, [*cluster, *pods])["db"]


KAFKA = {"strimzi.io/cluster": "bus", "strimzi.io/kind": "Kafka", "strimzi.io/name": "bus-kafka"}
CLEANER = running("cleaner", "n3", "1", {"app": "strimzi-drain-cleaner"}, meta={"namespace": "tools"})


def kafka(on):
    meta = owned_by("StrimziPodSet", "bus-pool")
    pods = [running(f"bus-{index}", host, "1", KAFKA, meta=meta) for index, host in enumerate(on.split())]
    return [budget("bus", KAFKA, minAvailable=len(pods)), *pods]


def test_strimzi_restarts_brokers_only_where_its_drain_cleaner_runs(plan):
    of_brokers, *brokers = kafka("n0 n0 n0")
    assert blocking(plan, [of_brokers, *brokers, CLEANER]) == {}
    assert blocking(plan, [annotated(of_brokers), *brokers]) == {}
    for cleaners in ([], [unready(CLEANER)]):
        message = blocking(plan, [of_brokers, *brokers, *cleaners])["bus"]
        assert "Drain Cleaner is not expected" in message
        assert MOVED_BY_OPERATOR in message


def test_strimzi_restarts_one_broker_at_a_time(plan):
    *cluster, last = kafka("n0 n1 n2")
    assert "another is not ready" in blocking(plan, [*cluster, unready(last), CLEANER])["bus"]
    assert "has no other replica" in blocking(plan, [*kafka("n0"), CLEANER])["bus"]


def test_longhorn_lets_a_node_go_unless_it_has_a_last_replica_which_is_not_known(plan):
    cluster = nodes(2)
    for host in ("n0", "n1"):
        labels = {"longhorn.io/component": "instance-manager", "longhorn.io/node": host}
        pod = running(f"manager-{host}", host, "1", labels, meta=owned_by("InstanceManager", host))
        cluster += pod, budget(host, labels, minAvailable=1)
    answer = plan(cluster, *ALL, "--batch", "1")
    assert (answer["verdict"], answer["blockingBudgets"]) == ("Tight", [])
    assert "last healthy replica" in answer["notes"][0]


STORE = stateful_set("store", 2, meta=owned_by("Store", "store"))
MEMBERS = [member("store", 0, "n0"), member("store", 1, "n1")]
STRICT = budget("store", {"app": "store"}, maxUnavailable=0)


@pytest.mark.parametrize("cluster", [[annotated(STORE), STRICT], [STORE, annotated(STRICT)], [annotated(STRICT, True)]])
def test_the_annotation_stands_for_any_other_operator(cluster, plan):
    assert blocking(plan, [*cluster, *MEMBERS], *ALL, "--batch", "1") == {}
    assert "an operator is expected" in plan([*nodes(2), *cluster, *MEMBERS], *DRAIN)["notes"][0]
    assert "no ready standby" in blocking(plan, [*cluster, *MEMBERS], *DRAIN, "--drain", "n1")["store"]
    assert "has no other replica" in blocking(plan, [*cluster, MEMBERS[0]])["store"]


def test_an_annotated_budget_of_the_primary_alone_finds_the_standby_by_its_controller(plan):
    *pods, of_primary = postgres("n0 n1", ("app", "role"))
    assert blocking(plan, [*pods, annotated(of_primary)]) == {}


def test_another_budget_that_is_not_the_operators_still_blocks(plan):
    cluster = [STORE, *MEMBERS, annotated(STRICT), budget("second", {"app": "store"}, maxUnavailable=1)]
    assert "second" in blocking(plan, cluster)


def test_only_a_budget_of_an_operators_pods_suggests_the_annotation(plan):
    for of_store in (STRICT, annotated(STRICT, "yes")):
        assert f'{MOVED_BY_OPERATOR}: "true"' in blocking(plan, [STORE, *MEMBERS, of_store])["store"]
    assert MOVED_BY_OPERATOR not in blocking(plan, [*app("web", "n0 n1"), budget(maxUnavailable=0)])["web"]
