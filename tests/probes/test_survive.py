"""What is left after losing the domain that hurts most."""

from importlib.resources import files

import pytest

from tests.support.checking import check
from tests.support.objects import (
    HOST,
    WEB,
    ZONE,
    apart,
    attach_limit,
    bound_claim,
    mounting,
    node,
    pod,
    priority_class,
    probe,
    quota,
    running,
    spread,
    template,
    workload,
)

PAIR = [node("a1", "8", "a"), node("b1", "4", "b")]
TRIO = [*PAIR, node("c1", "4", "c")]


def survivors(ask, cluster, subject=None, key=ZONE):
    found = ask.json(cluster, subject or pod(), "--survive", key)["failover"][key]
    return found["domain"], found["schedulableInstances"], found["unplacedPods"]


def test_the_worst_domain_is_the_one_whose_pods_take_the_most_not_the_roomiest(ask):
    cluster = [*TRIO, *(running(f"p{number}", "a1") for number in range(7))]

    assert survivors(ask, cluster) == ("a", 1, 0)
    assert ask.run(cluster, pod(), "--survive", ZONE).stdout == (
        f"9\n\nHeadroom if {ZONE}=a is lost: 1 pod. Every evicted pod finds another node.\n"
    )


def test_the_status_names_the_worst_domain_of_each_key_and_the_one_that_strands_a_pod(ask):
    def stranded(domain):
        return {"verdict": "Short", "strandedPods": 1, "strandedDomain": domain}

    cluster = [*TRIO, node("b2", "5", "b"), running("big", "a1", "6")]

    assert ask.status(cluster, template=template(), survive=[ZONE, HOST])["failover"] == [
        {"topologyKey": HOST, "domain": "b2", "schedulableInstances": 10, "unplacedPods": 0} | stranded("a1"),
        {"topologyKey": ZONE, "domain": "b", "schedulableInstances": 6, "unplacedPods": 0} | stranded("a"),
    ]


@pytest.mark.parametrize(
    ("how", "left"),
    [
        ({"owner": "ReplicaSet"}, 2),
        ({"owner": "Job"}, 2),
        ({"owner": "DaemonSet"}, 4),
        ({"owner": None}, 4),
        ({"owner": "Node", "meta": {"annotations": {"kubernetes.io/config.mirror": "abc"}}}, 4),
        ({"meta": {"deletionTimestamp": "2099-01-01T00:00:00Z"}}, 4),
    ],
    ids=["ReplicaSet", "Job", "DaemonSet", "ownerless", "mirror", "terminating"],
)
def test_only_pods_that_a_controller_would_replace_are_placed(ask, how, left):
    assert survivors(ask, [*PAIR, running("p", "a1", "2", **how)]) == ("a", left, 0)


def test_a_stateful_set_does_not_replace_its_pod(ask):
    assert survivors(ask, [*PAIR, running("p", "a1", "2", owner="StatefulSet")]) == ("a", 4, 1)


def test_pods_that_do_not_fit_are_counted(ask):
    assert survivors(ask, [*PAIR, *(running(f"p{number}", "a1") for number in range(7))]) == ("a", 0, 3)


@pytest.mark.parametrize(
    "rules",
    [{"nodeSelector": {ZONE: "a"}}, apart(labels={"app": "db"}), mounting("zonal")],
    ids=["selector", "anti-affinity", "zonal volume"],
)
def test_a_pod_keeps_to_its_own_constraints(ask, rules):
    cluster = [*PAIR, *bound_claim("zonal", {ZONE: "a"}), running("db", "b1", labels={"app": "db"})]

    assert survivors(ask, [*cluster, running("p", "a1", **rules)]) == ("a", 3, 1)


def test_a_zonal_volume_moves_within_its_zone_if_there_is_an_attachment_for_it(ask):
    nodes = [node("a1", "8", "a"), node("a2", "4", "a"), attach_limit("a2", 1)]
    claims = [*bound_claim("one", {ZONE: "a"}, "ReadWriteMany"), *bound_claim("two", {ZONE: "a"}, "ReadWriteMany")]
    pods = [running(name, "a1", **mounting(name)) for name in ("one", "two")]

    assert survivors(ask, [*nodes, *claims, *pods], key=HOST) == ("a1", 3, 1)


def test_higher_priority_gets_the_last_room(ask):
    pods = [running("large", "a1", "4"), running("urgent", "a1", "1", priorityClassName="high")]

    assert survivors(ask, [*PAIR, priority_class("high", 100), *pods]) == ("a", 3, 1)


def test_moved_replicas_repel_the_copies(ask):
    cluster = [*TRIO, running("web", "a1", labels=WEB, **apart())]

    assert survivors(ask, cluster, pod(**apart()))[1:] == (1, 0)


