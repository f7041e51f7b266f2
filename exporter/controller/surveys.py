"""Lets probes share the simulated losses of one snapshot, and bounds how many old snapshots that keeps alive."""

from __future__ import annotations

import time
from weakref import WeakSet

from exporter.controller.results import Taken
from exporter.pools.pools import pools_of
from exporter.probes.spec import ProbeKey
from exporter.trials.losses import DomainLosses

_JOINABLE_SECONDS = 5
_NODES_IN_ALL_SURVEYS = 10_000  # of one key; a survey takes about 20 MiB at 5,000 nodes


class Survey:
    """The losses of one key's domains on one snapshot."""

    def __init__(self, taken: Taken, key: str) -> None:
        self.taken = taken
        self.key = key
        self.joined: set[ProbeKey] = set()
        self._losses: dict[frozenset[str], DomainLosses] = {}

    def losses(self, count_on: tuple[str, ...]) -> DomainLosses:
        """Return the losses for the probes that count on this."""
        if (key := frozenset(count_on)) not in self._losses:
            self._losses[key] = DomainLosses(self.taken.snapshot, self.key, count_on, pools_of(self.taken.snapshot))
        return self._losses[key]


class Surveys:
    def __init__(self) -> None:
        self._newest: dict[str, Survey] = {}
        self._alive: WeakSet[Survey] = WeakSet()  # the newest, and those that a probe is still working on

    def join(self, probe: ProbeKey, key: str, latest: Taken) -> Survey | None:
        """Return the survey of losses that a probe is to use.

        None if the probe has had the newest survey already, and there is no room for another until one ends.
        """
        if not self._is_worth_joining(probe, key, latest):
            self._newest.pop(key, None)
            running = [survey for survey in self._alive if survey.key == key]
            if len(running) < max(2, _NODES_IN_ALL_SURVEYS // max(1, len(latest.snapshot.nodes))):
                running.append(Survey(latest, key))
                self._alive.add(running[-1])
            self._newest[key] = max(running, key=lambda survey: survey.taken.at)
            if probe in self._newest[key].joined:
                return None
        self._newest[key].joined.add(probe)
        return self._newest[key]

    def _is_worth_joining(self, probe: ProbeKey, key: str, latest: Taken) -> bool:
        if (newest := self._newest.get(key)) is None:
            return False
        is_recent = time.monotonic() - newest.taken.at < _JOINABLE_SECONDS
        return newest.taken is latest or (is_recent and probe not in newest.joined)

    def release(self) -> None:
        """Drop the surveys when no probe waits, so that an idle exporter holds on to no old snapshot."""
        self._newest.clear()
