"""One next step, and the command that tells more."""

from typing import NamedTuple

from exporter.probes.spec import Probe


class Step(NamedTuple):
    text: str
    command: str = ""


def details_command(probe: Probe) -> str:
    """Return the command that shows the rest. It needs rights of the reader's own, and so may quote the template."""
    if probe.is_discovered:
        return f"capacity-exporter check -n {probe.namespace} --workload {probe.name} --verbose"
    return f"kubectl describe cprobe -n {probe.namespace} {probe.name}"
