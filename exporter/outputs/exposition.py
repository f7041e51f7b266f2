"""The body of a scrape. The probes' part is rendered and compressed once per result, the exporter's own each time."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable, Iterator

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from exporter.outputs.metrics import EXPORTER_METRICS, PROBE_LABELS, PROBE_METRICS, Row, Vitals
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_PROCESS = ProcessCollector(registry=None)
_GZIP = 31  # zlib's window setting for the gzip format


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _render(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


class Exposition:
    """Held compressed only: that is what Prometheus asks for, and far smaller."""

    def __init__(self, probes_part: Iterable[bytes]) -> None:
        self._compressor = zlib.compressobj(1, wbits=_GZIP)
        self._size = 0
        compressed = []
        for lines in probes_part:
            self._size += len(lines)
            compressed.append(self._compressor.compress(lines))
        self._compressed = b"".join(compressed)

    def body(self, vitals: Vitals, *, gzip: bool) -> bytes:
        own = _render([*(row.family(row.samples(vitals)) for row in EXPORTER_METRICS), *_PROCESS.collect()])
        compressor = self._compressor.copy()
        whole = self._compressed + compressor.compress(own) + compressor.flush()
        return whole if gzip else zlib.decompress(whole, _GZIP, self._size + len(own))


class Renderer:
    """Values change with each cycle and labels seldom do, while nearly all the cost of rendering is in the labels.

    So prometheus-client renders a probe's series of one metric once, and later only their values are filled in.
    """

    def __init__(self) -> None:
        self._blanks: dict[tuple[str, ProbeKey], tuple[int, bytes]] = {}

    def render(self, results: Collection[Result]) -> Exposition:
        return Exposition(self._lines(results))

    def _lines(self, results: Collection[Result]) -> Iterator[bytes]:
        before, self._blanks = self._blanks, {}
        for row in PROBE_METRICS:
            header = _render([row.family(())])
            for result in results:
                if samples := list(row.samples(result)):
                    labels, values = zip(*samples, strict=True)
                    key, fingerprint = (row.name, result.probe.key), hash(labels)
                    blank = before.get(key)
                    if blank is None or blank[0] != fingerprint:
                        blank = fingerprint, _blank_lines(row, result.probe.key, labels)
                    self._blanks[key] = blank
                    yield header + blank[1] % tuple(map(float, values))
                    header = b""


def _blank_lines(row: Row[Result], probe: ProbeKey, labels: Iterable[tuple[str, ...]]) -> bytes:
    """The series, without HELP and TYPE, as a format with a place for each value."""
    lines = _render([row.family(((probe + each, 0) for each in labels), PROBE_LABELS)]).split(b"\n", 2)[2]
    return lines.replace(b"%", b"%%").replace(b" 0.0\n", b" %r\n")
