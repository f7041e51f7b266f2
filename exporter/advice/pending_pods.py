"""The remedies that `pending` offers for a group of pods."""

import numpy as np

from exporter.advice.cluster_changes import more_room, uncordon
from exporter.advice.need import Need, Remedy
from exporter.advice.pod_changes import pod_remedies
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model.config import AUTOSCALER
from exporter.whatif.pod_infos import candidate_of


def remedies_for(snapshot: Snapshot, rows: list[int]) -> list[Remedy]:
    """Return the remedies for like pods that the scheduler has refused. Those that place most come first."""
    need = Need(snapshot, snapshot, candidate_of(snapshot, rows[0]), np.array(rows, np.int64))
    try:
        room = more_room(need)
        if room and room.kind == AUTOSCALER:
            return [room]
        found = [uncordon(need), *pod_remedies(need)]
    except OverBudgetError:
        return []
    # Nobody should add nodes like a cordoned one before they have uncordoned it.
    if room and not (found[0] and snapshot.nodes.cordoned[snapshot.nodes.rows(room.details["nodes"])].any()):
        found.append(room)
    return sorted(filter(None, found), key=lambda remedy: -remedy.places)
