"""What a probe's status says is wrong: its state, its cause, and the problem in words."""

import pytest

from tests.support import objects as o
from tests.support.asking import condition
from tests.support.objects import ZONE, node, running, template

GPU_TAINT = {"key": o.GPU, "effect": "NoSchedule"}
CONTROL = node("control", "64", labels={"pool": "control"}, taints=[{"key": "control-plane", "effect": "NoSchedule"}])
GPUS = node("gpu", labels={"pool": "gpu"}, more={o.GPU: "4"}, taints=[GPU_TAINT])


def tainted(name):
    return {"taints": [{"key": f"node.kubernetes.io/{name}", "effect": "NoSchedule"}]}


CORDONED = {"unschedulable": True, **tainted("unschedulable")}


def pool(*specs, size=9):
    """Nodes with room for 4 copies each, dealt out over three zones. The first ones have these specs."""
    specs = [*specs, *[{}] * (size - len(specs))]
    return [node(f"n{n}", "4", "xyz"[n % 3], labels={"pool": "general"}, **spec) for n, spec in enumerate(specs)]


def verdict(status):
    return status["state"], status.get("cause"), status.get("problem")


def test_a_healthy_probe_has_no_cause_and_no_problem(ask):
    assert verdict(ask.status(pool(CORDONED), template=template(), minHeadroom=32)) == ("Ok", None, None)


@pytest.mark.parametrize("spec", [{}, o.spread()], ids=["plain", "spread"])
def test_a_cordon_is_the_cause_and_the_condition_says_so(ask, spec):
    status = ask.status([*pool(*[CORDONED] * 7), CONTROL], template=template(**spec), minHeadroom=20)

    problem = "Nodes of pool general are cordoned: 7 of the 9 that the pod could use."
    assert verdict(status) == ("Low", "NodesCordoned", problem)
    assert condition(status, "SufficientHeadroom")[2].endswith(problem)


@pytest.mark.parametrize(
    ("cordoned", "required", "cause"),
    [
        (1, 36, "NodesCordoned"),
        (1, 40, "NodesCordoned"),  # it would give half of what is lacking
        (1, 41, "NodesFull"),
        (5, 500, "NodesCordoned"),
        (9, 1, "NodesCordoned"),
    ],
)
def test_a_cordon_is_the_cause_only_where_it_matters_and_is_mentioned_anyway(ask, cordoned, required, cause):
    status = ask.status(pool(*[CORDONED] * cordoned), template=template(), minHeadroom=required)

    assert (status["cause"], "cordoned" in status["problem"]) == (cause, True)


def test_cordoned_nodes_that_are_full_or_not_the_pods_are_no_cause(ask):
    full = [*pool(*[CORDONED] * 7), *(running(f"load-{n}", f"n{n}", "4") for n in range(7))]
    assert ask.status(full, template=template(), minHeadroom=9)["cause"] == "NodesFull"

    others = [node("small", "500m", **CORDONED), node("gpu", unschedulable=True, taints=[GPU_TAINT])]
    status = ask.status([*pool(size=1), *others], template=template(), minHeadroom=5)
    assert verdict(status) == ("Low", "NodesFull", "Pool general is short of cpu.")


@pytest.mark.parametrize("taint", ["not-ready", "unreachable", "memory-pressure", "disk-pressure", "pid-pressure"])
@pytest.mark.parametrize("also", [{}, {"unschedulable": True}], ids=["alone", "and cordoned"])
def test_nodes_that_a_condition_taints_are_a_cause(ask, taint, also):
    status = ask.status(pool(*[tainted(taint) | also] * 3), template=template(), minHeadroom=30)

    problem = "Nodes of pool general are not ready or under pressure: 3 of the 9 that the pod could use."
    assert verdict(status) == ("Low", "NodesUnhealthy", problem)


def test_of_cordoned_and_unhealthy_nodes_the_cause_is_the_kind_that_would_help(ask):
    def status(*specs):
        return ask.status(pool(*specs), template=template(), minHeadroom=36)

    mostly_cordoned = status(CORDONED, CORDONED, tainted("not-ready"))
    assert mostly_cordoned["cause"] == "NodesCordoned"
    assert mostly_cordoned["problem"].endswith("Of the 9 nodes that the pod could use, 3 are cordoned or unhealthy.")
    assert status(CORDONED, tainted("not-ready"), tainted("not-ready"))["cause"] == "NodesUnhealthy"


def test_a_pending_pod_whose_volume_is_on_a_cordoned_node_has_that_cause(ask):
    cluster = [
        *pool(CORDONED),
        *o.bound_claim("data-db-0", {o.HOST: "n0"}),
        o.workload("StatefulSet", template(), name="db", replicas=1),
        o.pending("db-0", "1", o.WEB, owner=None, **o.mounting("data-db-0")),
    ]
    status = ask.status(cluster, workloadRef={"kind": "StatefulSet", "name": "db"})

    assert verdict(status)[:2] == ("Exhausted", "NodesCordoned")


