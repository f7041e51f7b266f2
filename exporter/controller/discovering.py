"""What `--discover` adds to the evaluation loop."""

from __future__ import annotations

from collections.abc import Iterator

import structlog

from exporter.api.health import Source
from exporter.cluster.snapshot import NOT_READ_YET, Snapshot
from exporter.discover.finder import DiscoveryScope, Finder, gaps_in
from exporter.model.errors import InputError
from exporter.probes.spec import Probe, ProbeKey
from exporter.workloads.adapters import kinds_behind
from exporter.workloads.lookup import why_unreadable

log = structlog.get_logger()


class Discovering:
    def __init__(self, source: Source, scope: DiscoveryScope) -> None:
        self.probes: dict[ProbeKey, Probe] = {}
        self.gaps: list[str] = []  # why some workloads cannot be discovered
        self._source, self._scope, self._finder = source, scope, Finder(scope)

    def _follow_further_kinds(self, snapshot: Snapshot) -> Iterator[str]:
        """Each cycle asks again, and so notices a kind that was installed or granted since. Yields what is amiss."""
        for resource in self._scope.further_kinds:
            try:
                kind = self._source.kind_of_resource(resource)
            except InputError as error:
                yield str(error)
                continue
            for needed in kinds_behind(kind) if kind else ():
                self._source.follow(needed)
            if kind and snapshot.unavailable.get(kind) != NOT_READ_YET and (problem := why_unreadable(kind, snapshot)):
                yield problem

    def is_watched(self, namespace: str, subject: str, snapshot: Snapshot) -> bool:
        """Say whether an object's problems are to be told. A workload that discovery passes over has no probe."""
        is_passed_over = subject.startswith(("deployment/", "statefulset/")) and (namespace, subject) not in self.probes
        return self._scope.has_namespace(namespace, snapshot) and not is_passed_over

    def look(self, snapshot: Snapshot) -> bool:
        """Returns whether the probes have changed."""
        gaps = [*gaps_in(snapshot), *self._follow_further_kinds(snapshot)]
        for text in set(gaps).difference(self.gaps):
            log.warning(f"some workloads cannot be discovered: {text}")
        before, self.probes, self.gaps = self.probes, self._finder.probes(snapshot), gaps
        return before != self.probes
