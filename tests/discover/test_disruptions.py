"""The loss of a zone and the next upgrade, which discovery asks about with nothing written."""

import json

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.outputs.metrics import SCENARIO_METRICS
from exporter.outputs.summaries import scenario_summaries
from tests.support.objects import HOST, ZONE, budget, node, running, spread
from tests.support.planning import app, member, nodes, stateful_set

ZONE_LOSS, UPGRADE = "discovered/zone-loss", "discovered/upgrade"
DATABASE = [stateful_set("db", 3), *(member("db", ordinal, "n0") for ordinal in range(3))]


def service_for(ask, objects, namespace=None):
    service = Service(FixedSource(ask.state(objects)), Settings(3600, discover=DiscoveryScope(namespace)))
    service.use_probes([])
    return service


def served(ask, objects, namespace=None):
    (service := service_for(ask, objects, namespace)).loop.settle()
    return service.store.published.scenarios


def samples(result, name):
    return dict(next(row for row in SCENARIO_METRICS if row.name == f"capacity_scenario_{name}").samples(result))


def test_a_zone_is_lost_only_where_there_are_several(ask):
    assert served(ask, nodes(2)).keys() == {ZONE_LOSS, UPGRADE}
    assert served(ask, [node("n0", zone="a"), node("n1", zone="a")]).keys() == {UPGRADE}


def test_the_loss_of_a_zone_names_each_workload_and_has_the_answer_of_plan(ask, plan):
    cluster = [*nodes(3, "8"), *DATABASE, *app("web", "n0 n1 n2", pod=spread()), *app("api", "n0 n1")]
    result = served(ask, cluster)[ZONE_LOSS]

    assert result.severity == "Info"
    assert samples(result, "problem_pods") == {
        ("default", "statefulset/db", "Outage"): 3,
        ("default", "deployment/web", "SpreadOverLostDomain"): 1,
    }
    assert samples(result, "outage_replicas") == {
        ("a", "default", "statefulset/db", "left"): 0,
        ("a", "default", "statefulset/db", "wanted"): 3,
    }
    (summary,), planned = json.loads(json.dumps(scenario_summaries([result]))), plan(cluster, "--lose", ZONE)
    shared = ("verdict", "unplacedPods", "worstDomain", "outages", "shortDomains")
    assert {key: summary[key] for key in shared} == {key: planned[key] for key in shared}


def test_the_upgrade_names_each_budget_and_pod_that_blocks_it_and_needs_no_spare_room(ask, plan):
    full = [*nodes(3, "2"), *app("web", "n0 n1 n2"), budget(maxUnavailable=1)]
    assert served(ask, [*full, *app("api", "n0 n1 n2")])[UPGRADE].outcome.verdict == "Fits"

    cluster = [
        *full,
        *app("api", "n0"),
        budget("api", {"app": "api"}, minAvailable=1),
        running("debug", "n2", owner=None),
    ]
    result = served(ask, cluster)[UPGRADE]
    assert samples(result, "problem_pods").keys() == {
        ("default", "poddisruptionbudget/api", "DisruptionBudget"),
        ("default", "pod/debug", "NoController"),
    }
    planned = plan(cluster, "--drain-selector", HOST, "--batch", "1", "--surge-nodes", "1")
    assert (planned["verdict"], planned["unplacedPods"]) == (result.outcome.verdict, result.outcome.unplaced_pods)


def test_what_discovery_passes_over_is_not_named(ask):
    ignored = stateful_set("db", 3, meta={"annotations": {"capacity-exporter.io/ignore": "true"}})
    assert served(ask, [*nodes(3), ignored, *DATABASE[1:]])[ZONE_LOSS].outcome.problems == []
    assert served(ask, [*nodes(3), *DATABASE], "other")[ZONE_LOSS].outcome.problems == []


def test_one_namespace_cannot_crowd_out_anothers_problems(ask):
    bare = [running(f"debug-{number}", "n0", "0", owner=None) for number in range(30)]
    other = running("debug", "n1", owner=None, meta={"namespace": "shop"})
    namespaces = [problem.namespace for problem in served(ask, [*nodes(2), *bare, other])[UPGRADE].outcome.problems]
    assert (namespaces.count("default"), namespaces.count("shop")) == (10, 1)


def test_the_probes_are_answered_and_ready_before_either_scenario_starts(ask):
    service = service_for(ask, [*nodes(3), *DATABASE])
    while not service.store.is_ready:
        service.loop.step()
    published = service.store.published
    assert [bool(result.answer) for result in published.results.values()] == [True]
    assert [result.outcome for result in published.scenarios.values()] == [None, None]
