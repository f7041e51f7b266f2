"""The least that quotas must be raised by for all the workloads under them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.quota import charges, quotas_of
from exporter.advice.need import Need, Remedy
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.model.quantity import ZERO, Quantity
from exporter.model.requests import added
from exporter.model.words import counted
from exporter.pending.refusal import QUOTA
from exporter.pending.uncreated import Uncreated
from exporter.trials.demands import QuotaKey


class PodsToAdmit(NamedTuple):
    """The pods that one workload still has to get past its quotas."""

    pod: Candidate
    replicas: int  # that are missing now
    at_peak: int = 0  # that are missing at its autoscaler's maximum, those included
    spare: int = 0  # that it needs for a while, as for an update. Only one workload's are counted


class RaisedQuotas(NamedTuple):
    limits: dict[QuotaKey, Quantity]
    before: dict[QuotaKey, Quantity]

    def _by_quota(self) -> Iterator[tuple[str, str]]:
        for (namespace, name), keys in groupby(sorted(self.limits), lambda key: key[:2]):
            changes = (f"{key[2]} from {self.before[key]} to {self.limits[key]}" for key in keys)
            yield f"{namespace}/{name}".removeprefix("/"), " and ".join(changes)

    @property
    def action(self) -> str:
        return " ".join(f"In quota {name}, raise {changes}." for name, changes in self._by_quota())

    @property
    def condition(self) -> str:
        return ", and ".join(f"you raise {changes} in quota {name}" for name, changes in self._by_quota())

    @property
    def details(self) -> dict[str, Any]:
        return {
            "quotas": [
                {"namespace": key[0], "name": key[1], "resource": key[2], "hard": str(amount)}
                for key, amount in sorted(self.limits.items())
            ]
        }


def raised_quotas(wanted: Sequence[PodsToAdmit], snapshot: Snapshot) -> RaisedQuotas:
    """Return the new limits of the first workload's quotas. A pod that no larger quota would admit is left out."""
    used, hard, now, at_peak, spare = (dict[QuotaKey, Quantity]() for _ in range(5))
    for index, (pod, replicas, peak, extra) in enumerate(wanted):
        with suppress(RefusedError):
            for quota, costs in charges(
                quotas_of(pod.namespace, snapshot), pod.namespace, pod.spec, snapshot, Diagnostics()
            ):
                for resource, cost in added(*costs).items():
                    key = quota.metadata.namespace, quota.metadata.name, resource
                    if not index and resource in quota.status.hard:
                        used[key], hard[key] = quota.status.used.get(resource, ZERO), quota.status.hard[resource]
                    now[key], at_peak[key] = (
                        now.get(key, ZERO) + cost * replicas,
                        at_peak.get(key, ZERO) + cost * max(replicas, peak),
                    )
                    spare[key] = max(spare.get(key, ZERO), cost * extra)
    needed = {key: used[key] + max(at_peak[key], now[key] + spare[key]) for key in hard}
    return RaisedQuotas({key: amount for key, amount in needed.items() if amount > hard[key]}, hard)


def quota_remedy(uncreated: Uncreated, all_uncreated: Sequence[Uncreated], snapshot: Snapshot) -> Remedy | None:
    """Return the quota with which a workload's missing pods, and those of the others under it, would be created."""
    ordered = [uncreated, *(other for other in all_uncreated if other is not uncreated and other.reason == QUOTA)]
    raised = raised_quotas([PodsToAdmit(found.pod, found.missing) for found in ordered], snapshot)
    trial = (
        Need(snapshot, snapshot, uncreated.pod, copies=uncreated.missing, raised_quotas=raised.limits).trial()
        if raised.limits
        else None
    )
    if trial is None or len(trial.unadmitted):
        return None
    condition = raised.condition
    if unplaced := len(trial.unplaced):
        condition += f", although {counted(unplaced, 'pod')} would then stay Pending"
    return Remedy("Quota", condition, raised.action, uncreated.refused, raised.details)
