"""Everything that discovery says about one snapshot, worked out at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.discover.evaluator import Evaluator
from exporter.discover.finder import DiscoveryScope, Finder, gaps_in, with_discovered
from exporter.discover.peak import evaluate_peak, peak_replicas, with_peak
from exporter.model.errors import InputError
from exporter.probes.result import Result
from exporter.probes.spec import Probe
from exporter.probes.verdict import state_of
from exporter.whatif.steps import finish


class Survey(NamedTuple):
    results: list[Result]
    gaps: list[str]  # why some workloads may be missing from the results
    tight_pools: Mapping[str, int]  # the pods that each may lack at the peak, depending on the order of placement
    peak_problem: str = ""  # why the peak has no verdict


def lacks_room(result: Result) -> bool:
    """Say whether a probe is short, or would be without a pool that is unknown."""
    return state_of(result).is_short or bool(result.answer and not result.answer.is_sufficient)


class Surveyor:
    """Surveys snapshots. What they have in common is worked out once."""

    def __init__(self, scope: DiscoveryScope, written: Iterable[Probe] = ()) -> None:
        self._finder, self._evaluator = Finder(scope), Evaluator()
        self._written = {probe.key: probe for probe in written}

    def _result(self, probe: Probe, snapshot: Snapshot) -> Result:
        if probe.is_discovered:
            return Result(probe).evaluated(snapshot, self._evaluator.answer)
        return Result(probe).evaluated(snapshot).with_all_failovers(snapshot, every_domain=True)

    def survey(self, snapshot: Snapshot) -> Survey:
        probes, outcome, problem = with_discovered(self._written, self._finder.probes(snapshot)), None, ""
        results = {key: self._result(probe, snapshot) for key, probe in probes.items()}
        try:
            if replicas := peak_replicas(results.values()):
                outcome = finish(evaluate_peak(replicas, snapshot, self._evaluator.admissions))
        except InputError as error:
            problem = f"it is unknown whether all HPAs can reach their maximums at the same time: {error}"
        tight_pools = outcome.tight_pools if outcome else {}
        return Survey(list(with_peak(results, outcome).values()), gaps_in(snapshot), tight_pools, problem)
