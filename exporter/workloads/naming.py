"""Translates between a workload's kind and name, and the ways in which people and pods refer to it."""

import re
from functools import lru_cache
from typing import NamedTuple

from exporter.cluster.pods import OwnerKey, PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.meta import Owner
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.words import closest
from exporter.model.workload_kinds import POD_TEMPLATES, WorkloadKind, further_kind
from exporter.model.workloads import Workload, WorkloadMeta, WorkloadRef, deployment_name
from exporter.schema.reader import invalid
from exporter.schema.values import is_valid, one_of
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import ADAPTERS, KNOWN_FURTHER_KINDS, adapt, adapter_of, may_be_learnt
from exporter.workloads.adapters.deployment_config import DEPLOYMENT_CONFIGS
from exporter.workloads.adapters.knative_service import KNATIVE_SERVICES
from exporter.workloads.adapters.operators.volcano import VolcanoJobAdapter
from exporter.workloads.adapters.other_kind import OtherKindAdapter
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.controller import Replacing
from exporter.workloads.lookup import KindNotReadError, WorkloadMissingError, stored_workload

# The kinds that need no apiVersion. Knative's Service and Volcano's Job do, since Kubernetes has such kinds too.
BY_NAME = {
    kind.name: kind
    for kind in ADAPTERS
    if kind not in (POD_TEMPLATES, KNATIVE_SERVICES, VolcanoJobAdapter.KIND)
    and not issubclass(ADAPTERS[kind], OtherKindAdapter)
}
# Those that a probe or a scenario may name without one. The operators' kinds have names as common as Cluster.
PLAIN_KINDS = {name: kind for name, kind in BY_NAME.items() if not issubclass(ADAPTERS[kind], PodSetsAdapter)}
_NOT_OWNERS = ("", kinds.PODS.name, kinds.NODES.name, kinds.SERVICES.name)
_WITH_KNOWN_VERSION: dict[WorkloadKind, WorkloadKind] = {kind: kind for kind in KNOWN_FURTHER_KINDS}


@lru_cache(maxsize=256)
def _kind_of(name: str, api_version: str) -> WorkloadKind | None:
    (group, _, version), known = api_version.partition("/"), BY_NAME.get(name)
    if "." in group:
        kind = further_kind(name, f"{group}/{version or 'v1'}")
        return _WITH_KNOWN_VERSION.get(kind, kind)
    if name == POD_TEMPLATES.name and group in ("", "v1"):
        return POD_TEMPLATES
    if not (known or api_version or name in _NOT_OWNERS):
        return further_kind(name, "")  # known by its name alone, as a pod's owner
    is_in_core = group == "v1" and known in (kinds.REPLICATION_CONTROLLERS, DEPLOYMENT_CONFIGS)  # as in OpenShift 3
    return known if known and (group in ("", known.group) or is_in_core) else None


def kind_named(reference: WorkloadRef) -> WorkloadKind | None:
    """Return the kind that a reference names; None for a kind of Kubernetes' own that creates no pods."""
    return _kind_of(reference.kind, reference.api_version)


def qualified_name(kind: WorkloadKind) -> str:
    """Return the kind's name, with its group where the name alone does not tell."""
    return kind.name if BY_NAME.get(kind.name) == kind else f"{kind.name}.{kind.group}".rstrip(".")


