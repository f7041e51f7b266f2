"""Deployments, and what the kinds that are updated like one have in common."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.pods import UNREADY
from exporter.model import kinds
from exporter.model.meta import Labels
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import LabelSelector, Requirement, as_integer
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import REVISION, TEMPLATE_HASH, Workload, deployment_name
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.controller import ControlledPods, Update, in_order_of_deletion, recreate
from exporter.workloads.revisions import FRESH, NextPod, Revisions, is_same_pod, label_keys_used


def _rolling_update(
    old: Ints, added_to_old: Ints, new: Ints, made: int, surge: int, unavailable: int, pods: ControlledPods
) -> Iterator[bool]:
    """Replace pods as the Deployment controller does. Of the `new` pods, the first few are `made` already.

    With 4 replicas, a surge of 1 and 1 unavailable, there are at most 5 pods, and at least 3 stay ready.
    """
    replicas = len(new)
    most_old = replicas + surge - made if made else replicas
    surplus, old = np.split(in_order_of_deletion(old, pods), [max(0, len(old) - most_old)])
    pods.delete(surplus)
    pods.create(added_to_old)  # when the replicas are raised too, the controller first scales the old ReplicaSet
    old = np.append(old, added_to_old)
    yield True
    while made < replicas or len(old):
        more = max(0, min(replicas - made, replicas + surge - made - len(old)))
        pods.create(new[made : made + more])
        made += more
        old = in_order_of_deletion(old, pods, new[:made])
        ready_new = int(pods.is_ready(new[:made]).sum())
        going, old = np.split(old, [pods.at_a_time(max(0, len(old) + ready_new - (replicas - unavailable)))])
        pods.delete(going)
        yield bool(more or len(going))


def _side_by_side(old: Ints, new: Ints, made: int, batch_size: int, pods: ControlledPods) -> Iterator[bool]:
    """Delete old pods only once a whole batch of new ones is ready."""
    for start in range(0, len(new), batch_size):
        batch = new[start : start + batch_size]
        pods.create(batch[max(0, made - start) :])
        yield True
        while not pods.is_ready(batch).all():
            yield False
        going, old = np.split(in_order_of_deletion(old, pods, new), [len(batch)])
        pods.delete(going)
    pods.delete(old)
    yield True


class RollingAdapter(Adapter):
    """A kind that replaces its pods by the `strategy` of a Deployment, and marks each revision's pods with a label."""

    ROLLS_OUT = True
    REVISION_KIND: ClassVar[WorkloadKind] = kinds.REPLICA_SETS

    def surge(self, replicas: int, diagnostics: Diagnostics) -> int:
        spec = self.workload.spec
        if spec.surge is not None:  # it has no strategy that tells
            return spec.surge
        surge = max(map(spec.strategy.surge, {replicas, self.workload.replicas}))  # a manifest may name no number
        if surge and self.REVISION_LABEL in label_keys_used(self.workload.template.spec):
            diagnostics.note(
                f"the count is for the current revision; the pod's rules use {self.REVISION_LABEL}, "
                "so a new revision's count may differ"
            )
        return surge

    def controller_of(self, pod: NextPod) -> tuple[str, LabelSelector | None]:
        if not (label := self.REVISION_LABEL):
            return super().controller_of(pod)
        selector, revision = (
            self.workload.spec.selector or LabelSelector(),
            {label: pod.template.metadata.labels[label]},
        )
        return f"{self.REVISION_KIND.name}/{pod.replica_set}", replace(
            selector, match_labels=selector.match_labels | revision
        )

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        updated, surplus = np.split(np.setdiff1d(self.rows, outdated), [replicas])
        missing, strategy = new().rows(replicas - len(updated)), self.workload.spec.strategy
        rows = np.append(updated, missing)
        if strategy.type == "Recreate":
            controller = partial(recreate, outdated, missing)
        elif at_once := self.workload.spec.surge:
            controller = partial(_side_by_side, outdated, rows, len(updated), at_once)
        else:
            is_raised = replicas > max(self.stored.replicas if self.stored else 0, len(self.rows))
            added = old().rows(replicas - len(self.rows)) if is_raised and self.is_edited else NO_ROWS
            controller = partial(_rolling_update, outdated, added, rows, len(updated), *strategy.limits(replicas))
        return Update(deleted=surplus, controller=controller, rolled_out=rows)


