"""The alerts that go with discovery, under promtool, and the shipped routes in a real Alertmanager."""

from itertools import product

import pytest
import yaml

from deploy.generate import DEPLOY, rules
from exporter.probes.sentences import cause_in_words
from exporter.probes.verdict import Cause
from grafana import overview, probe
from tests.end_to_end.deploy.scenario import JOB, Scenario
from tests.support.alertmanager import Alertmanager
from tests.support.waiting import wait_until

SHORTAGE, LOW, PENDING = "CapacityShortage", "CapacityProbeHeadroomLow", "CapacityPodsPending"
FULL = {"cause": "NodesFull", "where": "general"}
SHOP = {"job": JOB, "namespace": "shop", "probe_namespace": "shop", "severity": "warning"}
NEXT_STEP = "For the next step, open the exporter's page or run: capacity-exporter check --all -n shop"


@pytest.fixture
def s(tmp_path):
    return Scenario(tmp_path)


def discovering(s, values="9x60", **labels):
    s.exporter("capacity_exporter_discovered_probes", values, **labels)


def short(s, name, lacking="3x60", cause=FULL, source="hpa", severity="warning", pending=0, **labels):
    labels["probe"] = f"deployment/{name}"
    s.probe("shortage_instances", lacking, **cause, limited_by="cpu", source=source, **labels)
    s.probe("info", "1x60", severity=severity, workload_kind="Deployment", workload_name=name, **labels)
    s.probe("headroom_instances", "0x60", **labels)
    s.probe("required_instances", lacking, source=source, **labels)
    if pending:
        s.probe("pending_pods", f"{pending}x60", **labels)


def test_one_cause_is_one_alert_in_a_namespace_with_two_replicas_and_names_the_workloads(s):
    for pod in "ab":
        discovering(s, pod=pod)
        short(s, "web", "12x29 stale", pending=2, pod=pod)
        short(s, "cart", "1x29 stale", source="surge", pod=pod)
    s.expect(SHORTAGE, [*range(10), *range(36, 60)], 0)
    s.expect(SHORTAGE, range(10, 34), 1)
    s.expect(LOW, range(60), 0)
    text = (
        "Pool general is short of room. In namespace shop, 2 workloads are affected. "
        "deployment/web lacks room for 12 pods to reach its HPA's maximum (limited by cpu), "
        "and has 2 Pending pods now. "
        f"deployment/cart lacks room for 1 pod to roll out an update (limited by cpu). {NEXT_STEP}"
    )
    s.expect_exactly(SHORTAGE, 12, (SHOP | FULL, text))
    assert not s.failures()


def test_every_cause_has_words_of_its_own(s):
    discovering(s)
    words = {
        "Placement": "The pods' own size, volumes or scheduling rules leave no node for another pod.",
        "Admission": "The API server refuses pods (general).",
        "NodesFull": "Pool general is short of room.",
        "NoMatchingNode": "No node has the labels that the pods' node selector or affinity requires.",
        "OutdatedPod": "A StatefulSet is waiting for a Pending pod of an earlier revision. Delete that pod.",
        "Queue": "Queue general admits too few jobs.",
        "UntoleratedTaint": "The nodes that the pods could use have a taint that the pods do not tolerate.",
    }
    expected = []
    for cause in Cause:
        labels = {"cause": cause.value, "where": "general"}
        short(s, cause.lower(), cause=labels)
        text = f"{words.get(cause) or cause_in_words(cause, 'general', 'cpu')} In namespace shop, 1 workload is "
        text += (
            f"affected. deployment/{cause.lower()} lacks room for 3 pods to reach its HPA's maximum (limited by cpu). "
        )
        expected.append((SHOP | labels, f"{text}{NEXT_STEP}"))
    s.expect_exactly(SHORTAGE, 25, *expected)
    assert not s.failures()


