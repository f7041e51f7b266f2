"""The most that one more copy could ask for."""

from tests.support.objects import GPU, WEB, apart, container, node, pod, quota, running, template

NODES = [node("n1", "2", memory="20Gi"), node("n2", "8", memory="10Gi"), node("n3", "4", memory="8Gi")]


def asking(cpu, memory):
    return {"containers": [container(cpu=cpu, memory=memory)]}


def test_it_shows_fragmentation(ask):
    assert ask.run(NODES, pod(**asking("1", "24Gi")), "--largest-request").stdout == (
        "0\n\nThe largest request with which one more pod fits:\n\t- memory: 20Gi (38Gi free in all)\n"
    )


def test_each_resource_is_raised_with_the_others_unchanged(ask):
    largest = [
        ask.status(NODES, template=template(**asking(cpu, memory)))["largestRequests"]
        for cpu, memory in (("1", "1Gi"), ("3", "1Gi"), ("1", "12Gi"))
    ]

    assert largest == [{"cpu": "8", "memory": "20Gi"}, {"cpu": "8", "memory": "10Gi"}, {"cpu": "2", "memory": "20Gi"}]


def test_only_nodes_that_would_take_the_pod_count(ask):
    barred = [node("cordoned", "64", unschedulable=True), node("no-slots", "64", pods=0)]
    cluster = [*NODES, *barred, running("web", "n2", labels=WEB), running("other", "n3", "250m")]

    assert ask.json(cluster, pod(**apart()))["largestRequests"] == {"cpu": "3750m", "memory": "20Gi"}


def test_any_other_requested_resource_is_included(ask):
    trainer = container() | {"resources": {"limits": {GPU: "4"}}}
    cluster = [*NODES, node("g1", more={GPU: "2"}), node("g2", more={GPU: "3"})]

    assert ask.json(cluster, pod(containers=[trainer]))["largestRequests"] == {GPU: "3"}


def test_it_is_about_the_nodes_whatever_the_quota(ask):
    assert ask.json([*NODES, quota({"cpu": "1"})], pod())["largestRequests"]["cpu"] == "8"


def test_a_resource_is_left_out_if_no_amount_of_it_would_fit(ask):
    assert ask.json(NODES, pod(**asking("9", "1Gi")))["largestRequests"] == {"cpu": "8"}
    assert ask.run(NODES, pod(**asking("9", "24Gi")), "--largest-request").stdout == (
        "0\n\nNo change to a single request would make one more pod fit.\n"
    )
