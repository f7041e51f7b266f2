"""A namespace's node selector and quota, and the warning about shared ReadWriteOnce claims."""

import pytest

from exporter.model.config import ClusterConfig
from tests.support.asking import condition, split
from tests.support.objects import HOST, bound_claim, manifest, mounting, node, pod, quota, running, template

NODES = [node("n1", labels={"pool": "shop", "disk": "ssd"}), node("n2", labels={"pool": "shop"}), node("n3")]
OPENSHIFT = "openshift.io/node-selector"
UPSTREAM = "scheduler.alpha.kubernetes.io/node-selector"


def annotated(key, selector):
    return [*NODES, manifest("Namespace", "default", {"annotations": {key: selector}})]


@pytest.mark.parametrize(("selector", "count"), [("pool=shop", 8), ("pool=shop, disk=ssd", 4), ("", 12)])
def test_openshift_s_selector_always_applies(ask, selector, count):
    status = ask.json(annotated(OPENSHIFT, selector), pod())

    assert (status["replicas"], status["exact"]) == (count, True)


def test_the_selector_adds_to_the_pod_s_own_and_is_mentioned(ask):
    status = ask.status(annotated(OPENSHIFT, "pool=shop"), template=template(nodeSelector={HOST: "n2"}))

    assert status["schedulableInstances"] == 4
    assert status["notes"] == ["the project adds the node selector pool=shop"]


def test_a_pod_that_contradicts_the_selector_is_refused(ask):
    status = ask.json(annotated(OPENSHIFT, "pool=shop"), pod(nodeSelector={"pool": "blog"}))

    assert (status["replicas"], status["limitedBy"]) == (0, "Admission")
    assert status["failReason"] == {
        "failType": "Forbidden",
        "failMessage": "pod node label selector conflicts with its project node label selector",
    }


def test_a_selector_that_cannot_be_read_is_not_exact(ask):
    assert ask.json(annotated(OPENSHIFT, "pool!=shop"), pod())["exact"] is False


def test_pod_node_selector_applies_only_behind_its_flag(ask):
    cluster = annotated(UPSTREAM, "disk=ssd")

    assert ask.count(cluster, pod()) == 12
    assert split(ask.json(cluster, pod(), "--admission-plugins=PodNodeSelector")) == {"n1": 4}
    assert (
        ask.status(cluster, template=template(), config=ClusterConfig(admission_plugins={"PodNodeSelector"}))[
            "schedulableInstances"
        ]
        == 4
    )


@pytest.mark.parametrize(("hard", "count", "limit"), [("7", 5, "Quota"), ("14", 12, "Quota"), ("22", 12, "cpu")])
def test_quota_and_nodes_are_given_apart(ask, hard, count, limit):
    cluster = [*NODES, quota({"requests.cpu": hard}, {"requests.cpu": "2"})]
    status, printed = ask.status(cluster, template=template()), ask.json(cluster, pod())

    for each in status, printed:
        assert (each["fittingInstances"], each["quotaInstances"], each["limitedBy"]) == (12, int(hard) - 2, limit)
    assert status["schedulableInstances"] == printed["replicas"] == sum(split(printed).values()) == count


def test_there_is_no_quota_figure_where_none_applies(ask):
    assert "quotaInstances" not in ask.status([*NODES, quota({"services": "1"})], template=template())


def test_copies_that_share_a_read_write_once_claim_get_the_scheduler_s_count_and_a_warning(ask):
    cluster = [*NODES, *bound_claim("data")]
    status = ask.status(cluster, template=template(**mounting("data")))

    assert (status["schedulableInstances"], condition(status, "Exact")[0]) == (12, "True")
    assert status["notes"][0].startswith("claim data is ReadWriteOnce")
    assert status["notes"][0] in ask.run(cluster, pod(**mounting("data"))).stderr


def test_one_node_of_copies_is_warned_of_only_if_the_claim_is_in_use_on_another(ask):
    on_n1 = pod(nodeSelector={HOST: "n1"}, **mounting("data"))
    here, there = ([*NODES, *bound_claim("data"), running("user", on, **mounting("data"))] for on in ("n1", "n2"))

    assert ask.json(here, on_n1)["notes"] == []
    assert "ReadWriteOnce" in ask.json(there, on_n1)["notes"][0]


@pytest.mark.parametrize(("mode", "count"), [("ReadWriteMany", 12), ("ReadWriteOncePod", 1)])
def test_other_access_modes_need_no_warning(ask, mode, count):
    status = ask.json([*NODES, *bound_claim("data", mode=mode)], pod(**mounting("data")))

    assert (status["replicas"], status["notes"]) == (count, [])
