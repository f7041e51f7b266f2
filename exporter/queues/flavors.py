"""Kueue's choice of a flavor for each pod set and resource group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.kueue import NEVER, ResourceGroup
from exporter.model.pod import PodSpec
from exporter.model.quantity import format_units
from exporter.queues.charge import PodSetCharge
from exporter.queues.kueue import ClusterQueue, Kueue
from exporter.queues.quota_tree import UNUSED, FlavorResource, Ledger
from exporter.queues.stops import Stop, StopReason

_TRY_NEXT = "TryNextFlavor"


class Mode(IntEnum):
    """How well a flavor's quota suits a pod set, from worst to best."""

    NO_FIT = 0
    NO_VICTIMS = 1  # the quota is the queue's to claim, but no job may be preempted for it
    PREEMPT = 2
    RECLAIM = 3  # by preempting only other queues' jobs
    FIT = 4


class Suitability(NamedTuple):
    mode: Mode = Mode.FIT
    borrowing: int = 0  # the height of the cohort that it borrows from


# Says what preemption would achieve for so much of one flavor's resource.
Preempting = Callable[[FlavorResource, int], Suitability]


@dataclass
class Assignment:
    counts: Sequence[int]
    flavors: list[dict[str, str]] = field(default_factory=list)  # for each pod set, by resource
    usage: Counter[FlavorResource] = field(default_factory=Counter)
    mode: Mode = Mode.FIT
    borrowing: int = 0
    stop: Stop | None = None  # unless the mode is FIT


def agrees_with(placement: PodSpec, labels: Mapping[str, str]) -> bool:
    """Say whether a pod's selector and affinity allow a flavor's labels. Keys that the flavor lacks are ignored."""
    if any(labels.get(key, value) != value for key, value in placement.node_selector.items()):
        return False
    required = placement.affinity.node_affinity.required
    return not (required and required.node_selector_terms) or any(
        all(found.accepts(labels[found.key]) for found in term.match_expressions if found.key in labels)
        for term in required.node_selector_terms
    )


def _one_stop(pod_set: PodSetCharge, stops: list[Stop]) -> Stop:
    """Join the flavors' refusals. The job can never start only if every flavor has a lasting one."""
    by_flavor = {stop.flavor: stop for stop in sorted(stops, key=lambda stop: stop.is_never)}
    nearest = min(by_flavor.values(), key=lambda stop: (stop.is_never, stop.reason is not StopReason.QUOTA))
    reasons = ", ".join(sorted(stop.message for stop in stops))
    return nearest._replace(message=f"couldn't assign flavors to pod set {pod_set.name}: {reasons}")


