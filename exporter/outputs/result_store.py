"""Where the evaluation loop publishes its results, and HTTP reads them."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from exporter.api.health import ApiServer
from exporter.cluster.snapshot import Snapshot
from exporter.model.conditions import STALE
from exporter.outputs.exposition import Exposition, ProcessFigures, Renderer
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.published_usage import usage_by_zone, with_series
from exporter.outputs.summaries import worst_first
from exporter.outputs.urgency import probe_order
from exporter.pending.audit import Census
from exporter.pools.pool import PoolSummary
from exporter.pools.pools import pools_of
from exporter.pools.usage import ClusterUsage
from exporter.probes.result import Result
from exporter.probes.series_budget import node_series
from exporter.probes.spec import ProbeKey
from exporter.queues.census import QueueCensus
from exporter.scenarios.result import ScenarioResult

WEDGED_AFTER_SECONDS = 60.0


@dataclass(frozen=True)
class Published:
    results: Mapping[ProbeKey, Result]
    snapshot: Snapshot | None
    exposition: Exposition
    census: Census | None = None
    scenarios: Mapping[str, ScenarioResult] = field(default_factory=dict)
    pools: tuple[PoolSummary, ...] = ()
    usage: ClusterUsage | None = None
    queues: QueueCensus | None = None

    @cached_property
    def worst_first(self) -> list[Result]:
        return worst_first(self.results.values())

    @cached_property
    def most_urgent_first(self) -> list[Result]:
        return sorted(self.worst_first, key=probe_order)

    @cached_property
    def withheld(self) -> Published:
        problem = "the exporter's evaluation loop is stuck, so the last answer is out of date"
        results = {key: result.withheld(STALE, problem) for key, result in self.results.items()}
        scenarios = {name: result.withheld(STALE, problem) for name, result in self.scenarios.items()}
        return Published(results, None, Renderer().render(results.values(), None, scenarios.values()), None, scenarios)


class ResultStore:
    def __init__(self, stats: ExporterStats, wedged_after: float = WEDGED_AFTER_SECONDS) -> None:
        self.stats = stats
        self.process = ProcessFigures()
        self.api_server: ApiServer | None = None  # None for files
        self.is_ready = False  # from the first complete set of answers on
        self._wedged_after = wedged_after
        self._renderer = Renderer()
        self._published = Published({}, None, self._renderer.render(()))
        self._last_beat = time.monotonic()

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    @property
    def is_wedged(self) -> bool:
        return time.monotonic() - self._last_beat > self._wedged_after

    def publish(
        self,
        results: Mapping[ProbeKey, Result],
        snapshot: Snapshot | None,
        census: Census | None = None,
        scenarios: Mapping[str, ScenarioResult] | None = None,
        queues: QueueCensus | None = None,
    ) -> None:
        scenarios, pools = scenarios or {}, pools_of(snapshot).published if snapshot else ()
        usage = usage_by_zone(snapshot) if snapshot else None
        exported = with_series(usage) if usage else None
        exposition = self._renderer.render(results.values(), census, scenarios.values(), pools, exported, queues)
        self._published = Published(results, snapshot, exposition, census, scenarios, pools, usage, queues)
        self.stats.omitted_pools = len(usage.pools) - len(exported.pools) if usage and exported else 0
        self.stats.omitted_node_series = sum(
            node_series(result).get(kind, 0) for result in results.values() for kind in result.left_out
        )

    @property
    def published(self) -> Published:
        """A loop that is stuck cannot take its own counts down, so the reader does."""
        return self._published.withheld if self.is_wedged else self._published

    def scrape(self, *, gzip: bool) -> tuple[bytes, bytes]:
        return self.published.exposition.body(self.stats, self.process, gzip=gzip)
