"""Finds the pod that a workload's controller would create next, and the pods that show what admission makes of it."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision, Sibling, siblings_of
from exporter.admission.observed_refusal import RESOURCE_QUOTA, policy_behind
from exporter.admission.quota import quotas_of
from exporter.cluster.columns import Ints
from exporter.cluster.pods import PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.model.meta import Labels
from exporter.model.pod import Container, PodSpec, Template, TemplateContainer, TemplateSpec
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import Requirement, equalities
from exporter.model.workloads import (
    REVISION_HASH,
    TEMPLATE_HASH,
    Workload,
)

FRESH = "(new)"  # not a valid label value, so no pod has it


@dataclass(frozen=True)
class NextPod:
    """A pod as its controller would send it to the API server."""

    template: Template
    siblings: Sequence[Sibling] = ()
    replica_set: str = ""  # that would create it, for a Deployment
    is_frozen: bool = False  # the template is that ReplicaSet's, and the Deployment's own may differ
    refusal: str = ""  # that the workload's status reports for such pods

    def named(self, namespace: str, name: str) -> NextPod:
        meta = replace(self.template.metadata, name=name, namespace=namespace)
        return dataclasses.replace(self, template=replace(self.template, metadata=meta))

    def of_new_revision(self) -> NextPod:
        """Return the same pod with revision labels that no running pod has."""
        meta, hashes = self.template.metadata, (TEMPLATE_HASH, REVISION_HASH, ROLLOUT_HASH)
        labels = {key: FRESH if key in hashes else value for key, value in meta.labels.items()}
        template = replace(self.template, metadata=replace(meta, labels=labels))
        return dataclasses.replace(self, template=template, replica_set="")

    def unless_refused(self, admitted: Admitted) -> Admitted:
        """Apply the refusal that the workload's status reports, which outranks our own admission."""
        if admitted.refusal or not self.refusal:
            return admitted
        return dataclasses.replace(
            admitted, refusal=self.refusal, allowance=None, refused_by=policy_behind(self.refusal)
        )


def is_same_pod(stored: TemplateSpec, written: TemplateSpec) -> bool:
    def without_defaults(spec: TemplateSpec) -> TemplateSpec:
        def plain(containers: tuple[TemplateContainer, ...]) -> tuple[TemplateContainer, ...]:
            return tuple(
                replace(
                    container, ports=tuple(replace(port, protocol=port.protocol or "TCP") for port in container.ports)
                )
                for container in containers
            )

        return replace(
            spec,
            containers=plain(spec.containers),
            init_containers=plain(spec.init_containers),
            scheduler_name=spec.scheduler_name or "default-scheduler",
        )

    return without_defaults(stored) == without_defaults(written)


def label_keys_used(spec: TemplateSpec) -> set[str]:
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {key for term in terms for key in term.match_label_keys + term.mismatch_label_keys}
    return keys.union(*(constraint.match_label_keys for constraint in spec.hard_spread))


class Revisions:
    """Tells which of a workload's running pods were made from the template that it has now."""

    def __init__(
        self, workload: Workload, stored: Workload | None, children: list[Workload], rows: Ints, table: PodTable
    ) -> None:
        """`workload` may come from a manifest, and `stored` is what the cluster has under its name."""
        self._workload, self._children, self._rows, self._table = workload, children, rows, table
        self.is_edit = bool(
            stored and stored != workload and not is_same_pod(stored.template.spec, workload.template.spec)
        )
        self.stored = None if self.is_edit else stored
        self._before_edit = stored
        self.unproven = Revision.OTHER if self.is_edit else Revision.UNPROVEN

    def _values(self, key: str) -> Counter[str]:
        values: Counter[str] = Counter()
        _, firsts, counts = np.unique(self._table.label_set[self._rows], return_index=True, return_counts=True)
        for row, count in zip(self._rows[firsts].tolist(), counts.tolist(), strict=True):
            values[self._table.labels_of(row)[1].get(key, "")] += count
        del values[""]
        return values

    def commonest(self, key: str) -> str:
        """Return the value that most of the pods have for a label, or FRESH if none has it."""
        values = self._values(key)
        return max(values, key=lambda value: (values[value], value), default=FRESH)

    def next_pod(
        self, added: Labels, revision: Revision, *siblings: Requirement, of: Workload | None = None
    ) -> NextPod:
        """Return the template with the `added` labels. Its siblings are the pods that have all its labels."""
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
        """Return the edited template with the containers that webhooks added to the pods of earlier templates."""
        ours = self._workload.template.spec
        written = {
            container.name
            for workload in (self._workload, *self._children, *filter(None, [self._before_edit]))
            for container in workload.template.spec.containers + workload.template.spec.init_containers
        }

        def injected(containers: tuple[Container, ...]) -> tuple[Container, ...]:
            return tuple(container for container in containers if container.name not in written)

        return [
            Sibling(
                PodSpec((*ours.containers, *injected(seen.containers)), injected(seen.init_containers)), Revision.OTHER
            )
            for seen, _ in (siblings_of(self._table, self._rows, Revision.OTHER) if len(self._rows) else ())
        ]

    def by_status(self, label: str, per_pod: tuple[str, ...] = (), *, is_proof: bool = True) -> list[NextPod]:
        """Return the next pod of a kind whose status names the revision that it creates pods of."""
        known = self.stored.status.update_revision if self.stored else ""
        value = known or self._workload.status.update_revision or self.commonest(label)
        added = {label: value} | dict.fromkeys(per_pod, FRESH)
        # After a gate's trial the revision is FRESH, and the pods that a partition holds back are not of it.
        of_revision = equalities({label: known} if known == FRESH else {})
        return [self.next_pod(added, Revision.CURRENT if known and is_proof else self.unproven, *of_revision)]

    def reported_refusal(self, pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> str:
        """Return the API server's refusal of this pod, from a ReplicaFailure condition; empty for none."""
        # A Deployment repeats the condition of any of its ReplicaSets, even of one that is being replaced.
        failing = {workload.metadata.name: text for workload in self._children if (text := workload.creation_failure)}
        refusal = self._before_edit.creation_failure if self._before_edit else ""
        if failing:
            refusal = failing.get(pod.replica_set, "") if pod.replica_set else refusal
        if not refusal:
            return ""
        if self.stored is None or self.stored.spec.template_digest != self._workload.spec.template_digest:
            diagnostics.note(
                f"the API server refuses the pods of the running template, and may refuse the new ones too: {refusal}"
            )
            return ""
        # A quota's usage moves faster than the condition, and says how many pods are still admitted.
        is_known = policy_behind(refusal) == RESOURCE_QUOTA and quotas_of(self._workload.metadata.namespace, snapshot)
        return "" if is_known else f"the workload's controller cannot create pods: {refusal}"
