"""What a workload's controller sees of the cluster, and the steps that several controllers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.model.pod import PodSpec

DEPLOYER = "deployer"


class ControlledPods(Protocol):
    """The pods that a controller acts on, each named by its row. A pod is ready as soon as it has a node."""

    def create(self, rows: Ints) -> None: ...
    def delete(self, rows: Ints) -> None: ...
    def is_bound(self, rows: Ints) -> Mask: ...
    def is_ready(self, rows: Ints) -> Mask: ...
    def nodes_of(self, rows: Ints) -> Ints: ...
    def shuffled(self, rows: Ints) -> Ints: ...
    def at_a_time(self, pods: int) -> int: ...


class PodFactory(Protocol):
    """Reserves rows for pods of one template. They do not exist until a controller creates them."""

    spec: PodSpec

    def rows(self, count: int) -> Ints: ...
    def with_ordinals(self, ordinals: Sequence[int]) -> Ints: ...
    def on_nodes(self, names: Sequence[str]) -> Ints: ...

    def in_place_of(self, rows: Ints) -> Ints: ...


# A controller takes one step at a time, and yields whether it created or deleted a pod in that step.
Controller = Callable[[ControlledPods], Iterator[bool]]


class Update(NamedTuple):
    """What a controller does to bring a workload's pods in line with its spec."""

    created: Ints = NO_ROWS  # at once
    deleted: Ints = NO_ROWS  # at once
    controller: Controller | None = None  # does the rest, step by step
    rolled_out: Ints = NO_ROWS  # the pods that the controller must end up with


class Replacing(NamedTuple):
    """How a controller replaces a pod that is evicted."""

    awaits_deletion: bool = False  # not until the old pod is gone, which on an unreachable node it never is
    is_ordered: bool = False  # not until all pods of lower ordinals are ready
    evictions_allowed: int | None = None  # after so many, the next one fails the whole workload


def in_order_of_deletion(rows: Ints, pods: ControlledPods, siblings: Ints = NO_ROWS) -> Ints:
    """Sort pods as a ReplicaSet gives them up: those that are not ready, and then those on the most crowded nodes.

    A node's crowd is these pods and their `siblings`, which are those of the workload's other revisions.
    """
    rows = pods.shuffled(rows)
    _, node, crowd = np.unique(pods.nodes_of(np.append(rows, siblings)), return_inverse=True, return_counts=True)
    return rows[np.lexsort((-crowd[node[: len(rows)]], pods.is_ready(rows), pods.is_bound(rows)))]


def recreate(old: Ints, new: Ints, pods: ControlledPods) -> Iterator[bool]:
    """Delete the old pods, and create the new ones once all the old ones have stopped."""
    pods.delete(old)
    yield True
    while pods.is_bound(old).any():
        yield False
    pods.create(new)
    yield True


def one_at_a_time(old: Ints, new: Ints, awaited: Ints, pods: ControlledPods) -> Iterator[bool]:
    """Replace each pod once the one before it is ready again, and the first once the `awaited` pods are ready."""
    while not pods.is_ready(awaited).all():
        yield False
    for index in range(len(old)):
        yield from recreate(old[index : index + 1], new[index : index + 1], pods)
        while index + 1 < len(old) and not pods.is_ready(new[index : index + 1])[0]:
            yield False


def through_deployer(update: Update, deployer_pods: Mapping[str, Ints]) -> Update:
    """Return the update as OpenShift runs it: from a deployer pod, between the pods of its hooks."""

    def start(name: str, pods: ControlledPods) -> Iterator[bool]:
        pods.create(rows := deployer_pods.get(name, NO_ROWS))
        yield True
        while not pods.is_bound(rows).all():
            yield False

    def run(pods: ControlledPods) -> Iterator[bool]:
        yield from start(DEPLOYER, pods)
        yield from start("pre", pods)
        pods.delete(np.append(deployer_pods.get("pre", NO_ROWS), update.deleted))
        pods.create(update.created)
        yield from update.controller(pods) if update.controller else [True]
        yield from start("post", pods)
        pods.delete(np.concatenate(list(deployer_pods.values())))
        yield True

    return Update(
        controller=run, rolled_out=np.concatenate([update.created, update.rolled_out, *deployer_pods.values()])
    )


def updated_on_delete(workload: str) -> str:
    return f"{workload} is updated OnDelete, and is simulated as if someone deleted each of its outdated pods in turn"
