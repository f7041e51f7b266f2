"""How many more jobs a Volcano queue admits, going by its capability and that of the queues above it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model.gangs import PodGroup
from exporter.model.kinds import VOLCANO_POD_GROUPS, VOLCANO_QUEUES
from exporter.model.quantity import format_units, to_units
from exporter.model.requests import in_units
from exporter.queues.admission import MAX_JOBS, Admissions, Batch
from exporter.queues.gangs import DEFAULT_VOLCANO_QUEUE
from exporter.queues.quota_tree import MAX_DEPTH
from exporter.queues.stops import Stop, StopReason

_ROOT = "root"  # which Volcano makes above all other queues


def _inqueue(groups: Catalog[PodGroup]) -> dict[str, Counter[str]]:
    """Return, by queue, what is set aside for the groups that it has let in and that do not run yet."""
    promised: dict[str, Counter[str]] = {}
    for group in groups:
        if group.status.phase == "Inqueue":
            queue = group.spec.queue or DEFAULT_VOLCANO_QUEUE
            promised.setdefault(queue, Counter()).update(in_units(group.spec.min_resources))
    return promised


def admit_in_volcano(name: str, requests: Mapping[str, int], counts: Sequence[int], snapshot: Snapshot) -> Admissions:
    """`requests` are those of one whole job."""
    queues, jobs, found = snapshot[VOLCANO_QUEUES], MAX_JOBS, Admissions(name)
    if set(queues.names()) - {name, _ROOT}:
        found.doubts.append("Volcano's shares between queues are not modelled, so the queue may admit fewer jobs")
    promised = snapshot[VOLCANO_POD_GROUPS].derived(_inqueue).get(name, Counter())
    for _ in range(MAX_DEPTH):
        if (queue := queues.get(name)) is None:
            jobs, found.stop = 0, Stop(StopReason.MISSING, f"the Volcano queue {name} does not exist", is_never=True)
            break
        if queue.status.state not in ("Open", ""):
            jobs, found.stop = 0, Stop(StopReason.STOPPED, f"the Volcano queue {name} is {queue.status.state}")
            break
        used = promised + Counter(in_units(queue.status.allocated))
        for resource, limit in queue.spec.capability.items():
            most = to_units(resource, limit)
            if (amount := requests.get(resource)) and (fitting := max(0, most - used[resource]) // amount) < jobs:
                message = f"the Volcano queue {name} has a capability of {format_units(resource, most)} {resource}"
                jobs, found.stop = fitting, Stop(StopReason.QUOTA, message, amount > most, resource=resource)
        if (name := queue.spec.parent) in ("", _ROOT):
            break
    found.batches += [Batch(jobs, counts)] if jobs else []
    return found
