"""The same question without the release, and what the release makes worse."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import NotFoundError
from exporter.model.missing import MissingData
from exporter.scenarios.evaluation import Plan, prepare
from exporter.scenarios.release import Manifest, Release
from exporter.scenarios.selection import scale_targets
from exporter.scenarios.spec import ScaleRule
from exporter.trials.outcome import Outcome
from exporter.trials.verdict import SHORT
from exporter.whatif.steps import finish


class Trouble(NamedTuple):
    """One way in which a question fails, with and without the release."""

    subject: str
    what: str  # that is counted, such as "pods without a node"
    before: int
    after: int


def _selects_something(rule: ScaleRule, cluster: Snapshot) -> bool:
    try:
        finish(scale_targets([rule], cluster, Diagnostics()))
    except NotFoundError:  # it is about a workload that the release brings
        return False
    return True


def without_release(plan: Plan, cluster: Snapshot) -> Plan:
    """Return the plan in which the release's workloads are applied as the cluster has them, which changes nothing."""
    spec, hooks = plan.question.spec, {each.key for each in plan.question.release.workloads if each.is_hook}
    keys = (key for key in plan.demands.released if key not in hooks)
    known = [Manifest(key, stored) for key in keys if (stored := key.known_in(cluster)) and not stored.spec.fault]
    spec = replace(spec, scale=tuple(rule for rule in spec.scale if _selects_something(rule, cluster)))
    question = dataclasses.replace(plan.question, spec=spec, release=Release(known))
    if plan.is_of_waiting_pods:
        question = dataclasses.replace(question, replicas={})
    return finish(prepare(question, cluster, plan.progress, of_waiting_pods=plan.is_of_waiting_pods))


def _counts(outcome: Outcome) -> Iterator[tuple[tuple[str, str], int]]:
    for shortfall in outcome.shortfalls:
        yield (f"{shortfall.namespace}/{shortfall.workload}", "pods that stay Pending"), shortfall.pods
    for domain, pods in outcome.short_domains:
        yield (f"the loss of {domain}", "pods that stay Pending"), pods
    for outage in outcome.outages:
        subject = f"{outage.namespace}/{outage.workload}"
        yield (subject, f"replicas down if {outage.domain} is lost"), outage.of - outage.left
    for budget in outcome.blocking_budgets:
        yield (f"{budget.namespace}/poddisruptionbudget/{budget.name}", "evictions refused"), budget.pods


def troubles(before: Outcome, after: Outcome) -> list[Trouble]:
    """Return what fails with the release or without it, with what the release makes worse first."""
    earlier, later = dict(_counts(before)), dict(_counts(after))
    found = (Trouble(*key, earlier.get(key, 0), later.get(key, 0)) for key in later | earlier)
    return sorted(found, key=lambda trouble: trouble.before - trouble.after)


def is_worse(before: Outcome, after: Outcome) -> bool:
    has_become_certain = after.verdict == SHORT and before.verdict != SHORT
    return has_become_certain or any(trouble.after > trouble.before for trouble in troubles(before, after))


def new_doubts(plan: Plan, before: Outcome, after: Outcome) -> list[str]:
    """Return the doubts that concern the release. Unreadable data always counts, since it may hide anything."""
    own = tuple(f"{key.namespace}/{key.label}: " for key in plan.demands.released)
    return [
        doubt
        for doubt in after.doubts
        if doubt not in before.doubts or isinstance(doubt, MissingData) or doubt.startswith(own)
    ]
