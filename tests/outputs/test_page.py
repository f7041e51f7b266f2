"""The page and its JSON, from the installed command; the page as a browser shows it."""

import html
import json
import re
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner

from exporter.api.health import FixedSource
from exporter.cli.main import main
from exporter.cluster.state import ClusterState
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.page import busy_page
from exporter.outputs.pages import Pages
from exporter.outputs.result_store import ResultStore
from exporter.outputs.search import Filter
from tests.end_to_end.live.objects import ROOT
from tests.outputs import troubled_cluster
from tests.support.checking import run_pending, run_pools
from tests.support.exporter import Exporter
from tests.support.manifests import write_objects
from tests.support.objects import WEB, ZONE, node, owned_by, pending, probe, scenario, template, workload
from tests.support.pools import capacity_pool
from tests.support.waiting import wait_until
from tests.support.web import fetch

SCRIPT = "<script>document.title='owned'</script>"
LONG = ".".join(["x" * 62] * 4)
SAMPLE = ROOT / "exporter" / "cli" / "sample"


@pytest.fixture(scope="module")
def demo():
    with Exporter("--interval=3600", command="demo") as exporter:
        exporter.process.wait_until(lambda: "Ctrl-C" in exporter.logs(), "the demo's answers")
        yield exporter


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    path = write_objects(tmp_path_factory.mktemp("troubled") / "cluster.yaml", troubled_cluster.objects())
    with Exporter("--discover", "--interval=3600", "--from", path) as exporter:
        exporter.path = path
        exporter.wait_until_ready()
        exporter.process.wait_until(lambda: len(exporter.metrics().series("capacity_scenario_fits")) == 3, "verdicts")
        yield exporter


def rows(tab, table):
    return tab.locator(f"table.{table} tbody tr").evaluate_all(
        "all => all.map(row => [...row.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim()))"
    )


def concerns(tab):
    """Each one's severity, nearness and subject."""
    parts = (tab.locator(f".concerns {part}").all_inner_texts() for part in (".severity", ".when", ".subject"))
    return list(zip(*parts, strict=True))


def search(tab, words):
    tab.get_by_role("searchbox").fill(words)
    with tab.expect_navigation():
        tab.get_by_role("button", name="Search").click()


def get_json(url):
    return json.loads(fetch(url).data)


def scenario_paths(exporter):
    return [f"/scenarios/{each['name']}" for each in get_json(f"{exporter.url}/api/v1/probes")["scenarios"]]


def test_json_lists_the_worst_first(demo):
    probes = get_json(f"{demo.url}/api/v1/probes")["probes"]
    assert [each["verdict"] for each in probes] == ["Exhausted"] * 3 + ["AtRisk"] * 2 + ["NotReady"] + ["Ok"] * 9
    assert demo.metrics().by("probe", "capacity_probe_state", state="AtRisk") == {"web": 1, "small": 1}
    counts = demo.metrics().by("probe", "capacity_probe_schedulable_instances")
    assert {each["name"]: each["schedulableInstances"] for each in probes if each["ready"]} == counts


def test_the_overview_counts_the_refused_pods(demo):
    expected = [{"namespace": "ml", "reason": "InsufficientResource", "resource": "nvidia.com/gpu", "pods": 2}]
    assert get_json(f"{demo.url}/api/v1/probes")["pendingPods"] == expected
    assert demo.metrics().value("capacity_pending_pods", pod_namespace="ml") == 2


def test_the_pages_and_the_metrics_show_the_pools(demo, tab):
    pools = get_json(f"{demo.url}/api/v1/probes")["pools"]
    assert {each["name"]: each["nodesLeft"] for each in pools} == {"general": 3, "gpu": 3}
    assert demo.metrics().by("pool", "capacity_pool_nodes_left") == {"general": 3, "gpu": 3}
    assert demo.metrics().by("pool", "capacity_pool_ready") == {"general": 1, "gpu": 1}
    tab.goto(f"{demo.url}/pools")
    assert {row[0]: row[3] for row in rows(tab, "growth")} == {"general": "3", "gpu": "3"}
    tab.goto(f"{demo.url}/probes/ml/training-scaled")
    assert "The autoscaler stops at limits.nodes of pool gpu" in " ".join(tab.inner_text("dl").split())


