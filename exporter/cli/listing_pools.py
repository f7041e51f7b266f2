"""What `pools` does."""

from __future__ import annotations

from exporter.cli.printing import print_data, print_text, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import NO_ROWS
from exporter.cluster.nodes import NodeTable
from exporter.cluster.topology import ZONE, Topology
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.words import did_you_mean
from exporter.outputs.flavors_report import flavors_data, flavors_text
from exporter.outputs.pools_report import BY_NODE, pools_data, pools_text
from exporter.pools.usage import cluster_usage
from exporter.queues.flavor_room import flavor_rooms


def _domains(by: str, nodes: NodeTable) -> Topology:
    if by == BY_NODE:
        return nodes.by_name
    if by != ZONE and by not in nodes.label_keys:
        advice = did_you_mean(by, ("zone", BY_NODE, *nodes.label_keys), otherwise="give zone, node or a label's key")
        raise InputError(f"--by: no node has the label {shown(by)}{advice}")
    return nodes.topology(by)


def list_pools(
    files: tuple[str, ...],
    *,
    by: str | None,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
    config: ClusterConfig,
) -> None:
    reader, by = ClusterReader(kubeconfig, context, files, config), ZONE if by == "zone" else by
    snapshot = reader.read((kinds.NODES, kinds.PODS, *kinds.POOL_SOURCES), lambda _: NO_ROWS)
    usage = cluster_usage(snapshot, None if by is None else _domains(by, snapshot.nodes))
    for doubt in usage.doubts:
        warn(f"the pools may be fuller than shown: {doubt}")
    if files and len(snapshot.nodes) and not snapshot.pods.used("pods").any():
        warn("the files have no running pods, so every pool looks empty")
    rooms = flavor_rooms(snapshot)
    if output:
        print_data(pools_data(usage, by) | flavors_data(rooms), output)
    else:
        print_text("\n\n".join(filter(None, (pools_text(usage, by), flavors_text(rooms)))))
