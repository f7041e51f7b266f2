"""The body of a scrape. The probes' part is rendered and compressed once per result, the exporter's own each time."""

from __future__ import annotations

import time
import zlib
from collections.abc import Collection, Iterable, Iterator

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from exporter.outputs.metrics import EXPORTER_METRICS, PROBE_LABELS, PROBE_METRICS, Row, Vitals
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_GZIP = 31  # zlib's window setting for the gzip format
_Labels = tuple[str, ...]


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _render(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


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
    """Held compressed only: that is what Prometheus asks for, and far smaller."""

    def __init__(self, probes_part: Iterable[bytes]) -> None:
        self._compressor = zlib.compressobj(1, wbits=_GZIP)
        self._size = 0
        compressed = []
        for lines in probes_part:
            self._size += len(lines)
            compressed.append(self._compressor.compress(lines))
        self._compressed = b"".join(compressed)

    def body(self, vitals: Vitals, process: ProcessFigures, *, gzip: bool) -> bytes:
        own = _render([row.family(row.samples(vitals)) for row in EXPORTER_METRICS]) + process.lines
        compressor = self._compressor.copy()
        whole = self._compressed + compressor.compress(own) + compressor.flush()
        return whole if gzip else zlib.decompress(whole, _GZIP, self._size + len(own))


class Renderer:
    """Values change with each cycle and labels seldom do, while nearly all the cost of rendering is in the labels.

    So prometheus-client renders each set of labels once for all probes, and later only the probe and the value are
    filled in. A node that joins costs one line, not every probe's.
    """

    def __init__(self) -> None:
        self._blanks: dict[str, dict[_Labels, bytes]] = {}  # by metric; only those that the last rendering used
        self._probes: dict[ProbeKey, bytes] = {}

    def render(self, results: Collection[Result]) -> Exposition:
        keys = (each.probe.key for each in results)
        self._probes = {key: self._probes.get(key) or _probe_labels(key) for key in keys}
        return Exposition(lines for row in PROBE_METRICS for lines in self._lines(row, results))

    def _lines(self, row: Row[Result], results: Collection[Result]) -> Iterator[bytes]:
        blanks = self._blanks[row.name] = _Blanks(row, self._blanks.get(row.name, {}))
        header = _render([row.family(())])
        for result in results:
            if samples := list(row.samples(result)):
                labels, values = zip(*samples, strict=True)
                lines = b"".join(map(blanks.__getitem__, labels)) % tuple(map(float, values))
                yield header + lines.replace(_NO_PROBE, self._probes[result.probe.key])
                header = b""
        blanks.earlier = {}


class _Blanks(dict[_Labels, bytes]):
    """One metric's lines for no probe in particular, each a format with a place for its value."""

    def __init__(self, row: Row[Result], earlier: dict[_Labels, bytes]) -> None:
        self._row = row
        self.earlier = earlier

    def __missing__(self, labels: _Labels) -> bytes:
        line = self.earlier.get(labels)
        if line is None:
            series = _series(self._row, ("", "", *labels))
            line = series.replace(b"%", b"%%") + b" %r\n"
        self[labels] = line
        return line


def _series(row: Row[Result], labels: _Labels) -> bytes:
    """The name and labels, as they start a line."""
    return _render([row.family([(labels, 0)], PROBE_LABELS)]).split(b"\n")[2].removesuffix(b" 0.0")


def _probe_labels(probe: ProbeKey) -> bytes:
    return _series(Row("any", (), "", lambda _: ()), probe).partition(b"{")[2].removesuffix(b"}")


# Quotes within a label's value are escaped, so no value can contain this.
_NO_PROBE = _probe_labels(("", ""))
