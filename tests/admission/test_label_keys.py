"""matchLabelKeys and mismatchLabelKeys, in pods as written and as stored."""

from tests.support.objects import HOST, REQUIRED, WEB, ZONE, apart, node, pod, running, spread

NODES = [node("n1"), node("n2")]
V2 = WEB | {"version": "v2"}


def stored(manifest, value):
    """As the API server keeps a pod whose version was `value` when it was created."""
    [term] = manifest["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    term["labelSelector"]["matchExpressions"] = [{"key": "version", "operator": "In", "values": [value]}]
    manifest["metadata"]["uid"] = "1"
    return manifest


def test_a_pod_from_kubectl_get_is_counted_as_it_was_written(ask):
    assert ask.count(NODES, stored(pod(labels=V2, **apart(matchLabelKeys=["version"])), "v2")) == 2


def test_a_key_that_the_selector_names_too_is_refused(ask):
    status = ask.json(NODES, pod(**apart(matchLabelKeys=["app"])))

    assert (status["replicas"], status["limitedBy"]) == (0, "Admission")
    assert status["failReason"]["failMessage"].endswith('"app": exists in both matchLabelKeys and labelSelector')


def test_a_relabelled_pod_still_repels_by_the_label_that_it_was_created_with(ask):
    relabelled = stored(running("old", "n1", "0", WEB | {"version": "v3"}, **apart(matchLabelKeys=["version"])), "v2")

    assert ask.count([*NODES, relabelled], pod(labels=V2)) == 4


def test_a_displaced_pod_spreads_among_its_own_version_though_stored_unmerged(ask):
    nodes = [node("a1", "9", "a"), node("b1", "2", "b"), node("c1", "0", "c")]
    rule = spread(ZONE, matchLabelKeys=["version"])
    pods = [
        running("new", "a1", "1", V2, meta={"uid": "1"}, **rule),
        running("old", "b1", "1", WEB | {"version": "v1"}),
    ]
    found = ask.json([*nodes, *pods], pod(labels={"app": "other"}), "--survive", HOST)["failover"][HOST]

    assert (found["domain"], found["unplacedPods"]) == ("a1", 0)