def test_a_lost_zone_pins_the_spread_unless_its_taints_are_honoured_and_min_domains_allows(ask):
    assert survivors(ask, TRIO, pod(**spread())) == ("a", 2, 0)
    assert survivors(ask, TRIO, pod(**spread(nodeTaintsPolicy="Honor"))) == ("a", 8, 0)
    assert survivors(ask, TRIO, pod(**spread(nodeTaintsPolicy="Honor", minDomains=3)))[1] == 2


def test_a_pod_that_tolerates_everything_finds_no_room_on_the_lost_nodes(ask):
    assert survivors(ask, TRIO, pod(tolerations=[{"operator": "Exists"}]))[1] == 8


def test_quota_applies_after_the_loss(ask):
    assert survivors(ask, [*TRIO, quota({"pods": "5"})]) == ("a", 5, 0)
    assert survivors(ask, [*TRIO, quota({"pods": "10"})]) == ("a", 8, 0)


def test_losing_the_only_domain_leaves_nothing(ask):
    assert survivors(ask, [PAIR[0], running("p", "a1")]) == ("a", 0, 1)


def test_a_pod_that_admission_refuses_has_no_room_after_a_loss_either(ask):
    assert survivors(ask, TRIO, pod(priorityClassName="missing"))[1] == 0


def test_a_key_that_no_node_has_gives_no_figure_and_says_why(ask):
    status = ask.status(TRIO, template=template(), survive=["rack"])

    assert "failover" not in status
    assert status["notes"] == ["survive rack: the loss was not simulated, because no node has the label rack"]


@pytest.mark.parametrize(("crowd", "left"), [(0, 4497), (60, 4437)], ids=["empty", "full"])
def test_the_shortlist_of_a_large_cluster_has_the_obvious_worst_node(ask, crowd, left):
    nodes = [node(f"n{number:04}", "64" if number == 777 else "4") for number in range(1500)]
    pods = [running(f"p{number}", f"n{number:04}") for number in range(1500) if number != 777]
    pods += [running(f"crowd{number}", "n0777") for number in range(crowd)]
    status = ask.status([*nodes, *pods], template=template(), survive=[HOST])

    assert status["failover"] == [
        {"topologyKey": HOST, "domain": "n0777", "schedulableInstances": left, "unplacedPods": 0}
    ]
    assert status["notes"] == [
        f"survive {HOST}: the headroom was counted only for the losses that are likely to be the worst"
    ]


SAMPLE = ("--from", files("exporter.cli") / "sample", "--workload", "deployment/web", "-n", "shop")


@pytest.mark.parametrize(
    ("key", "code", "said"),
    [
        (ZONE, 1, "zone-b is lost, no more pods fit, but 36 are required"),
        (ZONE[:-1], 2, f"no node has the label {ZONE[:-1]}; did you mean {ZONE}?"),
        ("zone", 2, f"no node has the label zone; did you mean {ZONE}?"),
    ],
)
def test_a_pipeline_can_gate_on_a_loss(key, code, said):
    result = check(*SAMPLE, "--survive", key, "--required", "--count-on=")

    assert (result.exit_code, said in result.stderr) == (code, True)


@pytest.mark.parametrize(("key", "code"), [(HOST, 0), (ZONE, 1), ("rack", 2)])
def test_the_gate_covers_a_probes_own_survive(ask, key, code):
    cluster = [node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b")]

    assert ask.run(cluster, probe(template=template(), minHeadroom=6, survive=[key]), "--required").exit_code == code


@pytest.mark.parametrize(("other_cpu", "code"), [("4", 0), ("1", 1)])
def test_replicas_that_the_loss_strands_fail_the_gate(ask, other_cpu, code):
    cluster = [
        node("a", "2", "a"),
        node("b", other_cpu, "b"),
        workload("Deployment", replicas=2, strategy={"type": "Recreate"}),
    ]
    cluster += [running(f"web-{number}", "a", labels=WEB) for number in range(2)]

    assert ask.run(cluster, "deployment/web", "--survive", ZONE, "--required").exit_code == code


def test_the_gate_tries_every_domain(ask):
    cluster = [node(f"n{number}", "64") for number in range(1_000)] + [node("only", "1", labels={"db": "yes"})]
    cluster += [workload("StatefulSet", template(nodeSelector={"db": "yes"}))]
    cluster += [running("web-0", "only", labels=WEB, owner="StatefulSet", nodeSelector={"db": "yes"})]
    cluster += [running(f"other-{number}", f"n{number}", "60") for number in range(1_000)]
    result = ask.run(cluster, "sts/web", "--survive", HOST, "--required")

    assert (result.exit_code, "likeliest" in result.stderr) == (1, False)