def test_in_a_browser_the_pools_have_the_commands_figures_by_zone(demo, tab):
    def cells(rows):
        return [[cell for cell in re.split(r"\t|\n|  +", row) if cell] for row in rows]

    tab.goto(demo.url)
    assert tab.locator(".usage tbody th").first.inner_text() == "general\n9 nodes, 1 cordoned or not ready"
    tab.get_by_role("link", name="all pools by zone").click()
    (printed,) = cells(re.findall(r"general +zone-c +3 +(cpu.*)", run_pools("--from", SAMPLE, "--by", "zone").stdout))
    zone = tab.locator("tbody", has_text="general in zone-c").locator("tr").first
    assert cells([zone.inner_text()])[0][2:] == printed
    widths = zone.locator(".meter, .meter span").evaluate_all("all => all.map(each => each.offsetWidth)")
    assert [width / widths[0] for width in widths[1:]] == pytest.approx([0.33, 0.42], abs=0.01)


def test_json_explains_each_node(demo):
    web = get_json(f"{demo.url}/api/v1/probes/shop/web")
    assert sum(node["instances"] for node in web["nodes"]) == web["fittingInstances"] == 34
    assert web["nodes"][0]["stoppedBy"][0]["detail"] == "needs 600m cpu, 510m free of 7910m"
    assert web["failover"]["topology.kubernetes.io/zone"]["domain"] == "zone-b"


def test_it_is_read_only_and_knows_its_routes(demo):
    assert [demo.status(path) for path in ("/api/v1/probes/shop/gone", "/probes/shop/gone", "/other")] == [404] * 3
    assert demo.status("/probes/shop/web?page=x") == demo.status("/probes/dev/typo") == 200
    assert fetch(demo.url + "/").headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_no_pod_names_or_template_contents(demo):
    names = [f"{each['namespace']}/{each['name']}" for each in get_json(f"{demo.url}/api/v1/probes")["probes"]]
    paths = ["/", "/pools", "/api/v1/probes", *(f"{root}/probes/{name}" for name in names for root in ("", "/api/v1"))]
    paths += ["/problems", "/nodes", "/?namespace=ml", "/?search=1", *scenario_paths(demo)]
    text = "".join(fetch(demo.url + path).data.decode() for path in paths)
    assert re.findall(r"search-1|finetune-1|web-1|mesh-proxy|registry\.example|reqests|https?://", text) == []


def test_in_a_browser_the_overview_says_what_to_do_and_leads_to_a_picture(demo, tab):
    tab.goto(f"{demo.url}/probes/shop/cache")
    steps = tab.locator(".step").all_inner_texts()
    assert "maxUnavailable: 1" in steps[0]
    tab.goto(demo.url)
    assert tab.inner_text("h1") == "1 critical problem and 7 warnings"
    assert concerns(tab)[:2] == [
        ("Critical", "Low headroom", "shop/cache"),
        ("Warning", "Happening now", "ml/finetune"),
    ]
    assert tab.locator(".concerns li").first.locator(".step").all_inner_texts() == steps[:2]

    tab.locator(".concerns").get_by_role("link", name="shop/web").click()
    assert tab.inner_text(".lead") == get_json(f"{demo.url}/api/v1/probes/shop/web")["summary"]
    assert tab.locator(".bars .meter").count() == 14
    assert "600m cpu, 510m free of 7910m" in tab.inner_text("table")

    tab.goto(f"{demo.url}/probes/platform/daemonset/logs")
    tab.get_by_text("capacity-exporter", exact=True).click()
    assert tab.url == f"{demo.url}/"


def test_in_a_browser_jobs_are_counted_as_jobs_and_only_those_that_never_start_are_a_problem(demo, tab):
    tab.goto(f"{demo.url}/?namespace=research")
    of_jobs = [each for each in concerns(tab) if not each[2].startswith("Scenario")]
    assert of_jobs == [("Warning", "Happening now", "1 job in research can never be admitted.")]
    assert rows(tab, "queues") == [
        ["research", "2", "1", "0", "The queue, or the LocalQueue that leads to it, is stopped."]
    ]
    details = "Queue research would admit 4 more jobs of 2 pods, and 1 would run. "
    details += "The next job is limited by cpu in flavor gpu."
    assert rows(tab, "probes") == [["research/experiment", "Ok", "1 job", "1", "Today's nodes only", details]]
    tab.goto(f"{demo.url}/probes/research/experiment")
    figures = " ".join(tab.inner_text("dl").split())
    assert "Jobs that would be admitted 4 by queue research Jobs that would run 1 of 2 pods each" in figures
    assert "Flavor of the next job gpu" in figures


