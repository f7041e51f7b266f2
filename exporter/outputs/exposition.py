"""The body of a scrape. The probes' part is rendered and compressed once per result, the exporter's own each time.

Values change often and labels seldom do, while nearly all the cost of rendering is in the labels. So prometheus-client
renders each set of labels once, as a blank line, and later only the value and the probe are filled in.
"""

from __future__ import annotations

import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from exporter.outputs.metrics import (
    CLUSTER_METRICS,
    EXPORTER_METRICS,
    POOL_LABELS,
    POOL_METRICS,
    PROBE_LABELS,
    PROBE_METRICS,
    QUEUE_METRICS,
    RANK,
    SCENARIO_METRICS,
    USAGE_METRICS,
    ExporterStats,
    MetricSpec,
    Sample,
)
from exporter.pending.audit import Census
from exporter.pools.pool import PoolSummary
from exporter.pools.usage import ClusterUsage
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.probes.verdict import Rank, rank
from exporter.queues.census import QueueCensus
from exporter.scenarios.result import ScenarioResult

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_RANKS_PER_STATE = 1_000_000
_GZIP = 31  # zlib's window setting for the gzip format
_Labels = tuple[str, ...]
_WITH_BLANKS = (*PROBE_METRICS, RANK)
_OF_WRITTEN = [(index, metric_spec.samples) for index, metric_spec in enumerate(PROBE_METRICS)]
_OF_DISCOVERED = [
    (index, metric_spec.if_discovered) for index, metric_spec in enumerate(PROBE_METRICS) if metric_spec.if_discovered
]


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _render(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


@cache
def _header(row: MetricSpec[Any]) -> bytes:
    return _render([row.family(())])


def _series(row: MetricSpec[Any], labels: _Labels, leading: _Labels = ()) -> bytes:
    """The name and labels, as they start a line."""
    return _render([row.family([(labels, 0)], leading)]).split(b"\n")[2].removesuffix(b" 0.0")


def _probe_labels(probe: ProbeKey) -> bytes:
    return _series(MetricSpec("any", PROBE_LABELS, "", lambda _: ()), probe).partition(b"{")[2].removesuffix(b"}")


_NO_PROBE = _probe_labels(("", ""))  # quotes within a label's value are escaped, so no value can contain this
_own_series = cache(_series)  # their labels are a fixed few


def _own_lines(stats: ExporterStats) -> Iterator[bytes]:
    for row in EXPORTER_METRICS:
        yield _header(row)
        for labels, value in row.samples(stats):
            yield b"%s %r\n" % (_own_series(row, labels), float(value))


class ProcessFigures:
    """The process_* series. Reading /proc takes dozens of system calls, and in a busy process each waits its turn."""

    def __init__(self) -> None:
        self._collector = ProcessCollector(registry=None)
        self.lines = _render(self._collector.collect())

    def run(self) -> None:
        while True:
            time.sleep(1)
            self.lines = _render(self._collector.collect())


class Exposition:
    def __init__(self, probes: list[_Rendered], others: list[bytes]) -> None:
        self._probes, self._others = probes, others
        self._compressor = zlib.compressobj(1, wbits=_GZIP)
        self._compressed = b"".join(map(self._compressor.compress, self._parts()))

    def _parts(self) -> Iterator[bytes]:
        """A metric at a time: with discovery, the whole is tens of megabytes."""
        labels = [rendered.probe_labels for rendered in self._probes]
        for metric, lines in zip(
            PROBE_METRICS, zip(*(rendered.lines for rendered in self._probes), strict=True), strict=False
        ):
            if any(lines):
                yield _header(metric)
                yield b"".join(
                    [blank.replace(_NO_PROBE, own) for blank, own in zip(lines, labels, strict=True) if blank]
                )
        if self._probes:
            yield _header(RANK)
            yield b"".join(_rank_lines(self._probes))
        yield from self._others

    @cached_property
    def _plain(self) -> bytes:
        """Prometheus asks for gzip, so these megabytes are seldom needed."""
        return b"".join(self._parts())

    def body(self, stats: ExporterStats, process: ProcessFigures, *, gzip: bool) -> tuple[bytes, bytes]:
        """Return a scrape's body in two parts, since joining them would copy megabytes."""
        own = b"".join(_own_lines(stats)) + process.lines
        if not gzip:
            return self._plain, own
        compressor = self._compressor.copy()
        return self._compressed, compressor.compress(own) + compressor.flush()


class _Blanks(dict[_Labels, bytes]):
    """One metric's lines for no probe in particular, each a format with a place for its value."""

    def __init__(self, row: MetricSpec[Result], earlier: dict[_Labels, bytes]) -> None:
        self._row = row
        self._earlier = earlier

    def __missing__(self, labels: _Labels) -> bytes:
        line = self._earlier.get(labels)
        if line is None:
            line = _series(self._row, ("", "", *labels), PROBE_LABELS).replace(b"%", b"%%") + b" %r\n"
        self[labels] = line
        return line

    def filled(self, samples: list[Sample]) -> bytes:
        if len(samples) == 1:
            return self[samples[0][0]] % float(samples[0][1])
        labels, values = zip(*samples, strict=True)
        return b"".join(map(self.__getitem__, labels)) % tuple(map(float, values))


@lru_cache(maxsize=1)
def _of_pools(pools: tuple[PoolSummary, ...]) -> bytes:
    families = (
        metric.family(((pool[:2], value) for pool in pools for _, value in metric.samples(pool)), POOL_LABELS)
        for metric in POOL_METRICS
    )
    return _render(family for family in families if family.samples)


@lru_cache(maxsize=1)
def _of_usage(usage: ClusterUsage) -> bytes:
    families = (metric.family(metric.samples(usage)) for metric in USAGE_METRICS)
    return _render(family for family in families if family.samples)


@lru_cache(maxsize=1)
def _of_queues(queues: QueueCensus, census: Census) -> bytes:
    families = (metric.family(metric.samples((queues, census))) for metric in QUEUE_METRICS)
    return _render(family for family in families if family.samples)


class _Rendered(NamedTuple):
    result: Result
    probe_labels: bytes
    lines: tuple[bytes, ...]  # per metric, and for no probe in particular, so that probes can share them
    rank: Rank
    rank_line: bytes  # blank


def _rank_lines(probes: list[_Rendered]) -> Iterator[bytes]:
    for place, probe in enumerate(sorted(probes, key=attrgetter("rank")), start=1):
        value = float(_RANKS_PER_STATE * probe.rank.urgency + place)  # so that those of several clusters compare
        yield (probe.rank_line % value).replace(_NO_PROBE, probe.probe_labels)


class Renderer:
    """Renders only the results that are new. All probes share the blank lines, so a node that joins costs one."""

    def __init__(self) -> None:
        self._blanks = [_Blanks(metric, {}) for metric in _WITH_BLANKS]
        self._rendered: dict[ProbeKey, _Rendered] = {}
        self._alike: dict[bytes, bytes] = {}
        self._renderings = 0  # since unused blanks were last dropped
        self._census: tuple[Census | None, bytes] = None, b""
        self._scenarios: tuple[list[ScenarioResult], bytes] = [], b""

    def render(
        self,
        results: Collection[Result],
        census: Census | None = None,
        scenarios: Collection[ScenarioResult] = (),
        pools: tuple[PoolSummary, ...] = (),
        usage: ClusterUsage | None = None,
        queues: QueueCensus | None = None,
    ) -> Exposition:
        if self._renderings >= len(results):  # about once a cycle
            self._blanks = [
                _Blanks(metric, dict(used)) for metric, used in zip(_WITH_BLANKS, self._blanks, strict=True)
            ]
            self._renderings, self._alike = 0, {}
        self._rendered = {result.probe.key: self._of(result) for result in results}
        if census is not self._census[0]:
            self._census = (
                census,
                _render(metric_spec.family(metric_spec.samples(census)) for metric_spec in CLUSTER_METRICS)
                if census
                else b"",
            )
        others = [
            self._census[1],
            _of_queues(queues, census) if queues and census else b"",
            self._of_scenarios(list(scenarios)),
            _of_pools(pools),
            _of_usage(usage) if usage else b"",
        ]
        return Exposition(list(self._rendered.values()), others)

    def _of_scenarios(self, results: list[ScenarioResult]) -> bytes:
        if list(map(id, results)) != list(map(id, self._scenarios[0])):
            families = (
                metric.family(
                    (
                        ((result.scenario.name, *labels), value)
                        for result in results
                        for labels, value in metric.samples(result)
                    ),
                    ("scenario",),
                )
                for metric in SCENARIO_METRICS
            )
            self._scenarios = results, _render(family for family in families if family.samples)
        return self._scenarios[1]

    def _of(self, result: Result) -> _Rendered:
        earlier = self._rendered.get(result.probe.key)
        if earlier and earlier.result is result:
            return earlier
        self._renderings += 1
        probe_labels = earlier.probe_labels if earlier else _probe_labels(result.probe.key)
        lines = [b""] * len(PROBE_METRICS)
        for index, samples_of in _OF_DISCOVERED if result.probe.is_discovered else _OF_WRITTEN:
            if samples := list(samples_of(result)):
                filled = self._blanks[index].filled(samples)
                lines[index] = self._alike.setdefault(filled, filled) if result.probe.is_discovered else filled
        ((labels, _),) = RANK.samples(result)
        return _Rendered(result, probe_labels, tuple(lines), rank(result), self._blanks[-1][labels])
