"""The interface between a workload kind and everything that asks about workloads."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.labels import unpack_labels
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.gangs import VOLCANO
from exporter.model.kinds import VPAS
from exporter.model.meta import Labels
from exporter.model.pod_autoscalers import VPA
from exporter.model.selectors import LabelSelector, Requirement, equalities
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import PER_POD_LABELS, Workload
from exporter.workloads.claim_templates import with_claim_templates
from exporter.workloads.controller import ControlledPods, PodFactory, Replacing, Update, in_order_of_deletion
from exporter.workloads.lookup import workloads_owned
from exporter.workloads.reshaping import Body, common_fields
from exporter.workloads.revisions import NextPod, Revisions, label_keys_used
from exporter.workloads.vertical_autoscaler import as_recommended, vertical_autoscaler_of

Factory = Callable[[], PodFactory]  # called only if new pods are needed, since it runs admission


def _scale_down(rows: Ints, by: int, pods: ControlledPods) -> Iterator[bool]:
    pods.delete(in_order_of_deletion(rows, pods)[:by])
    yield True


class Adapter:
    """One workload in one snapshot, as its controller sees it.

    The defaults describe a controller that keeps `spec.replicas` identical pods, and leaves them alone when its
    template is edited. Each kind overrides what differs.
    """

    KIND: ClassVar[WorkloadKind]
    SHORT_NAMES: ClassVar[tuple[str, ...]] = ()
    CHILD_KIND: ClassVar[WorkloadKind | None] = None  # through which it creates its pods
    OTHER_KINDS_READ: ClassVar[tuple[WorkloadKind, ...]] = ()
    HAS_REPLICAS: ClassVar[bool] = True
    IS_JOB: ClassVar[bool] = False  # whether a queue or a gang scheduler takes all its pods as one job
    ROLLS_OUT: ClassVar[bool] = False  # whether a change to its template replaces its pods
    REVISION_LABEL: ClassVar[str] = ""  # that tells which of its templates a pod was made from
    REPLACING: ClassVar[Replacing] = Replacing()  # with the defaults of its spec

    # These differ only for one of a workload's pod sets.
    pod_set = ""  # its name
    is_learnt = False

    def __init__(self, kind: WorkloadKind, workload: Workload, snapshot: Snapshot) -> None:
        """`workload` is the snapshot's own or a manifest. Raises InputError if its template cannot be found."""
        self.kind, self.snapshot = kind, snapshot
        self.workload = self.with_template(workload, snapshot)
        self.namespace, self.name = workload.metadata.namespace, workload.metadata.name
        self.has_rollouts = self.ROLLS_OUT

    @staticmethod
    def spec_in(body: Body) -> Body:
        """Translate the spec of another project's object into the fields of a Deployment."""
        return common_fields(body)

    @staticmethod
    def completed(body: Body, others: Sequence[Body]) -> Body:
        """Return a manifest with the fields that it takes from others which are applied with it."""
        return body

    @staticmethod
    def has_ended(body: Body) -> bool:
        """Say whether another project's job has finished, so that applying it again starts nothing."""
        return False

    @staticmethod
    def revision_in(body: Body) -> object:
        """Return the revision label's value for the pods of that object's present template, if its status tells."""
        return None

    @staticmethod
    def with_template(workload: Workload, snapshot: Snapshot) -> Workload:
        """Return the workload with its pod template, for a kind that can take it from another object."""
        return workload

    @cached_property
    def stored(self) -> Workload | None:
        """The cluster's object of this name."""
        stored = self.snapshot[self.kind].get(self.name, self.namespace)
        try:
            return stored and self.with_template(stored, self.snapshot)
        except InputError:  # the manifest brings the object that has its template
            return None

    def as_stored(self) -> Adapter | None:
        """Return the adapter of the cluster's workload that a manifest would change."""
        return type(self)(self.kind, self.stored, self.snapshot) if self.stored else None

    @property
    def whole(self) -> Adapter:
        """The workload that this is a pod set of; itself otherwise."""
        return self

    @property
    def full_kind(self) -> WorkloadKind:
        """The kind with its API group, which a question may have left out."""
        return self.kind

    @property
    def caveat(self) -> str:
        """What to tell about how its pod is known; empty if it has a template."""
        return ""

    def pod_sets(self) -> list[Adapter]:
        """Return an adapter for each template that the workload has. Most have one."""
        return [self]

    def deployer_pods(self) -> list[Adapter]:
        """Return the pod that carries out an update, and then those that it runs before and after."""
        return []

    def pods_at(self, replicas: int) -> int:
        """Return how many pods this pod set has when the workload has so many replicas."""
        return replicas

    def pods_of_next_run(self) -> int:
        """Return how many pods it starts together from time to time, as a CronJob does."""
        return 0

    def pods_of_job(self) -> int:
        """Return how many of this pod set's pods a queue admits together."""
        return 1

    @property
    def is_batch(self) -> bool:
        """Whether it says that a queue admits its pods, or that they are placed as a gang."""
        workload, whole = self.workload, self.whole
        if workload.queue or workload.template.names_gang:
            return True
        if whole is not self:  # an operator makes the PodGroup for its job
            return whole.IS_JOB and workload.template.spec.scheduler_name == VOLCANO
        spec = workload.spec
        return self.IS_JOB and bool((spec.job_template.spec if spec.job_template else spec).scheduling)

    @cached_property
    def children(self) -> list[Workload]:
        child_kind = self.CHILD_KIND
        return workloads_owned(child_kind, self.kind.name, self.workload, self.snapshot) if child_kind else []

    @cached_property
    def rows(self) -> Ints:
        """The workload's pods, bound or not, without those that are terminating."""
        table, ownerless = self.snapshot.pods.table, set()
        own = {number for owner in self.pod_owners() for number in table.label_sets_of_owner(self.namespace, owner)}
        own.update(self._label_sets_naming_it())
        # Files that people write or cut down may lack the owners, and so may a cluster's view without ReplicaSets.
        requirements = self._selector()
        for number in table.selected_label_sets([self.namespace] if requirements else [], requirements):
            if number not in own and (label_set := table.label_sets[number]):
                if not label_set.owner:
                    ownerless.add(number)
                elif self._may_own(label_set.owner, unpack_labels(label_set.packed)):
                    own.add(number)
        return table.staying(np.sort(table.labelled(own or ownerless)))

    def pod_owners(self) -> list[str]:
        """Return the controllers that its pods name, as KIND/NAME."""
        if self.CHILD_KIND:
            return [f"{self.CHILD_KIND.name}/{child.metadata.name}" for child in self.children]
        return [f"{self.kind.name}/{self.name}"]

    def _label_sets_naming_it(self) -> Iterable[int]:
        return ()

    def _selector(self) -> tuple[Requirement, ...]:
        selector = self.workload.spec.selector
        return selector.requirements if selector else equalities(self.workload.template.metadata.labels)

    def _may_own(self, owner: str, labels: Labels) -> bool:
        """Say whether a pod that its selector matches is its own. Selectors overlap, as web's and web-canary's do."""
        (owner_kind, _, name), direct = owner.partition("/"), self.CHILD_KIND or self.kind
        return owner_kind == direct.name and not self.snapshot[direct].packed(name, self.namespace)

    def wanted_pods(self) -> int | None:
        """Return how many pods it wants now; None if that is one for each node."""
        written = self.workload.spec.replicas
        return (self.stored or self.workload).replicas if written is None else written

    def replicas_to_scale_from(self) -> int | None:
        """Return the replicas that a scenario starts from; None if its spec leaves them to the cluster."""
        return self.workload.spec.replicas

    def surge(self, replicas: int, diagnostics: Diagnostics) -> int:
        """Return for how many pods it needs room, beside those that run, to complete an update."""
        return self.workload.spec.surge or 0

    def next_pods(self, diagnostics: Diagnostics) -> list[NextPod]:
        """Return the pod that it would create next. There are several if it may create any of them."""
        revisions = Revisions(self.workload, self.stored, self.children, self.rows, self.snapshot.pods.table)
        pods = [
            dataclasses.replace(pod, refusal=refusal)
            if (refusal := revisions.reported_refusal(pod, self.snapshot, diagnostics))
            else pod
            for pod in self._next_pods(revisions, diagnostics)
        ]
        if any(label_keys_used(pod.template.spec).intersection(PER_POD_LABELS) for pod in pods):
            diagnostics.mark_inexact("matchLabelKeys names a label that differs for each replica")
        spec = self.workload.spec
        if spec.scheduling or (spec.job_template and spec.job_template.spec.scheduling):
            diagnostics.mark_inexact("scheduling: gang scheduling is not modelled")
        pods = self._resized(pods, diagnostics)
        return [with_claim_templates(pod, self.workload, self.snapshot, diagnostics) for pod in pods]

    @property
    def vertical_autoscaler(self) -> VPA | None:
        return vertical_autoscaler_of(self.kind.name, self.workload.metadata, self.snapshot)

    def _resized(self, pods: list[NextPod], diagnostics: Diagnostics) -> list[NextPod]:
        if VPAS in self.snapshot.unreadable:
            diagnostics.note(f"{self.snapshot.unreadable[VPAS]}, so their recommendations are not counted")
        vpa = self.vertical_autoscaler
        return [as_recommended(pod, vpa, self.snapshot, diagnostics) for pod in pods] if vpa else pods

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        return [revisions.next_pod({}, revisions.unproven)]

    def controller_of(self, pod: NextPod) -> tuple[str, LabelSelector | None]:
        """Return the pod's controller as KIND/NAME, and its selector. The name is empty if it is not known."""
        return f"{self.kind.name}/{self.name}", self.workload.spec.selector

    def replacing(self) -> Replacing:
        return self.REPLACING

    @property
    def is_edited(self) -> bool:
        """Whether it is a manifest that changes the template of the cluster's workload."""
        return bool(self.stored) and not self._has_template_of(self.stored)

    def _has_template_of(self, other: Workload | None) -> bool:
        ours, stored = self.workload.spec, (self.stored or self.workload).spec
        revision = ours.template_digest, ours.restarted_at or stored.restarted_at
        return other is not None and revision == (other.spec.template_digest, other.spec.restarted_at)

    def outdated_rows(self) -> Ints:
        """Return the pods that were made from another template than the one that it has now."""
        if self.is_edited:
            return self.rows
        revision = self.stored.status.update_revision if self.stored else ""
        return self._rows_not_labelled(self.REVISION_LABEL, revision) if revision else NO_ROWS

    def up_to_date_rows(self) -> Ints:
        """Return the pods that were made from the template that it has now."""
        return np.setdiff1d(self.rows, self.outdated_rows())

    def _rows_not_labelled(self, key: str, value: str) -> Ints:
        """Return its pods that have another value for a label."""
        others = Requirement(key, "Exists"), Requirement(key, "NotIn", (value,))
        return np.intersect1d(self.rows, self.snapshot.pods.table.selected([self.namespace], others))

    def revisions_to_scale(self, replicas: int) -> list[tuple[Workload, int]]:
        """Return the children that share a new number of replicas, each with its part; nothing if one takes it all."""
        return []

    def scale(self, replicas: int, new: Factory) -> Update:
        """Return what the controller does to reach so many pods of the template that it has."""
        missing = replicas - len(self.rows)
        if missing > 0:
            return Update(created=new().rows(missing))
        return Update(controller=partial(_scale_down, self.rows, -missing) if missing else None)

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        """Return what is left to do until it has so many pods, and none of the `outdated` ones."""
        return self.scale(replicas, new)