@pytest.mark.usefixtures("helm_on_path")
@pytest.mark.parametrize(("cluster", "choice"), [({}, ""), ({"cluster": "a&b c"}, "&var-cluster=a%26b+c")])
def test_with_grafanas_address_an_alert_links_its_probes_dashboard_or_else_the_overview(tmp_path, cluster, choice):
    (tmp_path / "rules.yaml").write_text(rules("prometheusRule.grafanaUrl=https://example.com/grafana/"))
    s = Scenario(tmp_path, tmp_path / "rules.yaml")
    discovering(s, **cluster)
    short(s, "web", source="spec", **cluster)
    short(s, "cart", "_x30 1x30", **cluster)
    s.probe("ready", "0x60", probe="typo", **cluster)

    def link(dashboard, probe=""):
        variables = f"var-job={JOB}{choice}&var-probe_namespace=shop{probe and f'&var-probe={probe}'}"
        return {"dashboard_url": f"https://example.com/grafana/d/{dashboard.UID}?{variables}"}

    def shortage(count, *lines):
        workloads = "1 workload is" if count == 1 else f"{count} workloads are"
        text = f"Pool general is short of room. In namespace shop, {workloads} affected."
        return SHOP | FULL | cluster, " ".join((text, *lines, NEXT_STEP))

    web = "deployment/web lacks room for 3 pods to keep its minimum headroom (limited by cpu)."
    cart = "deployment/cart lacks room for 1 pod to reach its HPA's maximum (limited by cpu)."
    s.expect_exactly(SHORTAGE, 20, shortage(1, web), **link(probe, "deployment%2Fweb"))
    s.expect_exactly(SHORTAGE, 40, shortage(2, web, cart), **link(overview))
    text = "For probe shop/deployment/web, no more pods fit. The probe requires 3 as its minimum headroom."
    s.expect_exactly(LOW, 20, (SHOP | cluster | {"probe": "deployment/web"}, text), **link(probe, "deployment%2Fweb"))
    text = "The exporter cannot evaluate probe shop/typo. To see why, run: kubectl describe cprobe -n shop typo"
    s.expect_exactly("CapacityProbeNotReady", 20, (SHOP | cluster | {"probe": "typo"}, text), **link(probe, "typo"))
    assert not s.failures()


def test_without_discovery_there_is_no_such_alert(s):
    short(s, "web")
    s.expect(SHORTAGE, range(60), 0)
    assert not s.failures()


def test_a_workload_that_asks_for_a_min_headroom_has_the_probes_alerts_too(s):
    short(s, "web", source="spec")
    s.expect(LOW, range(15, 60), 1)
    assert not s.failures()


def test_a_limit_must_last_longer_than_nodes_take_to_start(s):
    discovering(s)
    short(s, "web", "3x11 stale _x7 3x40", cause={"cause": "PoolLimit", "where": "workers"})
    s.expect(SHORTAGE, range(40), 0)
    s.expect(SHORTAGE, range(41, 60), 1)
    assert not s.failures()


@pytest.mark.parametrize(("refused", "is_discovering", "firing"), [(4, True, 0), (5, True, 1), (4, False, 1)])
def test_pending_pods_alert_unless_a_shortage_accounts_for_every_one(s, refused, is_discovering, firing):
    if is_discovering:
        discovering(s)
    short(s, "web", pending=3)
    short(s, "placeholder", severity="info", pending=1)
    s.exporter("capacity_pending_pods", f"{refused}x60", pod_namespace="shop", reason="InsufficientResource")
    s.expect(PENDING, range(15, 60), firing)
    assert not s.failures()


def test_a_discovered_probe_without_an_answer_names_a_command_that_works_for_it(s):
    s.probe("ready", "0x60", probe="deployment/web")
    text = "The exporter cannot evaluate probe shop/deployment/web. "
    text += "To see why, run: capacity-exporter check --all -n shop"
    s.expect_exactly("CapacityProbeNotReady", 20, (SHOP | {"probe": "deployment/web"}, text))
    assert not s.failures()


def test_one_unknown_is_one_alert_in_a_namespace_and_outlasts_a_restart(s):
    unknown = {"reason": "Pool", "where": "gpu", "severity": "warning"}
    for pod, name in product("ab", ("cart", "web")):
        s.probe("unknown", "1x19 stale _ 1x17 stale", probe=f"deployment/{name}", pod=pod, **unknown)
    s.probe("unknown", "1x5 stale", probe="deployment/new", reason="Peak", where="", severity="warning")
    s.expect("CapacityProbeUnknown", [*range(15), *range(47, 60)], 0)
    s.expect("CapacityProbeUnknown", range(15, 40), 1)
    text = "The node size or the limit of pool gpu is unknown. "
    text += "In namespace shop, 2 probes may have too little headroom: deployment/cart, deployment/web."
    s.expect_exactly("CapacityProbeUnknown", 16, (SHOP | unknown, text))
    assert not s.failures()


