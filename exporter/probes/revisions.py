"""The pod that a workload's controller would create next, and the pods that show what admission makes of it."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision, Sibling, siblings_of
from exporter.admission.observed_refusal import RESOURCE_QUOTA, policy_behind
from exporter.admission.quota import quotas_of
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Labels
from exporter.model.pod import Container, PodSpec, Template, TemplateContainer, TemplateSpec
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import Requirement, as_integer, equalities
from exporter.model.volumes import Ephemeral, PersistentVolumeClaim, Volume
from exporter.model.workload_kinds import DEPLOYMENT_CONFIGS, KNATIVE_SERVICES, ROLLOUTS, WorkloadKind
from exporter.model.workloads import (
    ORDINAL_LABELS,
    PER_POD_LABELS,
    QUEUE_PROXY,
    REVISION,
    REVISION_HASH,
    TEMPLATE_HASH,
    Workload,
)
from exporter.probes.workloads import JOB_NAME, with_own_template

_JOB_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid", JOB_NAME, "job-name")
FRESH = "(new)"  # not a valid label value, so no pod has it


@dataclass(frozen=True)
class NextPod:
    template: Template
    siblings: Sequence[Sibling] = ()
    replica_set: str = ""  # that would create it, for a Deployment
    is_frozen: bool = False  # the template is that ReplicaSet's, and the Deployment's own may differ
    refusal: str = ""  # that the workload's status reports for such pods

    def unless_refused(self, admitted: Admitted) -> Admitted:
        """What the API server has told the controller outranks our own admission."""
        if admitted.refusal or not self.refusal:
            return admitted
        return dataclasses.replace(
            admitted, refusal=self.refusal, allowance=None, refused_by=policy_behind(self.refusal)
        )


def is_same_pod(stored: TemplateSpec, written: TemplateSpec) -> bool:
    def without_defaults(spec: TemplateSpec) -> TemplateSpec:
        def plain(containers: tuple[TemplateContainer, ...]) -> tuple[TemplateContainer, ...]:
            return tuple(
                replace(each, ports=tuple(replace(port, protocol=port.protocol or "TCP") for port in each.ports))
                for each in containers
            )

        return replace(
            spec,
            containers=plain(spec.containers),
            init_containers=plain(spec.init_containers),
            scheduler_name=spec.scheduler_name or "default-scheduler",
        )

    return without_defaults(stored) == without_defaults(written)


def _highest_ordinals(claims: Catalog[PersistentVolumeClaim]) -> dict[tuple[str, str], int]:
    """By namespace and the rest of the name, as in data-db-2."""
    highest: dict[tuple[str, str], int] = {}
    for namespace, name in claims.qualified_names():
        stem, _, ordinal = name.rpartition("-")
        if (number := as_integer(ordinal)) is not None:
            highest[namespace, stem] = max(number, highest.get((namespace, stem), 0))
    return highest


def _with_claim_templates(
    spec: TemplateSpec, workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics
) -> TemplateSpec:
    claims = workload.spec.volume_claim_templates
    names = {claim.metadata.name for claim in claims}
    if claims and diagnostics.require_kind(kinds.PVCS):
        highest = snapshot[kinds.PVCS].derived(_highest_ordinals)
        following = workload.spec.ordinals.start + workload.replicas
        meta = workload.metadata
        if any(highest.get((meta.namespace, f"{name}-{meta.name}"), -1) >= following for name in names):
            diagnostics.mark_inexact(
                "the next replicas would reuse claims left by earlier ones, which may tie them to a zone",
                leans_low=True,
            )
    kept = tuple(volume for volume in spec.volumes if volume.name not in names)
    return replace(
        spec, volumes=kept + tuple(Volume(name=each.metadata.name, ephemeral=Ephemeral(each)) for each in claims)
    )


def label_keys_used(spec: TemplateSpec) -> set[str]:
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {key for term in terms for key in term.match_label_keys + term.mismatch_label_keys}
    return keys.union(*(each.match_label_keys for each in spec.hard_spread))


class _Revisions:
    def __init__(
        self, kind: WorkloadKind, workload: Workload, children: list[Workload], rows: Ints, snapshot: Snapshot
    ) -> None:
        self._workload, self._children, self._rows, self._table = workload, children, rows, snapshot.pods.table
        meta = workload.metadata
        stored = snapshot[kind].get(meta.name, meta.namespace)
        if stored and stored.spec.workload_ref:
            try:
                stored = with_own_template(stored, snapshot)
            except InputError:  # the manifest brings the object that it refers to
                stored = None
        is_edit = stored and stored != workload and not is_same_pod(stored.template.spec, workload.template.spec)
        self._stored = None if is_edit else stored  # a manifest has no status, and may be an edit of what runs
        self._before_edit = stored
        self._unproven = Revision.OTHER if is_edit else Revision.UNPROVEN

    def _values(self, key: str) -> Counter[str]:
        values: Counter[str] = Counter()
        _, firsts, counts = np.unique(self._table.label_set[self._rows], return_index=True, return_counts=True)
        for row, count in zip(self._rows[firsts].tolist(), counts.tolist(), strict=True):
            values[self._table.labels_of(row)[1].get(key, "")] += count
        del values[""]
        return values

    def _commonest(self, key: str) -> str:
        values = self._values(key)
        return max(values, key=lambda value: (values[value], value), default=FRESH)

    def _next(self, added: Labels, revision: Revision, *siblings: Requirement, of: Workload | None = None) -> NextPod:
        template = (of or self._workload).template
        labels = template.metadata.labels | added
        # A label that no pod has yet tells nothing about which pods are of this revision.
        siblings += equalities({key: value for key, value in labels.items() if value != FRESH})
        rows = self._rows
        if revision is Revision.OTHER:
            return NextPod(Template(replace(template.metadata, labels=labels), template.spec), self._with_sidecars())
        if len(rows):
            rows = np.intersect1d(
                rows, self._table.selected([self._workload.metadata.namespace], siblings), assume_unique=True
            )
        return NextPod(
            Template(replace(template.metadata, labels=labels), template.spec),
            siblings_of(self._table, rows, revision) if len(rows) else (),
        )

    def _with_sidecars(self) -> list[Sibling]:
        """An edited template with the containers that the pods of earlier ones have, and none of those names."""
        ours = self._workload.template.spec
        written = {
            container.name
            for each in (self._workload, *self._children, *filter(None, [self._before_edit]))
            for container in each.template.spec.containers + each.template.spec.init_containers
        }

        def injected(containers: tuple[Container, ...]) -> tuple[Container, ...]:
            return tuple(each for each in containers if each.name not in written)

        return [
            Sibling(
                PodSpec((*ours.containers, *injected(seen.containers)), injected(seen.init_containers)), Revision.OTHER
            )
            for seen, _ in (siblings_of(self._table, self._rows, Revision.OTHER) if len(self._rows) else ())
        ]

    def _of_replica_set(self, replica_set: Workload, *, is_frozen: bool = False) -> NextPod:
        value = replica_set.template.metadata.labels.get(TEMPLATE_HASH, FRESH)
        pod = self._next({TEMPLATE_HASH: value}, Revision.CURRENT, of=replica_set if is_frozen else None)
        return NextPod(pod.template, pod.siblings, replica_set.metadata.name, is_frozen)

    def _is_current(self, replica_set: Workload) -> bool:
        ours, theirs = self._workload.template, replica_set.template
        labels = {key: value for key, value in theirs.metadata.labels.items() if key != TEMPLATE_HASH}
        return labels == ours.metadata.labels and is_same_pod(theirs.spec, ours.spec)

    def deployment(self) -> list[NextPod]:
        newest_first = sorted(self._children, key=lambda each: -(as_integer(each.annotation(REVISION)) or 0))
        current, is_paused = next(filter(self._is_current, newest_first), None), self._workload.spec.paused
        if is_paused and newest_first:  # it rolls nothing out, and scales the ReplicaSets that have replicas
            active = [each for each in newest_first if each.replicas] or [current or newest_first[0]]
            return [self._of_replica_set(each, is_frozen=each is not current) for each in active]
        if current:
            return [self._of_replica_set(current)]
        value = FRESH if newest_first else self._commonest(TEMPLATE_HASH)
        unhashed = [Requirement(TEMPLATE_HASH, "DoesNotExist")] if value == FRESH else []
        revision = Revision.OTHER if newest_first else Revision.CURRENT if is_paused else self._unproven
        return [self._next({TEMPLATE_HASH: value}, revision, *unhashed)]

    def by_status(self, label: str, per_pod: tuple[str, ...] = (), *, is_proof: bool = True) -> list[NextPod]:
        """For a kind whose status names the revision that it creates pods of."""
        known = self._stored.status.update_revision if self._stored else ""
        value = known or self._workload.status.update_revision or self._commonest(label)
        added = {label: value} | dict.fromkeys(per_pod, FRESH)
        return [self._next(added, Revision.CURRENT if known and is_proof else self._unproven)]

    def reported_refusal(self, pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> str:
        """The API server's refusal of this pod, from a ReplicaFailure condition; empty for none."""
        # A Deployment repeats the condition of any of its ReplicaSets, even of one that is being replaced.
        failing = {each.metadata.name: text for each in self._children if (text := each.creation_failure)}
        refusal = self._before_edit.creation_failure if self._before_edit else ""
        if failing:
            refusal = failing.get(pod.replica_set, "") if pod.replica_set else refusal
        if not refusal:
            return ""
        if self._stored is None or self._stored.spec.template_digest != self._workload.spec.template_digest:
            diagnostics.note(
                f"the API server refuses the pods of the running template, and may refuse these: {refusal}"
            )
            return ""
        # A quota's usage moves faster than the condition, and says how many pods are still admitted.
        is_known = policy_behind(refusal) == RESOURCE_QUOTA and quotas_of(self._workload.metadata.namespace, snapshot)
        return "" if is_known else f"its controller cannot create pods: {refusal}"

    def any_kind(self) -> list[NextPod]:
        return [self._next({}, self._unproven)]

    def replica_set(self) -> list[NextPod]:
        """Editing one leaves its pods as they are. A Deployment's is never edited."""
        is_hashed = self._stored and TEMPLATE_HASH in self._workload.template.metadata.labels
        return [self._next({}, Revision.CURRENT if is_hashed else self._unproven)]

    def job(self) -> list[NextPod]:
        own = dict.fromkeys((JOB_NAME, "job-name"), self._workload.metadata.name)
        added = (
            dict.fromkeys(_JOB_LABELS, FRESH) | own | self._workload.template.metadata.labels
        )  # a stored Job has them
        return [self._next(added, Revision.CURRENT if self._stored else self._unproven)]

    def cron_job(self) -> list[NextPod]:
        template = self._workload.template
        alike = [each for each in self._children if is_same_pod(each.template.spec, template.spec)]
        jobs = Requirement(JOB_NAME, "In", tuple(each.metadata.name for each in alike or self._children))
        added = dict.fromkeys(_JOB_LABELS, FRESH) | template.metadata.labels
        return [self._next(added, Revision.CURRENT if alike else Revision.OTHER, jobs)]