def test_problems_are_ordered_by_severity_then_by_what_is_happening_now_then_by_size(troubled, tab):
    tab.goto(troubled.url)
    assert tab.inner_text("h1") == "1 critical problem and 12 warnings"
    assert concerns(tab)[:5] == [
        ("Critical", "Happening now", "pay/deployment/checkout"),
        ("Warning", "Happening now", "3 pods in jobs are Pending."),
        ("Warning", "Happening now", "1 pod in lab is Pending."),
        ("Warning", "Could happen", "Scenario sale"),
        ("Warning", "Low headroom", "dev-0/deployment/tool"),
    ]
    assert [row[:2] for row in rows(tab, "probes")[:3]] == [
        ["pay/deployment/checkout", "Exhausted Critical"],
        ["jobs/deployment/worker", "Ok 3 Pending"],
        ["dev-0/deployment/tool", "Exhausted Warning"],
    ]
    assert "Not shown here: 7 warnings, 2 minor problems." in tab.inner_text("main")
    tab.get_by_role("link", name="See all 15 problems").click()
    assert [severity for severity, _, _ in concerns(tab)] == ["Critical", *["Warning"] * 12, "Info", "Info"]
    assert all(each.locator(".step").count() for each in tab.locator(".concerns li").all())


@pytest.mark.parametrize("cluster", ["demo", "troubled"])
def test_the_severities_are_those_that_the_alerts_take_from_the_metrics(cluster, request, tab):
    exporter = request.getfixturevalue(cluster)
    tab.goto(exporter.url)
    metrics = exporter.metrics()
    of_probes = {
        f"{each['probe_namespace']}/{each['probe']}": each["severity"]
        for each, _ in metrics.series("capacity_probe_info")
    }
    of_scenarios = {each["scenario"]: each["severity"] for each, _ in metrics.series("capacity_scenario_info")}
    for table, expected in (("probes", of_probes), ("scenarios", of_scenarios)):
        shown = {
            row[0]: row[1].split()[-1].lower() for row in rows(tab, table) if not row[1].startswith(("Ok", "Fits"))
        }
        assert len(set(shown.values())) > 1
        assert shown.items() <= expected.items()


def test_a_namespace_has_its_scenarios_pools_and_quota(troubled, tab):
    tab.goto(troubled.url)
    tab.select_option("select", "shop")
    tab.get_by_role("button", name="Show").click()
    assert tab.inner_text("h1") == "1 warning in shop"
    assert concerns(tab) == [("Warning", "Could happen", "Scenario sale")]
    assert "38 pods of 7 workloads in shop would not run" in tab.inner_text(".concerns")
    assert rows(tab, "quotas") == [["shop/team", "requests.cpu", "", "7", "100"]]
    assert tab.locator(".usage tbody th a").all_inner_texts() == ["general"]
    assert [row[:2] for row in rows(tab, "growth")] == [["general", "Limit too low"]]

    tab.goto(f"{troubled.url}/?namespace=jobs")
    assert [subject for _, _, subject in concerns(tab)] == [
        "3 pods in jobs are Pending.",
        "Scenario discovered/zone-loss",
    ]
    assert rows(tab, "scenarios")[0] == ["sale", "Short Warning", "Only other namespaces fall short."]
    assert "No ResourceQuota applies" in tab.inner_text("main")
    tab.locator(".concerns").get_by_role("link", name="discovered/zone-loss").click()
    assert {row[0] for row in rows(tab, "findings")} == {"jobs/deployment/worker"}


def test_a_short_scenario_has_a_page_with_every_workload_the_limit_and_the_fix_that_plan_gives(troubled, tab, tmp_path):
    tab.goto(troubled.url)
    assert [row[:2] for row in rows(tab, "growth")] == [["general", "Limit too low"], ["batch", "Can grow"]]
    tab.locator(".growth").get_by_role("link", name="sale").click()
    findings = rows(tab, "findings")
    assert sorted(row[0] for row in findings) == [f"shop/deployment/store-{number}" for number in range(7)]
    assert sum(int(row[1].split()[0]) for row in findings) == 70 - 32
    assert tab.inner_text(".cause .step") == "Next: Raise limits.nodes of pool general."

    kubectl, _, plan = tab.inner_text("#next code").partition(" | capacity-exporter ")
    assert kubectl == "kubectl get cscenario sale -o yaml"
    arguments = [*plan.split(), "--from", str(troubled.path), "-o", "json"]
    answer = json.loads(CliRunner().invoke(main, arguments, input=json.dumps(troubled_cluster.objects()[-1])).stdout)
    assert answer["nodesNeeded"] == 5  # of 8 CPUs, for 38 pods
    assert answer["nodesNeededMessage"] in tab.inner_text("#next")


