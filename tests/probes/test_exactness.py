"""Whatever is not modelled is named, and nothing else is."""

import pytest

from exporter.model import kinds
from tests.support.asking import condition
from tests.support.objects import (
    apart,
    bound_claim,
    claim_template,
    container,
    manifest,
    mounting,
    node,
    pod,
    priority_class,
    storage_class,
    template,
)

NODES = [node("n1"), node("n2")]
ON_A_PORT = {"containers": [container() | {"ports": [{"containerPort": 80, "hostPort": 80}]}]}
LOCKED_DOWN = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
EPHEMERAL = {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_template()["spec"]}}}]}


def doubts(ask, cluster, spec):
    """The status and `check` must tell the same."""
    status, result = ask.status(cluster, template=template(**spec)), ask.run(cluster, pod(**spec))
    printed = ask.json(cluster, pod(**spec))
    exact, _, message = condition(status, "Exact")
    assert condition(status, "Ready")[0] == "True"
    assert printed["exact"] == (exact == "True") == ("not exact" not in result.stderr)
    assert printed["exact"] or "; ".join(printed["inexactBecause"]) == message
    return "" if printed["exact"] else message


def secured(**context):
    return {"containers": [container() | {"securityContext": context}]}


def enforcing(level):
    return manifest("Namespace", "default", {"labels": {"pod-security.kubernetes.io/enforce": level}})


def default_memory(name, amount):
    return manifest("LimitRange", name, spec={"limits": [{"type": "Container", "defaultRequest": {"memory": amount}}]})


@pytest.mark.parametrize(
    ("field", "value", "count"),
    [
        ("resourceClaims", [{"name": "gpu", "resourceClaimTemplateName": "gpu"}], 8),
        ("schedulerName", "volcano", 8),
        ("schedulingGates", [{"name": "example.com/queue"}], 8),
        ("nodeName", "n1", 4),
    ],
)
def test_a_field_that_is_not_modelled_is_named(ask, field, value, count):
    assert doubts(ask, NODES, {field: value}).startswith(f"{field}: ")
    assert ask.count(NODES, pod(**{field: value})) == count


def test_naming_the_default_scheduler_is_exact(ask):
    assert doubts(ask, NODES, {"schedulerName": "default-scheduler", "schedulingGates": []}) == ""


def test_limit_ranges_that_disagree_are_named_and_the_count_leans_low(ask):
    cluster = [*NODES, default_memory("small", "1Gi"), default_memory("large", "8Gi")]

    assert doubts(ask, cluster, {}).startswith("LimitRanges disagree on the default requests.memory")
    assert ask.count(cluster, pod()) == 4


def test_limit_ranges_that_agree_or_are_not_needed_are_exact(ask):
    agreeing, disagreeing = ([*NODES, default_memory("one", "1Gi"), default_memory("two", n)] for n in ("1Gi", "8Gi"))

    assert doubts(ask, agreeing, {}) == ""
    assert doubts(ask, disagreeing, {"containers": [container(memory="1Gi")]}) == ""


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"hostNetwork": True}, "host namespaces"),
        ({"hostPID": True}, "host namespaces"),
        (ON_A_PORT, "host ports"),
        ({"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}, "hostPath volumes"),
        (secured(privileged=True), "privileged containers or added capabilities"),
        (secured(capabilities={"add": ["SYS_ADMIN"]}), "privileged containers or added capabilities"),
        (
            {"initContainers": [container("setup") | {"securityContext": {"privileged": True}}]},
            "privileged containers or added capabilities",
        ),
    ],
)
def test_host_access_is_doubted_only_where_pod_security_is_enforced(ask, spec, cause):
    assert doubts(ask, [*NODES, enforcing("baseline")], spec).endswith(
        f"Pod Security baseline, which may refuse the pod because it has {cause}"
    )
    assert doubts(ask, [*NODES, enforcing("privileged")], spec) == doubts(ask, NODES, spec) == ""


def test_a_pod_within_the_enforced_level_is_exact(ask):
    assert doubts(ask, [*NODES, enforcing("baseline")], {}) == ""
    assert doubts(ask, [*NODES, enforcing("restricted")], secured(**LOCKED_DOWN)) == ""
    assert "Pod Security restricted" in doubts(ask, [*NODES, enforcing("restricted")], {})


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        (kinds.RUNTIME_CLASSES, {"runtimeClassName": "sandbox"}),
        (kinds.PRIORITY_CLASSES, {"priorityClassName": "high"}),
        (kinds.PVCS, mounting("data")),
        (kinds.PVS, mounting("data")),
        (kinds.CSI_NODES, mounting("data")),
        (kinds.STORAGE_CLASSES, EPHEMERAL),
        (kinds.CSI_DRIVERS, EPHEMERAL),
    ],
    ids=lambda value: getattr(value, "plural", ""),
)
def test_a_kind_that_may_not_be_listed_matters_only_to_a_probe_that_needs_it(ask, kind, spec):
    cluster = [*NODES, *bound_claim("data"), storage_class(), priority_class("high", 1)]
    needing, plain = (ask.status(cluster, unreadable=[kind], template=template(**each)) for each in (spec, {}))

    assert condition(needing, "Exact") == ("False", "Approximate", f"{kind.resource} could not be listed")
    assert needing["schedulableInstances"] == 8
    assert condition(plain, "Exact")[0] == "True"


@pytest.mark.parametrize("kind", [kinds.NAMESPACES, kinds.LIMIT_RANGES, kinds.QUOTAS], ids=lambda kind: kind.plural)
def test_a_kind_that_bears_on_every_pod_matters_to_every_probe(ask, kind):
    status = ask.status(NODES, unreadable=[kind], template=template(**apart()))

    assert condition(status, "Exact") == ("False", "Approximate", f"{kind.resource} could not be listed")
    assert status["schedulableInstances"] == 2


def test_a_pod_of_a_scheduling_group_is_not_exact(ask):
    status = ask.json([node("n1")], pod(schedulingGroup={"podGroupName": "gang"}))

    assert (status["replicas"], status["exact"]) == (4, False)
    assert status["inexactBecause"][0].startswith("the pods name the group 'gang'")