def requiring(key, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]
    return {"affinity": {"nodeAffinity": {o.REQUIRED: {"nodeSelectorTerms": terms}}}}


UNTOLERATED = f"The nodes that the pod could use have the taint {o.GPU}:NoSchedule, which it does not tolerate."


@pytest.mark.parametrize(
    ("spec", "cause", "problem"),
    [
        (
            {"nodeSelector": {"pool": "genral"}},
            "NoMatchingNode",
            "No node has the label pool=genral; did you mean general?",
        ),
        ({"nodeSelector": {"pol": "general"}}, "NoMatchingNode", "No node has the label pol; did you mean pool?"),
        (requiring(ZONE, "q"), "NoMatchingNode", f"No node has the label {ZONE}=q."),
        (
            {"nodeSelector": {"pool": "gpu", ZONE: "x"}},
            "NoMatchingNode",
            "No node has all the labels that the pod's node selector and affinity require.",
        ),
        ({"nodeSelector": {"pool": "gpu"}}, "UntoleratedTaint", UNTOLERATED),
        ({"containers": [o.container() | {"resources": {"limits": {o.GPU: "1"}}}]}, "UntoleratedTaint", UNTOLERATED),
        (
            {"containers": [o.container(cpu="32")]},
            "Placement",
            "The pod requests 32 cpu, and the largest node that it could use has 4.",
        ),
    ],
)
@pytest.mark.parametrize(("required", "state"), [(1, "Exhausted"), (0, "Full")])
def test_a_misspelt_selector_is_told_from_a_missing_toleration(ask, spec, cause, problem, required, state):
    status = ask.status([*pool(), CONTROL, GPUS], template=template(**spec), minHeadroom=required)

    assert verdict(status) == (state, cause, problem)


def test_an_invalid_probe_has_its_problem(ask):
    status = ask.status(pool(), template=template(), minHeadroom=-1)

    assert verdict(status) == ("NotReady", "InvalidSpec", "spec.minHeadroom: must not be negative")


@pytest.mark.parametrize(
    ("key", "required", "expected", "survives"),
    [
        (ZONE, 24, ("Ok", None, None), ("True", "EnoughAfterLoss")),
        (
            ZONE,
            25,
            ("AtRisk", "DomainLoss", "If x is lost, fewer pods fit than are required."),
            ("False", "ShortAfterLoss"),
        ),
        (
            "zone",
            1,
            ("Unknown", "Loss", f"survive: no node has the label zone; did you mean {ZONE}?"),
            ("Unknown", "LossUnknown"),
        ),
    ],
)
def test_survive_has_a_condition(ask, key, required, expected, survives):
    status = ask.status(pool(), template=template(), minHeadroom=required, survive=[key])

    assert (verdict(status), condition(status, "SurvivesLoss")[:2]) == (expected, survives)
    assert condition(status, "SufficientHeadroom")[0] == "True"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"template": template(), "groupBy": ["zone"]}, f"groupBy: no node has the label zone; did you mean {ZONE}?"),
        ({"template": template(containers=[{"name": "a"}])}, "pod has no requests"),
        ({"template": template(**o.spread(labels={"app": "wbe"}))}, "does not match the pod's own labels"),
        ({"template": template(labels={}, **o.spread())}, "does not match the pod's own labels"),
        ({"template": template(**o.spread("zone"))}, f"no node has the label zone; did you mean {ZONE}?"),
    ],
)
def test_a_likely_mistake_is_in_the_problem_the_notes_and_the_commands_warnings(ask, spec, said):
    status = ask.status(pool(), **spec)

    assert said in status["problem"]
    assert [note for note in status["notes"] if said in note]
    assert said in ask.run(pool(), o.probe(**spec)).stderr


def test_requests_that_a_limit_range_supplies_are_no_mistake(ask):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "1"}}]
    cluster = [*pool(), o.manifest("LimitRange", "defaults", spec={"limits": limits})]

    assert verdict(ask.status(cluster, template=template(containers=[{"name": "a"}]))) == ("Ok", None, None)


def test_a_taint_is_not_blamed_where_tolerating_it_would_not_help(ask):
    status = ask.status([*pool(), CONTROL], template=template(nodeName="gone"), minHeadroom=1)

    assert verdict(status)[:2] == ("Exhausted", "Placement")


def test_a_daemon_set_that_selects_no_node_has_no_problem(ask):
    daemons = o.workload("DaemonSet", template(nodeSelector={"pool": "gpu"}))
    status = ask.status([*pool(), daemons], workloadRef={"kind": "DaemonSet", "name": "web"})

    assert verdict(status) == ("Full", None, None)
