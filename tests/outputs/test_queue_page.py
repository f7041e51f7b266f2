"""What the page says of stuck jobs. The sample's queue is in test_page.py."""

import re

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.files.loading import load_files
from exporter.outputs.pages import Pages
from exporter.outputs.search import Filter
from tests.pools.test_usage import scraped
from tests.support import objects as o
from tests.support import queues as q
from tests.support.manifests import write_objects


def test_a_stuck_job_is_one_problem_and_waiting_jobs_are_none(tmp_path):
    def overview(*jobs):
        waiting = [q.workload(q.job(f"next-{number}", cpu="3")) for number in range(3)]
        path = write_objects(tmp_path / "cluster.json", [o.node("a", "4"), *q.queue(6), *waiting, *jobs])
        service = Service(FixedSource(load_files([str(path)]).state), Settings(discover=DiscoveryScope()))
        scraped(service)
        return " ".join(re.sub(r"<[^>]+>", " ", Pages(service.store).overview_html(Filter(), 1)).split())

    stuck = overview(*q.admitted(q.job(cpu="3"), ["a", None]))
    assert re.findall(r"(\w+) Happening now ([^.]+)", stuck) == [("Warning", "1 job in default is stuck")]
    assert "default/ job/train" in stuck  # its discovered probe is in the table
    assert "job/train, queue team" in stuck
    assert "team 3 0 1 Other jobs hold the quota." in stuck

    healthy = overview(*q.admitted(q.job(cpu="2"), ["a", "a"]))
    assert "team 3 0 0 Other jobs hold the quota." in healthy
    assert "Happening now" not in healthy
