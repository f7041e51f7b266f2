"""The status writer by itself against the API server, for what takes minutes or a second clock to see."""

import threading
import time
from dataclasses import replace

import pytest

from exporter.api.connection import Connection
from exporter.api.credentials import Login
from exporter.api.health import FixedSource
from exporter.api.probe_api import ProbeApi
from exporter.controller.registry import ProbeRegistry
from exporter.controller.status_writer import StatusWriter
from exporter.files.loading import load_files
from exporter.model.conditions import STALE, timestamp
from exporter.outputs.metrics import ExporterStats
from exporter.probes.result import Result
from tests.end_to_end.live.objects import CASES, probe
from tests.support.waiting import wait_until


class Replica:
    def __init__(self, cluster, refresh_seconds: float) -> None:
        self._cluster = cluster
        self._probes = ProbeRegistry()
        self._state = load_files((str(CASES / "seed-okd-88" / "cluster.yaml"),)).state
        api = ProbeApi(Connection(Login(str(cluster.kubeconfig))))
        self._writer = StatusWriter(
            api, self._probes, self._state, ExporterStats(FixedSource(self._state)), refresh_seconds
        )
        threading.Thread(target=self._writer.run, daemon=True).start()

    def result(self, at: float, name: str = "web") -> Result:
        self._probes.observe(self._cluster.api.get("CapacityProbe", name))
        unanswered = Result(self._probes.probes()["default", name])
        return unanswered.evaluated(self._state.snapshot(at))

    def offer(self, *results: Result) -> None:
        self._writer.offer_probes({each.probe.key: each for each in results})


def test_an_unchanged_status_is_refreshed(cluster):
    replica, times = Replica(cluster, refresh_seconds=1), set()

    def refreshed_twice() -> bool:
        replica.offer(replica.result(time.time()))
        times.add(cluster.status().get("lastEvaluationTime"))
        return len(times - {None}) >= 3

    wait_until(refreshed_twice)
    status = cluster.status()
    assert all(each["lastTransitionTime"] < status["lastEvaluationTime"] for each in status["conditions"])


@pytest.mark.parametrize("is_stale", [False, True])
def test_an_older_result_does_not_replace_another_replica_s(cluster, is_stale):
    cluster.api.create(probe("marker"))
    theirs = {"observedGeneration": 1, "schedulableInstances": 5, "lastEvaluationTime": timestamp(time.time() - 10)}
    cluster.api.patch_status("CapacityProbe", "web", theirs)
    replica = Replica(cluster, refresh_seconds=300)
    older = replica.result(time.time() - 100)

    replica.offer(older.withheld(STALE, "out of touch") if is_stale else older, replica.result(time.time(), "marker"))
    cluster.wait_for_status("marker")  # writes go in order
    assert cluster.status() == theirs

    replica.offer(replace(older, as_of=time.time()))
    cluster.wait_for_status(schedulableInstances=88)


def test_a_time_far_in_the_future_blocks_no_write(cluster):
    cluster.api.patch_status("CapacityProbe", "web", {"lastEvaluationTime": "2999-01-01T00:00:00Z"})
    replica = Replica(cluster, refresh_seconds=300)
    replica.offer(replica.result(time.time()))
    assert cluster.wait_for_status(schedulableInstances=88)["lastEvaluationTime"] <= timestamp(time.time())
