"""The set of probes, merged from kopf's events, our own lists and the answers to our writes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog

from exporter.model.conditions import Status
from exporter.probes.spec import Probe, ProbeKey, read_probe

log = structlog.get_logger()


@dataclass(frozen=True)
class Stored:
    probe: Probe
    resource_version: str = ""
    status: Status = field(default_factory=dict)
    spec_digest: int = 0

    @property
    def order(self) -> int:
        return order_of(self.resource_version)


def order_of(resource_version: str) -> int:
    """Return a resourceVersion as a number. They increase, which settles races between the three sources."""
    return int(resource_version) if resource_version.isdecimal() else 0


def _read_safely(body: dict[str, Any]) -> Probe:
    """Read a probe. A fault of ours with one must not fail the list that all the others are in."""
    try:
        return read_probe(body)
    except Exception as error:
        meta = body["metadata"]
        log.exception("reading a probe failed", probe_namespace=meta["namespace"], probe=meta["name"])
        problem = f"reading the spec failed with {type(error).__name__}; see the log"
        return Probe(meta["namespace"], meta["name"], problem=problem, uid=meta["uid"], generation=meta["generation"])


class ProbeRegistry:
    def __init__(self) -> None:
        self.is_complete = False
        self.on_change: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._stored: dict[ProbeKey, Stored] = {}
        self._deleted: dict[ProbeKey, int] = {}  # since the last list
        self._listed_at = 0

    def probes(self) -> dict[ProbeKey, Probe]:
        """Return all probes. A probe is the same object until its spec changes."""
        with self._lock:
            return {key: stored.probe for key, stored in sorted(self._stored.items())}

    def get(self, key: ProbeKey) -> Stored | None:
        return self._stored.get(key)

    def read(self, body: dict[str, Any], *, is_from_watch: bool = False) -> Stored:
        """A watch that was opened before the CRD gained a field drops that field. So of two different specs with one
        generation, the one from a list or a write is the whole one.
        """
        meta, digest = body["metadata"], hash(msgspec.json.encode(body.get("spec")))
        known = self.get((meta["namespace"], meta["name"]))
        is_same = known and (known.probe.uid, known.probe.generation) == (meta["uid"], meta["generation"])
        if known and is_same and (is_from_watch or digest == known.spec_digest):
            probe, digest = known.probe, known.spec_digest
        else:
            probe = _read_safely(body)
        return Stored(probe, meta["resourceVersion"], body.get("status") or {}, digest)

    def observe(self, body: dict[str, Any], *, deleted: bool = False, is_from_watch: bool = False) -> None:
        seen = self.read(body, is_from_watch=is_from_watch)
        key = seen.probe.key
        with self._lock:
            known = self._stored.get(key)
            if seen.order < (known.order if known else max(self._listed_at, self._deleted.get(key, 0)) + 1):
                return
            if deleted:
                self._deleted[key] = seen.order
                self._stored.pop(key, None)
            else:
                self._stored[key] = seen
        if deleted or not known or known.probe is not seen.probe:
            self.on_change()

    def replace(self, listed: Iterable[Stored], resource_version: str = "") -> bool:
        """Take in a whole list, which has the last word up to its version. Returns whether it brought news."""
        listed_at = order_of(resource_version)
        with self._lock:
            before = self._stored
            if listed_at < self._listed_at or not listed_at:  # the history was rewound, or the CRD is gone
                newer, self._deleted = {}, {}
            else:
                newer = {key: stored for key, stored in before.items() if stored.order > listed_at}
                self._deleted = {key: order for key, order in self._deleted.items() if order > listed_at}
            self._stored = {
                stored.probe.key: stored for stored in listed if stored.probe.key not in self._deleted
            } | newer
            self._listed_at = listed_at
            changed = _versions(before) != _versions(self._stored)
        self.on_change()
        return changed


def _versions(stored: dict[ProbeKey, Stored]) -> set[tuple[ProbeKey, str, int]]:
    return {(key, known.probe.uid, known.probe.generation) for key, known in stored.items()}