class WorkloadKey(NamedTuple):
    namespace: str
    kind: str  # its qualified name, or Pod
    name: str

    @property
    def label(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def kind_without_group(self) -> str:
        return self.kind.partition(".")[0]

    @property
    def workload_kind(self) -> WorkloadKind | None:
        """The kind itself; None for a Pod."""
        name, _, group = self.kind.partition(".")
        return _kind_of(name, group)

    def stored_in(self, snapshot: Snapshot) -> Workload | None:
        kind = self.workload_kind
        return snapshot[kind].get(self.name, self.namespace) if kind else None

    def find(self, snapshot: Snapshot) -> Adapter:
        """Return the adapter of the cluster's workload. Raises InputError if that is missing or cannot be read."""
        kind = self.workload_kind
        assert kind
        try:
            workload = stored_workload(kind, self.name, self.namespace, snapshot)
        except WorkloadMissingError as error:
            if isinstance(error, KindNotReadError) or not (learnt := self.learnt_in(snapshot)):
                raise
            return learnt
        adapter = adapt(kind, workload, snapshot)
        adapter.stored = adapter.workload
        return adapter

    def learnt_in(self, snapshot: Snapshot) -> Adapter | None:
        """Return the workload as its pods show it; None if it has none, or its kind cannot be learnt."""
        if (kind := self.workload_kind) is None or not may_be_learnt(kind):
            return None
        adapter = adapt(kind, Workload(WorkloadMeta(self.name, self.namespace)), snapshot)
        return adapter if len(adapter.rows) else None

    def known_in(self, snapshot: Snapshot) -> Workload | None:
        """Return the cluster's object, or an empty one that stands for a workload of which only the pods are known."""
        return self.stored_in(snapshot) or ((learnt := self.learnt_in(snapshot)) and learnt.workload) or None


def without_group(key: WorkloadKey) -> WorkloadKey:
    """Return a workload's name as the owner of pods, which has a group only where another kind is called the same."""
    kind = key.kind_without_group
    return key if kind in BY_NAME else key._replace(kind=kind)


def key_of_owner_reference(owner: Owner, namespace: str) -> WorkloadKey:
    return key_of_reference(WorkloadRef(owner.kind, owner.name, owner.api_version), namespace)


def key_of_reference(reference: WorkloadRef, namespace: str) -> WorkloadKey:
    kind = kind_named(reference)
    name = qualified_name(kind) if kind else f"{reference.kind}.{reference.api_version.partition('/')[0]}"
    return WorkloadKey(namespace, name, reference.name)


def key_of_owner(namespace: str, owner: str) -> WorkloadKey:
    kind, _, name = owner.partition("/")
    return WorkloadKey(namespace, kind, name)


def key_of_pod(table: PodTable, row: int) -> WorkloadKey:
    """Return a pod's workload, going by its owner and labels alone. Its kind is empty if the pod has no controller."""
    namespace, _, owner, _ = table.label_set_of(row)
    kind, _, name = owner.partition("/")
    if kind == "ReplicaSet" and (deployment := deployment_name(name, labels := table.labels_of(row)[1])):
        kind, name = "Deployment", deployment
    elif kind == "ReplicaSet" and (revision := labels.get(ROLLOUT_HASH)):
        kind, name = "Rollout", name.removesuffix(f"-{revision}")
    return WorkloadKey(namespace, kind, name)


def workload_of_pod(table: PodTable, row: int) -> str:
    """Return a pod's workload as kind/name; empty if it has no controller."""
    return key.label if (key := key_of_pod(table, row)).kind else ""


def replacing_by(owner: OwnerKey, snapshot: Snapshot) -> Replacing:
    """Return how a controller replaces evicted pods. Without its object, that is how its kind does by default."""
    key = key_of_owner(*owner)
    if (kind := key.workload_kind) is None:
        return Replacing()
    workload = key.stored_in(snapshot)
    return adapter_of(kind)(kind, workload, snapshot).replacing() if workload else adapter_of(kind).REPLACING


def check_reference(reference: WorkloadRef, path: str) -> WorkloadKind:
    kind = kind_named(reference)
    if kind is None or kind == POD_TEMPLATES or not (reference.api_version or reference.kind in PLAIN_KINDS):
        if reference.kind in BY_NAME:
            raise invalid(
                f"{path}.apiVersion", f"expected {BY_NAME[reference.kind].api_version}, or another project's group"
            )
        if not reference.kind or closest(reference.kind, PLAIN_KINDS, 0.8):
            one_of(reference.kind, PLAIN_KINDS, f"{path}.kind")
        raise invalid(
            f"{path}.kind", f"expected one of {', '.join(PLAIN_KINDS)}, or another project's kind with its apiVersion"
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,62}", kind.name):
        raise invalid(f"{path}.kind", f"{shown(kind.name)} is not the name of a kind")
    if not is_valid("node name", kind.group or "core"):
        raise invalid(f"{path}.apiVersion", f"{shown(kind.group)} is not the name of an API group")
    if not 0 < len(reference.name) <= 253:
        raise invalid(f"{path}.name", "is required, and has at most 253 characters")
    return kind
