"""`pending`: why pods wait, and what would place them."""

import inspect

import pytest

from exporter.fit.filters import PLUGINS
from exporter.fit.rules import Reason
from exporter.outputs.pending_report import group_text
from exporter.pending.wording import stated_cause
from tests.support.objects import (
    HASH,
    WEB,
    ZONE,
    bound_claim,
    claim_template,
    container,
    mounting,
    node,
    owned_by,
    pending,
    running,
    spread,
    storage_class,
)

FULL = [node("a", "3"), running("tenant", "a", "2500m")]
TAINT = {"key": "pool", "value": "batch", "effect": "NoSchedule"}


def waiting(count, cpu="1", **more):
    labels, meta = WEB | {HASH: "5c7d"}, owned_by("ReplicaSet", "web-5c7d")
    return [pending(f"web-{number}", cpu, labels, meta=meta, **more) for number in range(count)]


def remedies(group):
    return {each["kind"]: each for each in reversed(group["remedies"])}


def test_like_pods_are_explained_together_in_the_schedulers_words(ask):
    result = ask.run_pending([*FULL, *waiting(5)])

    assert (result.exit_code, result.stdout.splitlines()) == (
        0,
        [
            "default/deployment/web: 5 pods unschedulable",
            "  Pods: web-0, web-1, web-2 and 2 more",
            "  0/1 nodes are available: 1 Insufficient cpu.",
            "  The pods would fit if the request is 100m cpu instead of 1.",
            "  The pods would fit if the cluster gets 2 more nodes like a.",
        ],
    )


def test_two_requests_shrink_together_where_neither_alone_would_do(ask):
    large = pending("large", containers=[container(cpu="4", memory="32Gi")])
    (group,) = ask.pending([*FULL, large])

    assert {kind: each["requests"] for kind, each in remedies(group).items()} == {
        "SmallerRequest": {"cpu": "500m", "memory": "16Gi"}
    }


def test_a_toleration_is_offered_for_a_lasting_taint_only(ask):
    ill = node("ill", "8", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}])
    (group,) = ask.pending([ill, node("batch", "8", taints=[TAINT]), *waiting(2)])

    assert group["reason"] == "UntoleratedTaint"
    assert [each["tolerations"] for each in group["remedies"] if each["kind"] == "Toleration"] == [
        [TAINT | {"operator": "Equal"}]
    ]


def test_a_selector_that_no_node_has_is_named(ask):
    (group,) = ask.pending([node("a"), *waiting(1, nodeSelector={"pool": "gpu"})])

    assert (group["reason"], [each["text"] for each in group["remedies"]]) == (
        "NodeAffinity",
        ["the node selector pool=gpu is removed"],
    )


def test_added_nodes_bring_their_daemons_and_serve_the_rest_of_the_backlog_first(ask):
    cluster = [node("a", "3"), running("agent", "a", "1", owner="DaemonSet"), running("tenant", "a", "2")]
    groups = ask.pending([*cluster, *waiting(4), pending("urgent", "2", priority=9)])

    assert [remedies(each)["MoreNodes"]["nodes"] for each in groups] == [{"a": 3}, {"a": 1}]


def test_a_spread_needs_nodes_in_each_zone(ask):
    cluster = [each for zone in "abc" for each in (node(zone, "2", zone), running(f"on-{zone}", zone, "2"))]
    (group,) = ask.pending([*cluster, *waiting(9, **spread())])

    assert (remedies(group)["MoreNodes"]["nodes"], remedies(group)["MoreNodes"]["places"]) == (
        {"a": 2, "b": 2, "c": 2},
        9,
    )


def test_pods_with_claims_of_their_own_need_nodes_where_their_volumes_are(ask):
    cluster = [each for zone in "abc" for each in (node(zone, "2", zone), running(f"on-{zone}", zone, "1500m"))]
    for zone in "ac":
        cluster += bound_claim(zone, {ZONE: zone})
        cluster.append(pending(f"db-{zone}", owner="StatefulSet", **mounting(zone)))
    (group,) = ask.pending(cluster)

    assert remedies(group)["MoreNodes"]["nodes"] == {"a": 1, "c": 1}
    assert remedies(group)["SmallerRequest"]["requests"] == {"cpu": "500m"}


def test_a_claim_that_never_came_is_the_cause(ask):
    volume = {"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_template()["spec"]}}}
    (group,) = ask.pending([node("a"), storage_class(), pending("p", volumes=[volume])])

    assert (group["state"], group["reason"]) == ("Refused", "ClaimUnavailable")


def test_only_the_default_schedulers_refusals_count_as_refused(ask):
    cluster = [
        *FULL,
        pending("fits", "100m", said="0/1 nodes are available: 1 no licence."),
        pending("gated", said=None, schedulingGates=[{"name": "example.com/queue"}]),
        pending("untried", said=None),
        pending("elsewhere", schedulerName="volcano"),
    ]

    assert [(each["pods"], each["state"], each["refused"]) for each in ask.pending(cluster)] == [
        (["fits"], "Unexplained", True),
        (["untried"], "NotTried", False),
        (["gated"], "Gated", False),
        (["elsewhere"], "OtherScheduler", False),
    ]
    assert "The scheduler last said: 0/1 nodes are available: 1 no licence." in ask.run_pending(cluster).stdout


def test_a_pod_and_a_namespace_narrow_the_list(ask):
    cluster = [*FULL, *waiting(2), pending("far", meta={"namespace": "blog"})]

    assert [each["pods"] for each in ask.pending(cluster, "web-1")] == [["web-1"]]
    assert [each["count"] for each in ask.pending(cluster, "-A")] == [2, 1]
    assert "Other namespaces have 2 Pending pods" not in ask.run_pending(cluster, "-n", "blog").stdout
    assert "Other namespaces have 3 Pending pods" in ask.run_pending(cluster, "-n", "shop").stdout
    missing = ask.run_pending(cluster, "far")
    assert (missing.exit_code, "try -n blog" in missing.stderr) == (2, True)


def test_a_message_cannot_steer_the_terminal(ask):
    (group,) = ask.pending([*FULL, pending("p", said="0/1 nodes \x1b[2J are available")])

    assert r"nodes \x1b[2J are" in group_text(group)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (
            "0/9 nodes are available: 7 node(s) had untolerated taint {a: b}, 2 Insufficient memory.",
            ("InsufficientResource", "memory"),
        ),
        (
            "0/3 nodes are available: 3 Too many pods. preemption: 0/3 nodes are available: 3 x.",
            ("InsufficientResource", "pods"),
        ),
        ("0/3 nodes are available: 3 node(s) were unschedulable.", ("NodeUnschedulable", "")),
        (
            "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found",
            ("ClaimUnavailable", ""),
        ),
        ("0/3 nodes are available: 3 cannot allocate all claims. still not schedulable", ("InsufficientDevices", "")),
        ("0/3 nodes are available: request a: device class b does not exist.", ("DeviceClassMissing", "")),
        ('running "DynamicResources" filter plugin: CEL runtime error', ("SchedulerError", "")),
        ("0/3 nodes are available: 3 node(s) refused by an extender.", ("Other", "")),
        ("", ("Other", "")),
    ],
)
def test_a_cause_is_read_from_the_schedulers_message(message, cause):
    assert (stated_cause(message).label, stated_cause(message).resource) == cause


def test_each_filter_lists_every_reason_that_it_has():
    for plugin in PLUGINS:
        named = {value for value in vars(inspect.getmodule(plugin.rules)).values() if isinstance(value, Reason)}
        assert named <= {reason for listed in PLUGINS for reason in listed.reasons}, plugin.name
