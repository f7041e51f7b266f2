"""The body of a scrape. The probes' part is rendered and compressed once per result, the exporter's own each time."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from exporter.outputs.metrics import EXPORTER_METRICS, PROBE_LABELS, PROBE_METRICS, Row, Sample, Vitals
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_PROCESS = ProcessCollector(registry=None)
_GZIP = 31  # zlib's window setting for the gzip format
_WORTH_KEEPING = 16  # samples


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _render(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


class Exposition:
    def __init__(self, probes_part: bytes) -> None:
        self._plain = probes_part
        self._compressor = zlib.compressobj(1, wbits=_GZIP)
        self._compressed = self._compressor.compress(probes_part)

    def body(self, vitals: Vitals, *, gzip: bool) -> bytes:
        own = _render([*(row.family(row.samples(vitals)) for row in EXPORTER_METRICS), *_PROCESS.collect()])
        if not gzip:
            return self._plain + own
        compressor = self._compressor.copy()
        return self._compressed + compressor.compress(own) + compressor.flush()


class Renderer:
    """Keeps the lines of large sets of series, such as a probe's nodes, until that probe's answer changes."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, ProbeKey], tuple[object, object, bytes]] = {}

    def render(self, results: Collection[Result]) -> Exposition:
        before, self._kept = self._kept, {}
        parts = []
        for row in PROBE_METRICS:
            small: list[Sample] = []
            large = []
            for result in results:
                key = result.probe.key
                kept = before.get((row.name, key))
                if not (kept and kept[0] is result.answer and kept[1] == result.left_out):
                    samples = [(key + labels, value) for labels, value in row.samples(result)]
                    if len(samples) < _WORTH_KEEPING or row.is_counter:
                        small += samples
                        continue
                    kept = result.answer, result.left_out, _lines(row, samples)
                self._kept[row.name, key] = kept
                large.append(kept[2])
            if small or large:
                parts += [_render([row.family(small, PROBE_LABELS)]), *large]
        return Exposition(b"".join(parts))


def _lines(row: Row[Result], samples: list[Sample]) -> bytes:
    """Without the HELP and TYPE lines."""
    return _render([row.family(samples, PROBE_LABELS)]).split(b"\n", 2)[2]
