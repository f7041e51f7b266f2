"""Answers `survive` in a thread of its own, which stands aside while the plain counts are made."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.probes.failover import Failover, simulate_domain_loss
from exporter.probes.result import Result
from exporter.probes.spec import Probe, ProbeKey

log = structlog.get_logger()

_Found = dict[ProbeKey, tuple[Probe, Failover]]


class FailoverWorker:
    def __init__(self, on_done: Callable[[], None]) -> None:
        self.may_run = threading.Event()
        self._on_done = on_done
        self._changed = threading.Condition()
        self._jobs: dict[str, tuple[Snapshot, list[Result]]] = {}  # by key, in turn; only the latest of each
        self._found: dict[str, _Found] = {}
        self._epoch = 0
        self._busy = False

    @property
    def is_idle(self) -> bool:
        return not self._jobs and not self._busy

    def offer(self, snapshot: Snapshot, results: Mapping[ProbeKey, Result], changed: set[ProbeKey]) -> None:
        """Survey each key that a changed probe names, for all the probes that name it."""
        by_key: dict[str, list[Result]] = {}
        for result in results.values():
            for key in result.probe.spec.survive if result.answer else ():
                if snapshot.nodes.topology(key).names:
                    by_key.setdefault(key, []).append(result)
        with self._changed:
            self._found = {key: found for key, found in self._found.items() if key in by_key}
            for key, asking in by_key.items():
                if any(each.probe.key in changed for each in asking):
                    self._jobs[key] = snapshot, asking
            self._changed.notify()

    def forget(self) -> None:
        """Drop everything, the survey under way too: it is about a cluster that is out of date."""
        with self._changed:
            self._jobs, self._found = {}, {}
            self._epoch += 1

    def failovers_of(self, probe: Probe) -> dict[str, Failover]:
        found = ((key, self._found.get(key, {}).get(probe.key)) for key in probe.spec.survive)
        return {key: each[1] for key, each in found if each and each[0] is probe}

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs)
                self._busy, epoch, key = True, self._epoch, next(iter(self._jobs))
                job = self._jobs.pop(key)
            found = self._survey(key, *job)
            del job  # an idle worker must not keep an old snapshot alive
            with self._changed:
                if epoch == self._epoch:
                    self._found[key] = found
                self._on_done()
                self._busy = False

    def _survey(self, key: str, snapshot: Snapshot, asking: list[Result]) -> _Found:
        answers = {each.probe.key: each.answer for each in asking if each.answer}
        try:
            failovers = simulate_domain_loss(snapshot, key, answers, self.may_run.wait)
        except Exception:
            log.exception("the survive simulation failed", topology_key=key)
            return {}
        return {
            each.probe.key: (each.probe, failovers[each.probe.key]) for each in asking if each.probe.key in failovers
        }