@dataclass
class FlavorAssigner:
    kueue: Kueue
    queue: ClusterQueue
    ledger: Ledger
    is_exempt: Callable[[str], bool]  # says whether Kueue's configuration leaves a resource out of the charge
    preempting: Preempting = lambda _key, _amount: Suitability(Mode.NO_VICTIMS)

    def assign(
        self, pod_sets: Sequence[PodSetCharge], counts: Sequence[int], ruled_out: Mapping[tuple[str, str], Stop]
    ) -> Assignment:
        """`ruled_out` has, by pod set and flavor, those whose topology has no room."""
        assignment = Assignment(counts)
        for pod_set, count in zip(pod_sets, counts, strict=True):
            requests = {name: amount * count for name, amount in pod_set.requests.items() if count}
            requests |= {"pods": count} if "pods" in self.queue.group_of else {}
            assignment.flavors.append(flavors := dict[str, str]())
            for resource in sorted(requests):
                if (group := self.queue.group_of.get(resource)) is None:
                    if self.is_exempt(resource):
                        continue
                    uncovered = f"resource {resource} unavailable in ClusterQueue"
                    flavor, found, stops = (
                        "",
                        Suitability(Mode.NO_FIT),
                        [Stop(StopReason.NO_FLAVOR, uncovered, True, "", resource)],
                    )
                elif resource in flavors:
                    continue
                else:
                    covered = {name: amount for name, amount in requests.items() if name in group.covered_resources}
                    flavor, found, stops = self._best_flavor(pod_set, group, covered, assignment.usage, ruled_out)
                    flavors |= dict.fromkeys(covered, flavor)
                    assignment.usage.update({(flavor, name): amount for name, amount in covered.items()})
                if found.mode < assignment.mode:
                    assignment.mode, assignment.stop = found.mode, _one_stop(pod_set, stops)
                assignment.borrowing = max(assignment.borrowing, found.borrowing)
                if found.mode is Mode.NO_FIT:
                    return assignment
        return assignment

    def _rank(self, found: Suitability) -> tuple[int, ...]:
        mode, borrowing = found
        avoids_borrowing = self.queue.spec.flavor_fungibility.preference == "PreemptionOverBorrowing"
        return min(mode, Mode.PREEMPT), *((-borrowing, mode) if avoids_borrowing else (mode, -borrowing))

    def _is_good_enough(self, found: Suitability) -> bool:
        policy = self.queue.spec.flavor_fungibility
        if found.mode < Mode.PREEMPT or (found.mode < Mode.FIT and policy.when_can_preempt == _TRY_NEXT):
            return False
        return not (found.borrowing and policy.when_can_borrow == _TRY_NEXT)

    def _best_flavor(
        self,
        pod_set: PodSetCharge,
        group: ResourceGroup,
        requests: Mapping[str, int],
        taken: Counter[FlavorResource],
        ruled_out: Mapping[tuple[str, str], Stop],
    ) -> tuple[str, Suitability, list[Stop]]:
        best, stops = ("", Suitability(Mode.NO_FIT)), list[Stop]()
        for flavor in (quotas.name for quotas in group.flavors):
            if mismatch := self._mismatch(pod_set, flavor, group.covered_resources):
                stops.append(Stop(StopReason.NO_FLAVOR, mismatch, is_never=True, flavor=flavor))
                continue
            if no_room := ruled_out.get((pod_set.name, flavor)):
                stops.append(no_room)
                continue
            keys = {(flavor, name): amount for name, amount in requests.items()}
            found = min((self._fits(key, taken[key], amount, stops) for key, amount in keys.items()), key=self._rank)
            if self._is_good_enough(found):
                return flavor, found, stops
            if self._rank(found) > self._rank(best[1]):
                best = flavor, found
        return *best, stops or [Stop(StopReason.NO_FLAVOR, "the resource group has no flavor", is_never=True)]

    def _topology_mismatch(self, pod_set: PodSetCharge, flavor: str, covered: Container[str]) -> str:
        request, topology = pod_set.topology, self.kueue.flavors[flavor].topology_name
        if not request.is_explicit:
            is_refused = topology and not self.queue.has_only_topologies
            return f'Flavor "{flavor}" supports only TopologyAwareScheduling' if is_refused else ""
        if not topology:
            is_used = any(name in covered for name in pod_set.requests)
            return f'Flavor "{flavor}" does not support TopologyAwareScheduling' if is_used else ""
        level = request.required or request.preferred
        is_missing = level and level not in self.kueue.levels[topology]
        return f'Flavor "{flavor}" does not contain the requested level' if is_missing else ""

    def _mismatch(self, pod_set: PodSetCharge, flavor: str, covered: Container[str]) -> str:
        spec = self.kueue.flavors[flavor]
        if of_topology := self._topology_mismatch(pod_set, flavor, covered):
            return of_topology
        for taint in untolerated(spec.node_taints, pod_set.placement.tolerations + spec.tolerations):
            return f"untolerated taint {taint} in flavor {flavor}"
        return (
            "" if agrees_with(pod_set.placement, spec.node_labels) else f"flavor {flavor} doesn't match node affinity"
        )

    def _fits(self, key: FlavorResource, taken: int, amount: int, stops: list[Stop]) -> Suitability:
        """`taken` is what the job's earlier pod sets have of this quota."""
        (flavor, resource), queue, needed = key, self.queue, taken + amount
        if needed > (most := UNUSED.available(queue, key)):
            earlier, own, limit = (format_units(resource, figure) for figure in (taken, amount, most))
            message = (
                f"insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
                f"({earlier}) + current podset request ({own}) > maximum capacity ({limit})"
            )
            stops.append(Stop(StopReason.QUOTA, message, True, flavor, resource))
            return Suitability(Mode.NO_FIT)
        lender = self.ledger.lender_of(queue, key, needed)
        if (lacking := needed - self.ledger.available(queue, key)) <= 0:
            return Suitability(Mode.FIT, lender.height)
        more = format_units(resource, lacking)
        message = f"insufficient unused quota for {resource} in flavor {flavor}, {more} more needed"
        stops.append(Stop(StopReason.QUOTA, message, False, flavor, resource))
        may_borrow = queue.spec.preemption.borrow_within_cohort.policy != NEVER
        if not (needed <= queue.quota(key).nominal or lender.parent or may_borrow):
            return Suitability(Mode.NO_FIT)
        found = self.preempting(key, needed)
        return found if found.mode > Mode.NO_VICTIMS else Suitability(Mode.NO_VICTIMS, lender.height)