def test_pods_that_are_tied_to_their_zone_raise_no_failover_alert(s):
    s.probe("info", "1x90", severity="warning")
    s.probe("failover_stranded_pods", "0x39 2x50", topology_key="zone")
    s.expect("CapacityProbeFailoverUnplacedPods", range(70), 0)
    s.expect("CapacityProbeFailoverUnplacedPods", range(70, 90), 1)
    assert not s.failures()


def test_outdated_crds_are_one_alert(s):
    for crd in ("capacityprobes", "capacitypools"):
        s.exporter("capacity_exporter_outdated_crd", "1x60", crd=crd)
    labels = {"job": JOB, "namespace": "capacity-exporter", "severity": "warning"}
    text = "2 CRDs are missing or outdated. Apply the CRDs of the release that is running. "
    text += "In a checkout of that release, run: kubectl apply -f deploy/crd.yaml"
    s.expect_exactly("CapacityExporterOutdatedCRD", 15, (labels, text))
    assert not s.failures()


def alert(name, namespace="shop", severity="warning", **labels):
    return {"alertname": f"Capacity{name}", "probe_namespace": namespace, "severity": severity, **labels}


ZONE_DOWN = {"cause": "ZoneDown", "where": "zone-b"}
# Each source, what it silences, and what it must leave alone.
INHIBITIONS = {
    "a full pool": (
        alert("Shortage", **FULL),
        [alert("ProbeHeadroomLow", probe="a"), alert("ProbeHeadroomExhausted", probe="b")],
        [
            *(alert("ProbeHeadroomLow", "blog", probe="a"), alert("ProbeHeadroomLow", severity="critical", probe="c")),
            *(alert("ProbeHeadroomLow", probe="a", cluster="west"), alert("ProbeFailoverHeadroomLow", probe="d")),
            *(alert("ScenarioAtRisk"), alert("PodsPending"), alert("Shortage", cause="Quota", where="shop/team")),
        ],
    ),
    "a pool at its limit": (
        alert("Shortage", cause="PoolLimit", where="workers"),
        [alert("PoolCannotGrow", where="workers")],
        [alert("PoolCannotGrow", where="gpu")],
    ),
    "a zone that is down": (
        alert("Shortage", **ZONE_DOWN),
        [
            alert(each, "blog")
            for each in ("ScenarioAtRisk", "ScenarioZoneLoss", "PodsPending", "ProbeFailoverUnplacedPods")
        ],
        [alert("ScenarioAtRisk", severity="critical"), alert("ExporterDown"), alert("ProbeNotReady")],
    ),
    "an unknown pool": (
        alert("ProbeUnknown", reason="Pool", where="gpu"),
        [alert("PoolCannotGrow", reason="Unknown", where="gpu")],
        [alert("PoolCannotGrow", reason="Backoff", where="gpu"), alert("PoolCannotGrow", reason="Unknown", where="a")],
    ),
    "an unknown peak": (
        alert("ProbeUnknown", reason="Peak"),
        [alert("ScenarioNotReady", scenario="discovered/hpa-max")],
        [alert("ScenarioNotReady", scenario="upgrade")],
    ),
    "only placeholders": (alert("Shortage", severity="info", **ZONE_DOWN), [], [alert("ScenarioAtRisk")]),
    "an exhausted probe": (
        alert("ProbeHeadroomExhausted", probe="a"),
        [
            alert(each, probe="a")
            for each in ("ProbeHeadroomLow", "ProbeHeadroomRunningOut", "ProbeFailoverHeadroomLow")
        ],
        [alert("ProbeHeadroomLow", probe="b")],
    ),
}


@pytest.mark.parametrize("case", INHIBITIONS)
def test_an_alert_silences_only_what_it_explains(case):
    source, silenced, others = INHIBITIONS[case]

    def suppressed():
        return [each["labels"] for each in alertmanager.alerts() if each["status"]["state"] == "suppressed"]

    with Alertmanager(yaml.safe_load((DEPLOY / "alertmanager.yaml").read_text())) as alertmanager:
        alertmanager.post(source, *silenced, *others)
        wait_until(lambda: len(suppressed()) >= len(silenced), "the inhibition")
        assert len(alertmanager.alerts()) == 1 + len(silenced) + len(others)
        assert sorted(map(sorted, map(dict.items, suppressed()))) == sorted(map(sorted, map(dict.items, silenced)))
