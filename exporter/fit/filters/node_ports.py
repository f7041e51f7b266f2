"""NodePorts: a host port serves one pod per node."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeCap, Reason, Rule
from exporter.model.features import SIDECAR_HOST_PORTS
from exporter.model.pod import ANY_ADDRESS

TAKEN = Reason("HostPortConflict", "node(s) didn't have free ports for the requested pod ports")
REASONS = (TAKEN,)


def rules(state: CycleState) -> Iterator[Rule]:
    of_sidecars = state.snapshot.version.has(SIDECAR_HOST_PORTS)
    wanted = state.pod.spec.host_ports(of_sidecars=of_sidecars)
    if not wanted:
        return
    table = state.snapshot.pods.table
    held = table.shapes.host_ports(of_sidecars=of_sidecars)
    clashing = {
        shape
        for port in wanted
        for address, shape in held.get((port.protocol, port.port), ())
        if address == port.address or ANY_ADDRESS in (address, port.address)
    }
    free = state.held(table.shaped(clashing)) == 0
    yield NodeCap(
        TAKEN,
        free.astype(np.int64),
        lambda node: f"the port is held by {'one of the counted pods' if free[node] else 'an existing pod'}",
    )
