"""Reserves rows for the pods of the jobs that a queue admits, with their flavors and the nodes that Kueue chooses."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice, repeat

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NO_ROWS, Ints
from exporter.model.meta import Labels
from exporter.model.pod import TemplateSpec
from exporter.queues.admission import Batch
from exporter.queues.jobs import Job, with_flavors
from exporter.queues.kueue import kueue_of
from exporter.trials.demands import Refused
from exporter.trials.pod_maker import NewObjects, PodMaker
from exporter.trials.wholes import Part, Whole
from exporter.workloads.adapter import Adapter
from exporter.workloads.admitted import AdmittedPod
from exporter.workloads.naming import WorkloadKey


@dataclass
class Grant:
    """What a queue does with the jobs that one workload submits."""

    key: WorkloadKey
    job: Job
    batches: Sequence[Batch]
    waiting: int = 0  # the further jobs, which wait their turn
    refusal: Refused | None = None  # why the further jobs would never run
    made: dict[int, Ints] = field(default_factory=dict)  # the rows so far, by pod set

    def index_of(self, pod_set: Adapter) -> int:
        return next((index for index, one in enumerate(self.job.pod_sets) if one.name == pod_set.pod_set), 0)

    def pods(self, new: NewObjects, index: int, pods: Sequence[AdmittedPod], owner: str = "") -> JobPodMaker:
        return JobPodMaker(new, self, index, pods, owner)

    def wholes(self, *, are_gangs: bool) -> Iterator[Whole]:
        """Yield a whole for each job whose rows are made."""
        done, job = [0] * len(self.job.pod_sets), self.job
        batches = self.batches or [Batch(1, job.counts)]
        each_job = ((batch.counts, batch.pins) for batch in batches for _ in range(batch.jobs))
        for counts, pins in islice(each_job, sum(map(len, self.made.values())) if job.pods > 1 else 0):
            parts = []
            for index, (pod_set, count) in enumerate(zip(job.pod_sets, counts, strict=True)):
                level = pod_set.pod.template.metadata.annotations.required_topology if pins else ""
                parts.append(Part(self.made.get(index, NO_ROWS)[done[index] : done[index] + count], level))
                done[index] += count
            if (pods := sum(len(part.rows) for part in parts)) > 1:
                yield Whole(self.key, parts, pods, is_gang=are_gangs, is_pinned=bool(pins))


class JobPodMaker:
    """The PodFactory for one pod set. Its pods go to the admitted jobs in turn, and any further ones are refused."""

    def __init__(self, new: NewObjects, grant: Grant, index: int, pods: Sequence[AdmittedPod], owner: str) -> None:
        self._new, self._grant, self._index, self._pods, self._owner = new, grant, index, pods, owner
        self._job, self._makers = self._without_flavors(grant.job), dict[tuple[object, ...], PodMaker]()
        self._slots, plain = self._each_pod(), self._maker((), {})
        self.spec, self.refusal = plain.spec, plain.refusal or (grant.refusal and grant.refusal[1])

    def _without_flavors(self, job: Job) -> Job:
        """Admission learns from the running pods, in which Kueue's node selectors look like a webhook's."""
        if not job.local_queue:
            return job
        kueue = kueue_of(self._new.demands.snapshot)
        keys = set[str]().union(*kueue.levels.values(), *(flavor.node_labels for flavor in kueue.flavors.values()))
        written = job.pod_sets[self._index].pod.template.spec.node_selector
        added = (keys & self._pods[0].candidate("").spec.node_selector.keys()).difference(written)
        has_siblings = bool(job.pod_sets[self._index].pod.siblings)
        return dataclasses.replace(job, added_by_kueue=frozenset(added)) if has_siblings else job

    def _maker(self, flavors: Sequence[str], pin: Labels) -> PodMaker:
        def as_admitted(spec: TemplateSpec) -> TemplateSpec:
            spec = with_flavors(spec, self._job, flavors, self._new.demands.snapshot)
            return replace(spec, node_selector=spec.node_selector | pin)

        if (key := (*flavors, *pin.items())) not in self._makers:
            group = self._job.pod_sets[self._index].pod.template.metadata.annotations.volcano_group
            self._makers[key] = PodMaker(
                self._new, self._grant.key, self._pods, self._owner, changed=as_admitted, volcano_group=group
            )
        return self._makers[key]

    def _each_pod(self) -> Iterator[tuple[PodMaker, PodMaker, bool]]:
        """Yield, for each pod, who makes it, who makes its replacement, and whether it is refused."""
        flavors: Sequence[str] = ()
        for batch in self._grant.batches:
            flavors = batch.flavors[self._index] if batch.flavors else ()
            unpinned = self._maker(flavors, {})
            if batch.pins and (pins := batch.pins[self._index]):
                for leaf, pods in pins.pods.items():
                    yield from repeat((self._maker(flavors, pins.leaves.selector(leaf)), unpinned, False), pods)
            else:
                yield from repeat((unpinned, unpinned, False), batch.jobs * batch.counts[self._index])
        yield from repeat((self._maker(flavors, {}), self._maker(flavors, {}), bool(self._grant.refusal)))

    def _made(self, count: int, make: Callable[[PodMaker, slice], Ints]) -> Ints:
        demands, made, done = self._new.demands, [NO_ROWS], 0
        for (maker, unpinned, is_refused), alike in groupby(islice(self._slots, count)):
            own = slice(done, done := done + len(list(alike)))
            made.append(rows := make(maker, own))
            if unpinned is not maker:
                demands.replacements.update(zip(rows.tolist(), make(unpinned, own).tolist(), strict=True))
            if is_refused and (refusal := self._grant.refusal):
                demands.refusals.update(dict.fromkeys(rows.tolist(), refusal[1]))
                demands.obstacles.update(dict.fromkeys(rows.tolist(), refusal[0]))
        self._grant.made[self._index] = np.concatenate([self._grant.made.get(self._index, NO_ROWS), *made])
        return np.concatenate(made)

    def rows(self, count: int) -> Ints:
        return self._made(count, lambda maker, own: maker.rows(own.stop - own.start))

    def with_ordinals(self, ordinals: Sequence[int]) -> Ints:
        return self._made(len(ordinals), lambda maker, own: maker.with_ordinals(ordinals[own]))

    def on_nodes(self, names: Sequence[str]) -> Ints:
        return self._made(len(names), lambda maker, own: maker.on_nodes(names[own]))

    def in_place_of(self, rows: Ints) -> Ints:
        return self._made(len(rows), lambda maker, own: maker.in_place_of(rows[own]))
