"""Manifests of kinds that we do not know, and --custom-kind."""

import pytest

from tests.support import objects as o
from tests.support.planning import deployment, nodes

REQUESTS = {"resources": {"requests": {"memory": "200Gi"}}}
HELM_TEST = o.pod("1m") | {"metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}


def unknown(kind="Widget", group="example.com", meta=None, **spec):
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "w", **(meta or {})}, "spec": spec}


@pytest.mark.parametrize(
    "made",
    [
        unknown(**REQUESTS),
        unknown(group="widgets.x-k8s.io", roles=[{"deep": {"resources": {"limits": {o.GPU: 1}}}}]),
        unknown(group="sparkoperator.k8s.io", driver={"pod": o.template()}),
        unknown(volume={"requests": {"storage": "1Ti"}}),
        unknown(template=o.template(), replicas=1, workers={"template": o.template("9")}),
        unknown(template=o.template(), replicas=1, proxy=REQUESTS),
        unknown(template=o.template(), size=50),
    ],
)
def test_a_release_is_tight_for_what_asks_for_room_and_is_not_counted(made, plan):
    for release in ([made], [made, deployment("web", 1)]):
        answer = plan(nodes(1), release=release)
        assert (answer["verdict"], "Widget w" in answer["message"]) == ("Tight", True)
    assert plan.verdict(nodes(1), release=[made, deployment("web", 9)]) == "Short"


@pytest.mark.parametrize(
    "made",
    [
        unknown("ServiceMonitor", "monitoring.coreos.com", endpoints=[{"port": "web"}], sampleLimit=5),
        unknown("Certificate", "cert-manager.io", dnsNames=["a.example"]),
        unknown("RateLimit", limits=[{"requests": 100, "unit": "Second"}], requests={"perSecond": 5}),
        unknown("CustomResourceDefinition", "apiextensions.k8s.io", default=REQUESTS),
        unknown("Policy", meta={"annotations": {"capacity-exporter.io/ignore": "true"}}, **REQUESTS),
        unknown("Check", meta={"annotations": {"helm.sh/hook": "test"}}, **REQUESTS),
    ],
)
def test_other_unknown_kinds_change_nothing(made, plan):
    answer = plan(nodes(1), release=[made, deployment("web", 1)])
    assert (answer["verdict"], answer["notes"]) == ("Fits", [])


def test_a_kind_with_replicas_and_no_requests_is_named_in_a_note(plan):
    answer = plan(nodes(1), release=[unknown(replicas=3), deployment("web", 1)])
    assert (answer["verdict"], "Widget" in answer["notes"][0]) == ("Fits", True)


def test_a_helm_test_is_not_counted_in_its_place(ask):
    refused = ask.run(nodes(1), [unknown(**REQUESTS), HELM_TEST])
    assert (refused.exit_code, refused.stdout, "Widget w (example.com)" in refused.stderr) == (2, "", True)
    beside = [unknown(**REQUESTS), deployment("web", 1), HELM_TEST]
    counted = ask.run(nodes(1), beside)
    assert (counted.stdout, "Widget w" in counted.stderr) == ("4\n", True)
    assert ask.run(nodes(1), beside, "--required").exit_code == 1


ONE = "--custom-kind", "Widget.example.com:template=spec.pod:count=spec.size"
MANY = "--custom-kind", "Widget.example.com:template=spec.groups[].template:count=spec.groups[].replicas"


def test_a_described_kind_is_counted(plan, ask, discovered):
    for pod in (o.template(), o.template()["spec"]):
        assert plan.verdict(nodes(1), *ONE, release=[unknown(pod=pod, size=4)]) == "Fits"
        assert plan.lacking(nodes(1), *ONE, release=[unknown(pod=pod, size=5)]) == {"widget.example.com/w": (1, "cpu")}
    stored = unknown(pod=o.template("2"), size=3)
    assert ask.count(nodes(1), stored, *ONE) == 2
    assert discovered([*nodes(1), stored], *ONE)["widget.example.com/w"]["verdict"] == "Low"


def test_a_described_kind_can_have_several_pod_sets(plan):
    def verdict(workers):
        groups = {"a": {"template": o.template("1"), "replicas": workers}, "b": {"template": o.template("500m")}}
        found = {
            plan.verdict(nodes(1), *ONE, *MANY, release=[unknown(pod=o.template("500m"), groups=written)])
            for written in (groups, list(groups.values()))
        }
        return found.pop() if len(found) == 1 else found

    assert (verdict(3), verdict(4)) == ("Fits", "Short")


def test_a_changed_template_replaces_each_pod_where_its_volume_is(plan):
    owner = {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "controller": True}]}
    running = o.running("w-0", "n0", "1", o.WEB, meta=owner, **o.mounting("data"))
    cluster = [o.node("n0", "2", "a"), o.node("n1", "8", "b"), *o.bound_claim("data", {o.ZONE: "a"}), running]
    for stored in ([], [unknown(pod=o.template())]):
        verdicts = [plan.verdict([*cluster, *stored], *ONE, release=[unknown(pod=o.template(cpu))]) for cpu in "123"]
        assert verdicts == ["Fits", "Fits", "Short"]


@pytest.mark.parametrize(
    ("flag", "made", "problem"),
    [
        ("Widget:template=spec.pod", unknown(), "expected KIND.GROUP:template=PATH:count=PATH"),
        ("Widget.example.com:templte=spec.pod", unknown(), "expected KIND.GROUP"),
        ("Widget.example.com:template=spec..pod", unknown(), "'spec..pod' is not a path"),
        ("Widget.example.com:template=a[].t:count=b[].n", unknown(), "is not in the same list"),
        (ONE[1], unknown(pods=o.template()), "the object has nothing at spec.pod"),
        (ONE[1], unknown(pod={"image": "x"}), "is not a pod template with containers"),
        (ONE[1], unknown(pod=o.template(), size="many"), "must be a whole number"),
        (ONE[1], unknown(pod=o.template("lots")), "is not a quantity"),
    ],
)
def test_a_wrong_description_is_refused(flag, made, problem, plan):
    assert problem in plan.error(nodes(1), "--custom-kind", flag, release=[made])