def test_no_group_of_a_pool_is_green_while_the_pools_limits_leave_a_scenario_short(start_exporter, tmp_path, tab):
    nodes, objects = troubled_cluster.pool("general", 2, "2")
    objects += [capacity_pool(zone, nodeSelector={ZONE: zone}, limits={"nodes": 2}) for zone in ("zone-a", "zone-b")]
    objects += troubled_cluster.app("shop", "web", nodes, pool="general")
    objects.append(scenario(scale=[{"replicas": 20}], countOn=["Autoscaler"]))
    exporter = start_exporter("--from", write_objects(tmp_path / "cluster.yaml", objects))
    exporter.wait_for("capacity_scenario_fits", 0)
    tab.goto(exporter.url)
    assert [row[:2] for row in rows(tab, "growth")] == [["zone-a", "Limit too low"], ["zone-b", "Limit too low"]]


def test_pending_pods_are_tied_to_their_workload_and_to_the_pool_that_will_take_them(troubled, tab):
    tab.goto(troubled.url)
    assert [(row[0], row[1], row[3]) for row in rows(tab, "waiting")] == [
        ("pay/deployment/checkout", "6", "No pool can add a node for them."),
        ("jobs/deployment/worker", "3", "Pool batch is about to take them, once it has grown."),
        ("lab (pods without a controller)", "1", "No pool can add a node for it."),
    ]
    groups = json.loads(run_pending("-A", "--from", troubled.path, "-o", "json").stdout)["groups"]
    helped = [group["workload"] for group in groups if "Autoscaler" in [each["kind"] for each in group["remedies"]]]
    assert helped == ["deployment/worker"]
    assert rows(tab, "probes")[1][-1].startswith("3 pods are Pending. Pool batch is about to take them")
    tab.locator(".waiting").get_by_role("link", name="jobs/deployment/worker").click()
    assert tab.inner_text(".pending").startswith("3 pods are Pending. Pool batch")


def test_unknown_probes_stuck_pools_owners_of_another_name_and_a_cause_with_many_probes(start_exporter, tmp_path, tab):
    nodes, objects = troubled_cluster.pool("batch", 1, "1", most=9)
    objects += troubled_cluster.app("jobs", "worker", nodes, waiting=2, pool="batch")
    objects.append(pending("executor", "64", meta=owned_by("Pod", troubled_cluster.SECRET)))
    objects += [
        workload("CronJob", template("64"), name="report"),
        probe("nightly", workloadRef={"kind": "CronJob", "name": "report"}),
    ]
    objects += [workload("Job", template("64"), name="report-1", meta=owned_by("CronJob", "report"))]
    objects.append(pending("report-1-a", "64", WEB, meta=owned_by("Job", "report-1")))
    for namespace, count in (("dev", 5), ("my-dev", 1)):  # the name of one quota contains the other's
        objects.append(troubled_cluster.quota(namespace, "1", "1"))
        objects += [probe(f"p{number}", namespace, template=template(), minHeadroom=1) for number in range(count)]
    objects.append(probe("unsure", template=template("0"), minHeadroom=1, severity="Critical", survive=["rack"]))
    exporter = start_exporter("--discover", "--from", write_objects(tmp_path / "cluster.yaml", objects))
    exporter.wait_until_ready()
    wait_until(lambda: exporter.metrics().series("capacity_pending_pods"), "the Pending pods")

    tab.goto(exporter.url)
    assert ["default/unsure", "Unknown Warning"] in [row[:2] for row in rows(tab, "probes")]
    assert exporter.metrics().by("severity", "capacity_probe_unknown", probe="unsure") == {"warning": 1}
    outlooks = {row[0]: row[3] for row in rows(tab, "waiting")}
    assert outlooks["jobs/deployment/worker"].startswith("Pool batch is stuck")
    assert "default (pods that another pod owns)" in outlooks
    assert tab.locator(".waiting").get_by_role("link", name="job/report-1").count() == 1
    tab.locator(".concerns").get_by_role("link", name="2 more").click()
    assert [row[0] for row in rows(tab, "probes")] == [f"dev/p{number}" for number in range(5)]