class DeploymentAdapter(RollingAdapter):
    KIND, SHORT_NAMES, CHILD_KIND, REVISION_LABEL = kinds.DEPLOYMENTS, ("deploy",), kinds.REPLICA_SETS, TEMPLATE_HASH

    def _may_own(self, owner: str, labels: Labels) -> bool:
        owner_kind, _, name = owner.partition("/")
        if owner_kind != kinds.REPLICA_SETS.name:
            return False
        if replica_set := self.snapshot[kinds.REPLICA_SETS].get(name, self.namespace):
            return replica_set.metadata.controller is None  # it adopts an orphan
        return ROLLOUT_HASH not in labels and deployment_name(name, labels) in (None, self.name)

    def _is_current(self, replica_set: Workload) -> bool:
        ours, theirs = self.workload.template, replica_set.template
        labels = {key: value for key, value in theirs.metadata.labels.items() if key != TEMPLATE_HASH}
        return labels == ours.metadata.labels and is_same_pod(theirs.spec, ours.spec)

    @cached_property
    def _newest_first(self) -> list[Workload]:
        return sorted(self.children, key=lambda child: -(as_integer(child.annotation(REVISION)) or 0))

    def outdated_rows(self) -> Ints:
        """A ReplicaSet of the same template keeps its pods, as in a rollout that is under way or is rolled back."""
        has_digest = bool(self.workload.spec.template_digest)
        current = next(filter(self._has_template_of, self._newest_first), None) if has_digest else None
        # Only a paused Deployment can have a template for which it has made no ReplicaSet.
        if not (current or self.is_edited or (has_digest and self.stored and self.stored.spec.paused)):
            current = next(filter(self._is_current, self._newest_first), None)
        if current is None:
            return self.rows if self.is_edited or self.children else NO_ROWS
        return self._rows_not_labelled(TEMPLATE_HASH, current.template.metadata.labels.get(TEMPLATE_HASH, ""))

    def revisions_to_scale(self, replicas: int) -> list[tuple[Workload, int]]:
        """A rollout that stands still keeps its surge, and its ReplicaSets are scaled in proportion."""
        spec, active = self.workload.spec, [child for child in self.children if child.replicas]
        if len(active) < 2 or spec.strategy.type != "RollingUpdate" or not replicas:
            return []
        updated, pods = np.setdiff1d(self.rows, self.outdated_rows()), self.snapshot.pods
        if not (spec.paused or (pods.node[updated] == NONE).any() or (pods.table.flags[updated] & UNREADY).all()):
            return []
        present = sum(child.replicas for child in active)
        total = present if replicas == self.workload.replicas else replicas + spec.strategy.limits(replicas)[0]
        largest, *others = sorted(active, key=lambda child: -child.replicas)
        parts = [(child, (2 * child.replicas * total + present) // (2 * present)) for child in others]
        return [(largest, max(0, total - sum(part for _, part in parts))), *parts]

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        def pod_of(replica_set: Workload) -> NextPod:
            is_frozen, value = (
                replica_set is not current,
                replica_set.template.metadata.labels.get(TEMPLATE_HASH, FRESH),
            )
            pod = revisions.next_pod({TEMPLATE_HASH: value}, Revision.CURRENT, of=replica_set if is_frozen else None)
            return NextPod(pod.template, pod.siblings, replica_set.metadata.name, is_frozen)

        newest_first = self._newest_first
        current, is_paused = next(filter(self._is_current, newest_first), None), self.workload.spec.paused
        if is_paused or TEMPLATE_HASH in label_keys_used(self.workload.template.spec):
            diagnostics.require_kind(kinds.REPLICA_SETS)
        if is_paused and newest_first:  # it rolls nothing out, and scales the ReplicaSets that have replicas
            pods = list(
                map(pod_of, [child for child in newest_first if child.replicas] or [current or newest_first[0]])
            )
            if any(pod.is_frozen for pod in pods):
                diagnostics.note(
                    "the Deployment is paused, so the count is for its running revision and not its template"
                )
            if not all(is_same_pod(pod.template.spec, pods[0].template.spec) for pod in pods[1:]):
                diagnostics.mark_inexact(
                    "several revisions would be scaled; the count is for the most demanding one", leans_low=True
                )
            return pods
        if current:
            return [pod_of(current)]
        value = FRESH if newest_first else revisions.commonest(TEMPLATE_HASH)
        unhashed = [Requirement(TEMPLATE_HASH, "DoesNotExist")] if value == FRESH else []
        revision = Revision.OTHER if newest_first else Revision.CURRENT if is_paused else revisions.unproven
        return [revisions.next_pod({TEMPLATE_HASH: value}, revision, *unhashed)]