REVISION_LABELS: dict[WorkloadKind, str] = {
    ROLLOUTS: ROLLOUT_HASH,
    DEPLOYMENT_CONFIGS: "deployment",
    KNATIVE_SERVICES: "serving.knative.dev/revision",
}
_BY_KIND: dict[WorkloadKind, Callable[[_Revisions], list[NextPod]]] = {
    kinds.DEPLOYMENTS: _Revisions.deployment,
    kinds.STATEFUL_SETS: lambda each: each.by_status(REVISION_HASH, ORDINAL_LABELS),
    kinds.REPLICA_SETS: _Revisions.replica_set,
    kinds.JOBS: _Revisions.job,
    kinds.CRON_JOBS: _Revisions.cron_job,
    ROLLOUTS: lambda each: each.by_status(REVISION_LABELS[ROLLOUTS]),
    # Without a ConfigChange trigger, its template may have been edited since its latest version.
    DEPLOYMENT_CONFIGS: lambda each: each.by_status(REVISION_LABELS[DEPLOYMENT_CONFIGS], is_proof=False),
    KNATIVE_SERVICES: lambda each: each.by_status(REVISION_LABELS[KNATIVE_SERVICES]),
}


def next_pods(
    kind: WorkloadKind,
    workload: Workload,
    children: list[Workload],
    rows: Ints,
    snapshot: Snapshot,
    diagnostics: Diagnostics,
) -> list[NextPod]:
    """One, unless a Deployment was paused in the middle of a rollout."""
    revisions = _Revisions(kind, workload, children, rows, snapshot)
    pods = [
        dataclasses.replace(pod, refusal=refusal)
        if (refusal := revisions.reported_refusal(pod, snapshot, diagnostics))
        else pod
        for pod in _BY_KIND.get(kind, _Revisions.any_kind)(revisions)
    ]
    keys_used = set().union(*(label_keys_used(each.template.spec) for each in pods))
    if kind is kinds.DEPLOYMENTS and (TEMPLATE_HASH in keys_used or workload.spec.paused):
        diagnostics.require_kind(kinds.REPLICA_SETS)
    if keys_used.intersection(PER_POD_LABELS):
        diagnostics.mark_inexact("matchLabelKeys names a label that differs for each replica")
    if workload.spec.scheduling or (workload.spec.job_template and workload.spec.job_template.spec.scheduling):
        diagnostics.mark_inexact("scheduling: pods that are placed as a group are not modelled")
    if any(each.is_frozen for each in pods):
        diagnostics.note("the Deployment is paused, so the count is for its running revision and not its template")
    if not all(is_same_pod(each.template.spec, pods[0].template.spec) for each in pods[1:]):
        diagnostics.mark_inexact(
            "several revisions would be scaled; the count is for the most demanding", leans_low=True
        )
    if kind == KNATIVE_SERVICES and not any(each.revision is Revision.CURRENT for each in pods[0].siblings):
        diagnostics.mark_inexact(
            f"no pod of this revision runs, so Knative's {QUEUE_PROXY} is counted at its default size"
        )
    if workload.spec.volume_claim_templates:
        pod = pods[0]
        spec = _with_claim_templates(pod.template.spec, workload, snapshot, diagnostics)
        return [dataclasses.replace(pod, template=replace(pod.template, spec=spec))]
    return pods
