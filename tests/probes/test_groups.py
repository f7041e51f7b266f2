"""Headroom per value of a node label."""

from tests.support.objects import HOST, ZONE, manifest, node, pod, quota, spread, template

NODES = [
    node("n1", "4", "a", labels={"pool": "fast"}),
    node("n2", "2", "a"),
    node("n3", "3", "b"),
    node("n4", "8", "c", unschedulable=True),
    node("n5", "1"),
]


def test_each_domain_is_listed_with_full_ones_and_the_nodes_without_the_label(ask):
    assert ask.json(NODES, pod(), "--group-by", f"{ZONE},pool")["groups"] == {
        ZONE: {"": 1, "a": 6, "b": 3, "c": 0},
        "pool": {"": 6, "fast": 4},
    }
    assert ask.run(NODES, pod(), "--group-by", "pool").stdout == (
        "10\n\nPods that fit, by pool:\n\t- (no label): 6 pods\n\t- fast: 4 pods\n"
    )


def test_domains_hold_what_a_spread_constraint_leaves_them(ask):
    assert ask.json(NODES[:3], pod(**spread()), "--group-by", ZONE)["groups"] == {ZONE: {"a": 4, "b": 3}}


def test_the_status_lists_the_domains_before_quota(ask):
    status = ask.status([*NODES[:3], quota({"pods": "2"})], template=template(), groupBy=[ZONE])
    domains = [{"name": "a", "schedulableInstances": 6}, {"name": "b", "schedulableInstances": 3}]

    assert status["schedulableInstances"] == 2
    assert status["groups"] == [{"topologyKey": ZONE, "domains": domains, "omittedDomains": 0}]


def test_the_status_keeps_the_tightest_of_many_domains(ask):
    nodes = [node(f"n{number:02}", str(30 - number)) for number in range(30)]
    [group] = ask.status(nodes, template=template(), groupBy=[HOST])["groups"]

    assert [each["schedulableInstances"] for each in group["domains"]] == list(range(20, 0, -1))
    assert group["omittedDomains"] == 10


def test_a_key_with_too_many_domains_is_left_out_and_said_to_be(ask):
    status = ask.status([node(f"n{number}") for number in range(501)], template=template(), groupBy=[HOST])

    assert status["schedulableInstances"] == 2004
    assert status["notes"] == [f"groupBy {HOST} has 501 values, over the limit of 500"]


def test_a_probe_s_file_brings_its_own_keys_but_the_bare_count_stays_bare(ask):
    probe = manifest("CapacityProbe", "probe", spec={"template": template(), "groupBy": ["pool"]})

    assert ask.json(NODES, probe)["groups"] == {"pool": {"": 6, "fast": 4}}
    assert ask.count(NODES, probe) == 10
