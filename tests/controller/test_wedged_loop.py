"""An evaluation loop that is stuck. No input is known to do that, so the test stops turning the loop."""

from exporter.api.health import FixedSource
from exporter.controller.loop import EvaluationLoop, Settings
from exporter.controller.registry import ProbeRegistry, Stored
from exporter.files.loading import load_files
from exporter.outputs.http import HttpServer, listen
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.result_store import ResultStore
from exporter.probes.spec import read_probe
from tests.end_to_end.live.cluster import COUNT, READY
from tests.end_to_end.live.objects import CASES, probe
from tests.support.exporter import Metrics
from tests.support.waiting import wait_until
from tests.support.web import fetch


def test_a_wedged_loop_fails_healthz_and_its_counts_are_withheld():
    source = FixedSource(load_files((str(CASES / "seed-okd-88" / "cluster.yaml"),)).state)
    probes, store = ProbeRegistry(), ResultStore(ExporterStats(source), wedged_after=1)
    probes.replace([Stored(read_probe(probe()))])
    probes.is_complete = True
    loop = EvaluationLoop(source, probes, store, Settings())
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    HttpServer(store).start(listener)

    def seen() -> tuple[float | None, ...]:
        metrics = Metrics(fetch(f"{url}/metrics").data.decode())
        return fetch(f"{url}/healthz").status, fetch(f"{url}/readyz").status, metrics.value(READY), metrics.value(COUNT)

    def is_served_after_a_turn() -> bool:
        loop.settle()
        return seen() == (200, 200, 1, 88)

    wait_until(is_served_after_a_turn)
    wait_until(lambda: fetch(f"{url}/healthz").status == 503)
    assert seen() == (503, 503, 0, None)
    wait_until(is_served_after_a_turn)
