"""A few of the scenarios that `python -m tests.conformance --scenarios` carries out."""

import pytest

from tests.conformance.scenarios.apps import App, node, storage_classes
from tests.conformance.scenarios.case import Ailment, ScenarioCase
from tests.conformance.scenarios.generator import generate_scenario
from tests.conformance.scenarios.trial import try_scenario
from tests.conformance.scenarios.truth import Service, Shortfall
from tests.support.objects import ZONE, attach_limit, manifest

NODES = [node(f"node-{zone}", 16, 32, f"zone-{zone}") for zone in "abc"]


def losing_zone_a(*objects):
    return ScenarioCase("zone-a", "lose", [*NODES, *objects], lose=ZONE, domain="zone-a")


def upgrading_all(*objects, **more):
    names = [each["metadata"]["name"] for each in NODES]
    return ScenarioCase("all", "surge upgrade", [*NODES, *objects], drained=names, batch=2, surge_nodes=1, **more)


def one_at_a_time(app):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]}
    return manifest("PodDisruptionBudget", app, spec={"selector": selector, "maxUnavailable": 1})


@pytest.mark.parametrize(("seed", "verdict"), [(1, "Fits"), (36, "Short")])
def test_the_real_controllers_and_scheduler_bear_the_verdict_out(oracle_plane, seed, verdict):
    """The scheduler lays each cluster out anew, so these are cases with room to spare wherever the pods land."""
    trial = try_scenario(oracle_plane, generate_scenario(seed))
    assert (trial.answer["verdict"], trial.disagreements()) == (verdict, [])


def test_an_upgrade_gets_past_a_budget_and_fails_a_job(oracle_plane):
    web, job = App("web", replicas=3), App("batch", kind="Job", spec={"backoffLimit": 0})
    trial = try_scenario(oracle_plane, upgrading_all(web.manifest, job.manifest, one_at_a_time("web")))

    assert (trial.truth.fits, trial.truth.failed_jobs) == (True, ["job/batch"])
    assert (trial.answer["verdict"], trial.disagreements()) == ("Fits", [])


def test_a_crashing_pod_uses_its_budget_up(oracle_plane):
    web, ailments = App("web", replicas=3, rule="apart"), [Ailment("web", "crashes", 1)]
    trial = try_scenario(oracle_plane, upgrading_all(web.manifest, one_at_a_time("web"), ailments=ailments))

    assert trial.truth.blocking_budgets == ["web"]
    assert (trial.answer["verdict"], trial.disagreements()) == ("Short", [])


def test_an_unreachable_zone_holds_a_spread_back_and_keeps_its_stateful_pods(oracle_plane):
    ingress = App("ingress", replicas=9, rule="spread")
    db = App("db", replicas=3, kind="StatefulSet", volume="zonal", spec={"podManagementPolicy": "Parallel"})
    disks = [*storage_classes(), attach_limit("node-a", 8), *db.claims(near=["node-a"])]
    trial = try_scenario(oracle_plane, losing_zone_a(ingress.manifest, db.manifest, *disks))

    assert trial.truth.shortfalls == {"deployment/ingress": Shortfall(3, "rules")}
    assert trial.truth.outages == {"statefulset/db": Service(left=0, of=3, needs=2)}
    said = [(each["workload"], each["pods"], each["limitedBy"]) for each in trial.answer["shortfalls"]]
    assert (said, trial.disagreements()) == ([("deployment/ingress", 3, "SpreadOverLostDomain")], [])


def test_a_spread_that_honours_taints_gets_all_its_pods_placed_in_an_outage(oracle_plane):
    ingress = App("ingress", replicas=9, rule="spread honouring taints")
    trial = try_scenario(oracle_plane, losing_zone_a(ingress.manifest))

    assert trial.truth.services["deployment/ingress"].left == 9
    assert (trial.answer["verdict"], trial.disagreements()) == ("Fits", [])
