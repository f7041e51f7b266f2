"""Turns a release and the scale rules into the scenario's demands, by asking each workload's adapter."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics, first_diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model.config import AUTOSCALER
from exporter.model.errors import InputError
from exporter.model.kinds import CLUSTER_QUOTAS, CRON_JOBS, DEPLOYMENTS, HPAS, QUOTAS
from exporter.model.words import first_few
from exporter.pending.diagnosis import unexplained_replicas
from exporter.queues.jobs import Job
from exporter.queues.running import gated_by_kueue
from exporter.scenarios.job_pods import Grant, JobPodMaker
from exporter.scenarios.oversized import GrowthLimits
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.queueing import Queueing, pod_of
from exporter.scenarios.release import Manifest, doubts_about_replicas, manifests_of, with_policies
from exporter.scenarios.rivals import controllers_under_quota
from exporter.scenarios.selection import ScaleTarget, scale_targets
from exporter.trials.demands import DELETED_NODES, Demands, HookPhase, check_size_of_scenario
from exporter.trials.pod_maker import NewObjects, PodMaker
from exporter.trials.replacements import are_never_ready, reserve_replacements, reserve_terminating_pods
from exporter.trials.start import TrialStart
from exporter.whatif.backlog import queued_rows
from exporter.whatif.steps import Progress, Steps
from exporter.whatif.taint_eviction import lost_pods
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import adapt, has_replicas
from exporter.workloads.adapters.daemon_set import DaemonSetAdapter, daemon_nodes
from exporter.workloads.admission_cache import AdmissionCache
from exporter.workloads.admitted import AdmittedPod, admit_next_pods, admit_pod
from exporter.workloads.controller import PodFactory, Update, through_deployer
from exporter.workloads.naming import WorkloadKey, key_of_pod

_Admit = Callable[[], tuple[AdmittedPod, ...]]
_Factory = PodMaker | JobPodMaker
_RESIZED_JOB = "Kueue has to admit the job again at its new size, which is not simulated"


def _runs_already(manifest: Manifest, cluster: Snapshot) -> bool:
    """Say whether the manifest is a Pod that exists, so that applying it creates none."""
    key = manifest.key
    return key.kind == "Pod" and not manifest.is_hook and f"{key.namespace}/{key.name}" in cluster.pods.table.keys


def _namespaces_of(question: ScenarioQuestion) -> set[str] | None:
    """Return the namespaces whose pods the scenario creates; None where it may be any."""
    spec = question.spec
    if spec.lose or spec.drain or not all(rule.namespaces for rule in spec.scale):
        return None
    keys = (*question.replicas, *(manifest.key for manifest in question.release.workloads))
    return {key.namespace for key in keys}.union(*(rule.namespaces for rule in spec.scale)) or None


class _Resolver:
    def __init__(
        self, new: NewObjects, limits: GrowthLimits, queueing: Queueing, admissions: AdmissionCache | None
    ) -> None:
        self.new, self._demands, self._limits, self._admissions = new, new.demands, limits, admissions
        self._snapshot, self._queueing = new.demands.snapshot, queueing
        self._grants: dict[WorkloadKey, Grant] = {}

    def _submit(self, key: WorkloadKey, job: Job | None, adapter: Adapter, replicas: int, *, is_manifest: bool) -> None:
        if job and adapter.IS_JOB and job.local_queue and replicas != adapter.workload.replicas:
            self._demands.diagnostics.mark_inexact(f"{key.namespace}/{key.label}: {_RESIZED_JOB}")
        elif job and adapter.HAS_REPLICAS and not adapter.IS_JOB:
            self._grants[key] = self._queueing.scale(key, job, adapter, replicas, is_manifest=is_manifest)

    def _not_waiting(self, key: WorkloadKey, adapter: Adapter, pods: int) -> int:
        """Return how many of a pod set's pods do not wait in a queue. Those that are gated now are submitted again."""
        if not (grant := self._grants.get(key)):
            return pods
        self._demands.deleted.append(gated := gated_by_kueue(self._snapshot, adapter.rows))
        adapter.rows = np.setdiff1d(adapter.rows, gated)
        return max(0, pods - grant.waiting * grant.job.pod_sets[grant.index_of(adapter)].pods)

    def _factory(self, key: WorkloadKey, adapter: Adapter, pods: Sequence[AdmittedPod], owner: str) -> _Factory:
        if grant := self._grants.get(key):
            return grant.pods(self.new, grant.index_of(adapter), pods, owner)
        return PodMaker(self.new, key, pods, owner)

    def add_stored(self, key: WorkloadKey, target: ScaleTarget) -> None:
        """Scale one of the cluster's workloads."""
        adapter, self.new.is_limited = key.find(self._snapshot), not target.is_from_cluster
        self._take_in(key, adapter, target.replicas)
        self._submit(
            key, self._queueing.job_of(adapter, is_manifest=False), adapter, target.replicas, is_manifest=False
        )
        for child, replicas in (revisions := adapter.revisions_to_scale(target.replicas)):
            assert adapter.CHILD_KIND
            revision = adapt(adapter.CHILD_KIND, child, self._snapshot)
            self._scale(key, revision, "", target._replace(replicas=replicas), partial(admit_next_pods, revision))
        for pod_set in () if revisions else adapter.pod_sets():
            admit = partial(self._admitted, key, adapter) if pod_set is adapter else partial(admit_next_pods, pod_set)
            own_target = target._replace(replicas=pod_set.pods_at(target.replicas))
            self._scale(key, pod_set, self._owner_of(key, pod_set), own_target, admit)

    def _admitted(self, key: WorkloadKey, adapter: Adapter) -> tuple[AdmittedPod, ...]:
        return self._admissions.of(key, self._snapshot)[0].pods if self._admissions else admit_next_pods(adapter)

    def _scale(self, key: WorkloadKey, adapter: Adapter, owner: str, target: ScaleTarget, admit: _Admit) -> None:
        new = cache(lambda: self._factory(key, adapter, admit(), owner))
        replicas = self._not_waiting(key, adapter, target.replicas)
        if target.is_from_cluster and (wanted := replicas - len(adapter.rows)) > 0:
            simulated = self._limits.allot(key, wanted, new().spec, is_refused=bool(new().refusal))
            replicas -= wanted - simulated
            if simulated < wanted:
                self._demands.unsimulated[new().rows(1).item()] = wanted - simulated
        self.new.check_size(replicas - len(adapter.rows))
        self._apply(update := adapter.scale(replicas, new), adapter.rows)
        self._note_unready(update, adapter.rows)

    def add_manifest(self, manifest: Manifest, target: ScaleTarget | None) -> None:
        (key, workload, phase, _), snapshot, self.new.is_limited = manifest, self._snapshot, True
        diagnostics = Diagnostics(snapshot.unreadable)
        if (kind := key.workload_kind) is None:
            if (rows := self._queueing.start_pod(manifest)) is None:
                pods = admit_pod(pod_of(manifest), ("", None), snapshot, diagnostics)
                rows = PodMaker(self.new, key, list(pods)).rows(1)
            self._demands.workloads += 1
            self._apply(Update(rows), NO_ROWS, phase)
            return
        adapter = adapt(kind, workload, snapshot)
        self._take_in(key, adapter, replicas := target.replicas if target else adapter.workload.replicas)
        job = self._queueing.job_of(adapter, is_manifest=True)
        self._submit(key, job, adapter, replicas, is_manifest=True)
        if job and adapter.IS_JOB and self._add_job(manifest, adapter, job):
            return
        for pod_set in adapter.pod_sets():
            if pod_set.pods_of_next_run():
                self._add_next_run(key, pod_set)
            elif kind is not CRON_JOBS:
                self._add_pod_set(manifest, pod_set, pod_set.pods_at(replicas), diagnostics)
        self._demands.diagnostics.absorb(diagnostics, f"{key.namespace}/{key.label}: ")

    def _add_job(self, manifest: Manifest, adapter: Adapter, job: Job) -> bool:
        """Add a job that has a queue or is a gang. Return False if it is to be applied like any other workload."""
        key, is_suspended = manifest.key, adapter.workload.spec.suspend
        if adapter.kind is CRON_JOBS:
            if (
                not is_suspended
                and (adapter.is_edited or not len(adapter.rows))
                and (job.local_queue or adapter.pods_of_next_run())
            ):
                self._apply(Update(self._queueing.start(key, job, HookPhase.AFTER)), NO_ROWS, HookPhase.AFTER)
        elif self._queueing.runs_already(manifest, job):
            if not job.local_queue or (adapter.has_rollouts and adapter.is_edited):
                return False
            for pod_set in key.find(self._snapshot).pod_sets():  # whose templates have the flavors
                target = ScaleTarget(pod_set.wanted_pods() or 0, is_from_cluster=False)
                self._scale(key, pod_set, self._owner_of(key, pod_set), target, partial(admit_next_pods, pod_set))
        elif job.local_queue or not is_suspended:
            replaced = adapter.rows if adapter.stored and not manifest.is_hook else NO_ROWS
            self._apply(Update(self._queueing.start(key, job, manifest.phase), replaced), NO_ROWS, manifest.phase)
        return True

    def _add_next_run(self, key: WorkloadKey, adapter: Adapter) -> None:
        """Try one run once the rest of the release is there. A run that is under way has its room already."""
        self._owner_of(key, adapter)
        placed = 0 if adapter.is_edited else int(np.count_nonzero(self._snapshot.pods.node[adapter.rows] != NONE))
        if (pods := adapter.pods_of_next_run() - placed) > 0:
            self._apply(Update(PodMaker(self.new, key, admit_next_pods(adapter)).rows(pods)), NO_ROWS, HookPhase.AFTER)

    def _add_pod_set(self, manifest: Manifest, adapter: Adapter, replicas: int, diagnostics: Diagnostics) -> None:
        key, phase, running = manifest.key, manifest.phase, adapter.as_stored() if adapter.has_rollouts else None
        if running or manifest.is_hook:  # a hook gets pods of its own, whatever has its name
            adapter.rows = running.rows if running else NO_ROWS
        replicas = self._not_waiting(key, adapter, replicas)
        owner, outdated = self._owner_of(key, adapter), self._to_roll_out(adapter) if running else NO_ROWS
        self.new.check_size(replicas - len(adapter.rows))
        is_new = bool(running) and adapter.is_edited and not adapter.workload.spec.paused

        @cache
        def new() -> PodFactory:
            pods = admit_next_pods(adapter, of_new_revision=is_new)
            return self._factory(key, adapter, pods, "" if is_new or len(outdated) else owner)

        if running and len(outdated):
            update = adapter.roll_out(
                replicas, outdated, new, lambda: PodMaker(self.new, key, admit_next_pods(running), owner), diagnostics
            )
        else:
            update = adapter.scale(replicas, new)
        if (len(outdated) or is_new or not running) and (deployers := adapter.deployer_pods()):
            rows = {each.pod_set: PodMaker(self.new, key, admit_next_pods(each)).rows(1) for each in deployers}
            update = through_deployer(update, rows)
        if isinstance(adapter, DaemonSetAdapter) and not daemon_nodes(new().spec, self._snapshot).any():
            diagnostics.note(f"DaemonSet {key.name} would run on no node")
        self._apply(update, adapter.rows, phase)
        self._note_unready(update, adapter.up_to_date_rows() if len(outdated) else adapter.rows)

    def add_hung_rollout(self, key: WorkloadKey) -> None:
        """Let a rollout go on where a drain makes room for it. Its pods count only once they have been evicted."""
        adapter = key.find(self._snapshot)
        if len(outdated := adapter.outdated_rows()) and not adapter.workload.spec.paused:
            new = cache(lambda: PodMaker(self.new, key, admit_next_pods(adapter), tells_doubts=False))
            update = adapter.roll_out(adapter.workload.replicas, outdated, new, new, Diagnostics())
            self._demands.updates.append(update)
            self._note_unready(update, adapter.up_to_date_rows())

    def add_rivals(self, key: WorkloadKey, asked_about: Container[WorkloadKey]) -> None:
        """Reserve the pods that a controller lacks, unless its workload makes them as a part of the question."""
        adapter = key.find(self._snapshot)
        owner = adapter.workload.metadata.controller
        workload = WorkloadKey(key.namespace, owner.kind, owner.name) if owner else key
        if workload not in asked_about and adapter.workload.replicas > len(adapter.rows):
            label = f"{key.kind}/{key.name}"
            new = partial(PodMaker, self.new, workload, admit_next_pods(adapter), label, tells_doubts=False)
            self._demands.rivals.append(adapter.scale(adapter.workload.replicas, new).created)

    def _to_roll_out(self, adapter: Adapter) -> Ints:
        """Return the pods that a manifest's controller has still to replace."""
        outdated, stored, note = adapter.outdated_rows(), adapter.stored, self._demands.diagnostics.note
        if len(outdated) and adapter.workload.spec.paused:
            note(f"{adapter.kind.name} {adapter.name} is paused by its manifest, so its rollout is not simulated")
            return NO_ROWS
        if len(outdated) and stored and stored.spec.paused:
            note(f"{adapter.kind.name} {adapter.name} is paused, and is simulated as if it were resumed")
        if stored and not stored.spec.template_digest:
            note("the snapshot does not say which templates the release changes, so all are rolled out")
        return outdated

    def _take_in(self, key: WorkloadKey, adapter: Adapter, replicas: int) -> None:
        self._demands.workloads += 1
        if adapter.HAS_REPLICAS:
            self._demands.replicas[key] = replicas

    def _owner_of(self, key: WorkloadKey, adapter: Adapter) -> str:
        """Record whose a pod set's present pods are, and return one of their controllers."""
        table = self._snapshot.pods.table
        if adapter.caveat:
            self._demands.diagnostics.note(f"{key.namespace}/{key.label}: {adapter.caveat}")
        owners = sorted({table.label_set_of(row).owner for row in adapter.rows.tolist()})
        self._demands.keys |= {(key.namespace, owner): key for owner in owners}
        return next(iter(owners), "")

    def _apply(self, update: Update, present: Ints, phase: HookPhase = HookPhase.MAIN) -> None:
        self._demands.created[phase] += [update.created] if len(update.created) else []
        self._demands.deleted.append(update.deleted)
        self._demands.updates += [update] if update.controller else []
        if phase is HookPhase.MAIN:
            self._demands.required += present, update.created, update.rolled_out

    def _note_unready(self, update: Update, up_to_date: Ints) -> None:
        if are_never_ready(up_to_date, self._snapshot):
            rows, nodes = np.append(update.created, update.rolled_out), self._snapshot.pods.node
            self._demands.unready += rows[rows >= len(nodes)], up_to_date[nodes[up_to_date] == NONE]


