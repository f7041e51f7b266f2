"""What a workload's controller sees of the cluster, and the steps that several controllers share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.model.pod import PodSpec


class ControlledPods(Protocol):
    """The pods that a controller acts on, each named by its row. A pod is ready as soon as it has a node."""

    def create(self, rows: Ints) -> None: ...
    def delete(self, rows: Ints) -> None: ...
    def is_bound(self, rows: Ints) -> Mask: ...
    def is_ready(self, rows: Ints) -> Mask: ...
    def shuffled(self, rows: Ints) -> Ints: ...


class PodFactory(Protocol):
    """Reserves rows for pods of one template. They do not exist until a controller creates them."""

    spec: PodSpec

    def rows(self, count: int) -> Ints: ...
    def with_ordinals(self, ordinals: Sequence[int]) -> Ints: ...
    def on_nodes(self, names: Sequence[str]) -> Ints: ...


# A controller takes one step at a time, and yields whether it created or deleted a pod in that step.
Controller = Callable[[ControlledPods], Iterator[bool]]


class Update(NamedTuple):
    """What a controller does to bring a workload's pods in line with its spec."""

    created: Ints = NO_ROWS  # at once
    deleted: Ints = NO_ROWS  # at once
    controller: Controller | None = None  # does the rest, step by step
    rolled_out: Ints = NO_ROWS  # the pods that the controller must end up with


def in_order_of_deletion(rows: Ints, pods: ControlledPods) -> Ints:
    """Sort pods as a ReplicaSet gives them up: those that are not ready first, and the others in any order."""
    rows = pods.shuffled(rows)
    return rows[pods.is_ready(rows).argsort(kind="stable")]


def recreate(old: Ints, new: Ints, pods: ControlledPods) -> Iterator[bool]:
    """Delete the old pods, and create the new ones once all the old ones have stopped."""
    pods.delete(old)
    yield True
    while pods.is_bound(old).any():
        yield False
    pods.create(new)
    yield True