def test_no_page_names_a_pending_pod_or_quotes_its_selector(troubled):
    paths = ["/", "/problems", "/?namespace=lab", "/probes/jobs/deployment/worker", *scenario_paths(troubled)]
    assert [path for path in paths if troubled_cluster.SECRET in fetch(troubled.url + path).data.decode()] == []


def test_rows_say_what_their_headroom_counts_on(demo, tab):
    tab.goto(demo.url)
    counts_on = {row[0]: row[4] for row in rows(tab, "probes")}
    assert counts_on["data/warehouse"] == "Today's nodes only"
    assert re.fullmatch(
        r"0 on today's nodes, and \d+ more by preempting placeholder pods", counts_on["data/warehouse-reserved"]
    )
    assert re.fullmatch(
        r"\d+ on today's nodes, and \d+ more on nodes that the autoscaler would add", counts_on["ml/training-scaled"]
    )
    assert counts_on["shop/web"].startswith(
        "34 on today's nodes, and 28 more by preempting placeholder pods or on nodes"
    )


def test_each_bar_links_to_exactly_its_nodes(demo, tab):
    tab.goto(f"{demo.url}/probes/data/warehouse")
    titles = tab.locator("figcaption a").all_inner_texts()
    assert any(one != other and one in other for one in titles for other in titles)
    for number in range(len(titles)):
        figure = tab.locator("figure").nth(number)
        names = figure.locator(".label").all_inner_texts()
        with tab.expect_navigation():
            figure.get_by_role("link").click()
        assert [row[0] for row in rows(tab, "nodes")] == names


def test_the_search_finds_nodes_pools_zones_namespaces_and_scenarios(demo, tab):
    tab.goto(f"{demo.url}/probes/shop/web")
    for words, kind, heading, nodes in (
        ("WORKER-C3", "Node", "Node worker-c3", 1),
        ("general", "Pool", "Pool general", 9),
        ("zone-c", "Zone", "Zone zone-c", 4),
        ("scenario peak", "Scenario", "Scenario peak Fits", 0),
        ("platform", "Namespace", "in platform", 0),
    ):
        search(tab, words)
        assert rows(tab, "hits")[0][1] == kind
        with tab.expect_navigation():
            tab.locator(".hits a").first.click()
        assert (tab.inner_text("h1").endswith(heading), tab.locator("tbody.node").count()) == (True, nodes)
    search(tab, "gpu pending")
    assert [row[0] for row in rows(tab, "probes")] == ["ml/finetune"]
    search(tab, "nonesuch")
    assert tab.inner_text("h1") == "Nothing matches “nonesuch”"


def test_what_is_gone_has_a_page_that_leads_on(demo, tab):
    for path, heading in (
        ("/scenarios/gone", "There is no scenario gone"),
        ("/nodes?node=gone", "There is no node gone"),
        ("/a/b/c", "There is no page /a/b/c"),
        ("/probes/shop/deployment/web", "There is no probe shop/deployment/web"),
    ):
        assert (tab.goto(demo.url + path).status, tab.inner_text("h1")) == (404, heading)
        assert tab.get_by_role("link", name="Back to the overview").evaluate("link => link.href") == f"{demo.url}/"
    tab.get_by_role("link", name="shop/web").click()
    assert tab.url == f"{demo.url}/probes/shop/web"


def test_a_stuck_or_busy_exporter_says_so_on_a_page_that_reloads(tab):
    store = ResultStore(ExporterStats(FixedSource(ClusterState())), wedged_after=-1)
    for page, heading in (
        (Pages(store).overview_html(Filter(), 1), "The exporter is stuck"),
        (busy_page("./"), "The exporter is busy with other pages"),
    ):
        tab.set_content(page)
        assert (tab.locator("h1").all_inner_texts(), tab.locator("meta[http-equiv=refresh]").count()) == ([heading], 1)