def _with_pending_pods(snapshot: Snapshot) -> set[WorkloadKey]:
    table = snapshot.pods.table
    keys = (key_of_pod(table, own.item(0)) for own in table.by_owner(queued_rows(snapshot), "ReplicaSet/").values())
    return {key for key in keys if key.workload_kind is DEPLOYMENTS and key.stored_in(snapshot)}


def resolve_demands(
    question: ScenarioQuestion,
    cluster: Snapshot,
    disrupted: Mask,
    progress: Progress,
    admissions: AdmissionCache | None,
) -> Steps[Demands]:
    """`disrupted` are the nodes whose pods a drain or a loss may evict."""
    spec, release, diagnostics = question.spec, question.release, first_diagnostics(cluster, _namespaces_of(question))
    if spec.lose or spec.drain:  # a quota may refuse the replacements
        diagnostics.require_kind(QUOTAS)
        diagnostics.require_kind(CLUSTER_QUOTAS)
    diagnostics.notes += release.notes
    diagnostics.doubts += release.doubts
    counts_on_pools = AUTOSCALER in question.count_on(cluster.config)
    if release.pools and not counts_on_pools:
        diagnostics.note(f"{first_few(release.pools, 3)} can change the verdict only with --count-on Autoscaler")
    before = with_policies(release, cluster, diagnostics)
    manifests, applied = manifests_of(release, before), WhatIf(before)
    diagnostics.doubts += doubts_about_replicas(release, before)
    for kind in dict.fromkeys(filter(None, (key.workload_kind for key in manifests))):
        own = [manifest.workload for key, manifest in manifests.items() if key.workload_kind == kind]
        if not all(each.spec.pod_sets or not each.describes_pods for each in own):  # or the running pods tell enough
            diagnostics.require_kind(kind)
        if has_replicas(kind):
            diagnostics.require_kind(HPAS)
        applied.create(kind, own)
    targets = {key: ScaleTarget(replicas, is_from_cluster=True) for key, replicas in question.replicas.items()}
    targets |= yield from scale_targets(spec.scale, applied.snapshot, diagnostics)
    check_size_of_scenario(
        sum(target.replicas for target in targets.values() if not target.is_from_cluster) - len(cluster.pods.node)
    )

    demands = Demands(before, diagnostics, released=list(manifests), keeps_container_names=question.requires_headroom)
    keys = sorted({*manifests, *targets})
    limits = GrowthLimits(
        demands,
        counts_on_pools=counts_on_pools,
        may_add_nodes=question.is_sizing or bool(question.clones),
    )
    new, demands.joins_gangs = NewObjects(demands), True
    start = partial(TrialStart, count_on=(AUTOSCALER,) * counts_on_pools, clones=question.clones, preempts=False)
    resolver = _Resolver(new, limits, queueing := Queueing(new, manifests.values(), start), admissions)
    for done, key in enumerate(keys):
        progress("Resolving workloads", done, len(keys))
        yield
        try:
            if key not in manifests:
                resolver.add_stored(key, targets[key])
            elif not _runs_already(manifests[key], cluster):
                resolver.add_manifest(manifests[key], targets.get(key))
        except InputError as error:
            if key in manifests or not targets[key].is_from_cluster:
                raise
            diagnostics.mark_inexact(f"{key.namespace}/{key.label} is not scaled: {error}")
        else:
            demands.scaled += [key] if key in targets else []
    hung = _with_pending_pods(before).difference(keys) if spec.drain else set()
    for key in sorted(hung):
        yield
        with suppress(InputError):
            resolver.add_hung_rollout(key)
    # The pods on unreachable nodes keep their quota, so such a loss frees none.
    frees_everywhere, asked_about = spec.drain or (spec.lose and spec.lost_nodes == DELETED_NODES), hung.union(keys)
    if frees_everywhere or manifests:
        for key in controllers_under_quota(before, None if frees_everywhere else {key.namespace for key in manifests}):
            yield
            with suppress(InputError):
                resolver.add_rivals(key, asked_about)
    yield from reserve_replacements(new, disrupted)
    new.add_to(applied)
    queueing.add_to(applied)
    demands.stored, demands.snapshot = before, applied.snapshot
    demands.unexplained = unexplained_replicas(applied.snapshot)
    if (spec.lose and spec.lost_nodes != DELETED_NODES) or len(lost_pods(cluster).rows):
        reserve_terminating_pods(demands)
    return demands
