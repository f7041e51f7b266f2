"""The alert rules and the dashboards, in a real Prometheus that scrapes every workload's probe and 200 written ones."""

import statistics
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec.structs import replace

from deploy.generate import DEPLOY
from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.model.kinds import NODES
from exporter.outputs.exposition import CONTENT_TYPE
from exporter.probes.series_budget import node_series
from exporter.probes.spec import read_probe
from tests.benchmarks import cluster
from tests.benchmarks.engine import state_of
from tests.benchmarks.figures import report, timed
from tests.end_to_end.deploy.dashboards import OVERVIEW, PROBE, fill, first_screen, selections
from tests.support.prometheus import Prometheus

_INTERVAL = 15
_RANGE, _STEP = 6 * 3600, 30  # the dashboards' default range, on half of a wide screen


@contextmanager
def served(service: Service):
    """Serves the results as they stand, so that evaluating them takes no CPU from Prometheus."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            service.store.beat()
            service.store.stats.last_cycle = time.time()
            self.send_response(200)
            self.send_header("Content-Type", CONTENT_TYPE)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.writelines(service.store.scrape(gzip=True))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def load(prometheus: Prometheus, dashboard, **given: str) -> None:
    """Its variables, and then the queries of its first screen, one after another."""
    (choices,), now = selections(prometheus, dashboard, **given), time.time()
    for target in (target for panel in first_screen(dashboard) for target in panel["targets"]):
        query = fill(target["expr"], choices)
        if target["instant"]:
            prometheus.get("query", query=query, time=str(now))
        else:
            prometheus.get("query_range", query=query, start=str(now - _RANGE), end=str(now), step=str(_STEP))


def _measure(title: str, service: Service, **targets: float) -> None:
    service.loop.cycle_soon()
    service.loop.settle()
    results = service.store.published.worst_first
    short = sum(not result.answer.is_sufficient for result in results if result.answer)
    namespace, name = next(
        result.probe.key for result in results if not result.probe.is_discovered and node_series(result)
    )
    with (
        served(service) as address,
        Prometheus([address], [DEPLOY / "alerts.yaml"], interval=f"{_INTERVAL}s") as server,
    ):
        server.wait_for("count(capacity_probe_rank)", len(results))
        time.sleep(2 * _INTERVAL)
        rules = []
        for _ in range(3):
            time.sleep(_INTERVAL)
            (group,) = server.get("rules", exclude_alerts="true")["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}
            rules.append(group["evaluationTime"])
        print(f"{title}: {len(results):,} probes, {short:,} of them short")
        report("  one evaluation of the rules", statistics.median(rules), "s", at_most=targets.get("rules"))
        for what, dashboard, given in (
            ("the overview", OVERVIEW, {}),
            ("a probe's dashboard", PROBE, {"probe_namespace": namespace, "probe": name}),
        ):
            seconds = statistics.median(timed(lambda d=dashboard, g=given: load(server, d, **g)) for _ in range(5))
            report(f"  what {what} loads at first", seconds, "s", at_most=targets.get("dashboard"))


def run(nodes: int) -> None:
    state = state_of(nodes)
    service = Service(FixedSource(state), Settings(3600, max_staleness=3600, discover=DiscoveryScope()))
    written = (cluster.probe(number, nodes, minHeadroom=10, perNodeMetrics=number < 5) for number in range(200))
    service.use_probes(list(map(read_probe, written)))
    _measure("As generated", service, rules=1.5, dashboard=2)
    for node in state.snapshot().nodes.objects:
        state.put(NODES, replace(node, spec=replace(node.spec, unschedulable=True)))
    state_of.cache_clear()
    _measure("With every node cordoned", service)