def test_every_command_on_the_page_is_one_that_works(demo):
    names = [f"{each['namespace']}/{each['name']}" for each in get_json(f"{demo.url}/api/v1/probes")["probes"]]
    probes = [get_json(f"{demo.url}/api/v1/probes/{name}") for name in names]
    commands = {one["command"] for each in probes for one in (each, *each.get("nextSteps", ()))}
    for path in scenario_paths(demo):
        commands.update(map(html.unescape, re.findall("<code>(.*)</code>", fetch(demo.url + path).data.decode())))
    own = [each.split()[1:] for each in commands if each.startswith("capacity-exporter")]
    assert {each[0] for each in own} == {"check", "pending", "plan"}
    for arguments in own:
        done = CliRunner().invoke(main, [*arguments, "--from", str(SAMPLE)])
        assert (done.exit_code < 2, bool(done.stdout)) == (True, True), done.stderr


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its names are as long as Kubernetes allows, or look like markup."""
    objects = [node(f"n{number}", number % 64) for number in range(4998)] + [
        node(name, cpu, name, labels={"pool": name}) for name, cpu in ((SCRIPT, 100), (LONG, 99))
    ]
    objects += [probe("p", template=template()), probe(LONG, template=template("101"), minHeadroom=1_000_000)]
    objects += [
        workload(
            "Deployment", template(f"{1 + n % 60}", {"app": "a"}), name=f"app-{n}", meta={"namespace": f"team-{n % 9}"}
        )
        for n in range(13_000)
    ]
    objects.append(workload("Deployment", name="odd", meta={"annotations": {"capacity-exporter.io/severity": SCRIPT}}))
    path = tmp_path_factory.mktemp("large") / "cluster.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    with Exporter("--discover", "--interval=3600", "--from", path) as exporter:
        exporter.process.wait_until(
            lambda: b"NotSynced" not in fetch(exporter.url).data and exporter.status("/readyz") == 200, "answers", 300
        )
        yield exporter


def test_13000_probes_are_paged_searched_and_filtered(large, tab):
    tab.goto(large.url)
    assert len(tab.content()) < 100_000
    assert "13,003 probes, page 1 of 131" in tab.inner_text(".pager")
    assert [row[1] for row in rows(tab, "probes")[:3]] == ["Exhausted Warning", "NotReady Warning", "Ok"]

    tab.select_option("select", "team-4")
    tab.get_by_role("button", name="Show").click()
    tab.get_by_role("link", name="Next").first.click()
    assert "1,444 probes, page 2 of 15" in tab.inner_text(".pager")
    assert {row[0].partition("/")[0] for row in rows(tab, "probes")} == {"team-4"}
    assert tab.inner_text("h1") == "Nothing needs attention in team-4"

    search(tab, "team-4 APP-1299 ok")
    assert [row[0] for row in rows(tab, "probes")] == ["team-4/deployment/app-12991"]
    search(tab, "n49")
    assert (len(tab.content()) < 100_000, rows(tab, "hits")[0][0]) == (True, "n49")


def test_5000_nodes_stay_usable_and_names_stay_text(large, tab):
    tab.goto(f"{large.url}/probes/default/p")
    assert len(tab.content()) < 100_000
    assert "5,000 nodes, page 1 of 50" in tab.inner_text(".pager")
    tab.goto(f"{large.url}/probes/default/p?search=n4997")
    assert [row[0] for row in rows(tab, "nodes")] == ["n4997"]
    markup = "%22%3E%3Cscript%3E"
    for path in (
        "/",
        "/pools",
        "/probes/default/p",
        f"/probes/default/p?search={markup}",
        f"/?search={markup}&namespace={markup}",
        f"/?namespace={markup}",
        "/?search=script",
        f"/nodes?{urlencode({'pool': SCRIPT})}",
        f"/probes/{markup}/{markup}",
    ):
        tab.goto(large.url + path)
        assert (tab.locator("script").count(), "script&gt;" in tab.content() or "script>" in tab.content()) == (0, True)


@pytest.mark.parametrize("width", [320, 820])
def test_on_a_phone_long_names_are_neither_cut_off_nor_out_of_sight(demo, troubled, large, tab, width):
    tab.set_viewport_size({"width": width, "height": 700})
    pages = {
        demo: ("/", "/pools", "/probes/ml/training"),
        troubled: ("/?namespace=shop", "/scenarios/sale", "/probes/pay/deployment/checkout", "/nodes?zone=zone-a"),
        large: ("/", "/pools", "/probes/default/p", f"/probes/default/{LONG}", "/?search=xxx"),
    }
    for url in (exporter.url + path for exporter, paths in pages.items() for path in paths):
        tab.goto(url)
        edges, cut_off = tab.locator("td, th, p, h1, dd, code, input, select, .label").evaluate_all(
            """all => [
                all.map(each => each.getBoundingClientRect().right),
                all.filter(each => !each.form && each.scrollWidth > each.clientWidth + 1).map(each => each.innerText),
            ]"""
        )
        assert (width / 2 < max(edges) <= width, cut_off) == (True, []), url
