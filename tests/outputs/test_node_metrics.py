"""The series that say which nodes have room, why the others have none, and which probe is worst."""

import pytest

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.probes.spec import read_probe
from tests.outputs.test_metrics import scrape
from tests.support import objects as o
from tests.support.exporter import Metrics
from tests.support.generated.product import KINDS, state_of, view_of

GENERAL = {"pool": "general"}
NODES = [
    o.node("a", "4", "x", labels=GENERAL),
    o.node("b", "4", "y", memory="3Gi", labels=GENERAL),
    o.node("cordoned", "4", "y", labels=GENERAL, unschedulable=True),
    o.node("gpu", "4", "x", labels={"pool": "gpu"}, taints=[{"key": o.GPU, "effect": "NoSchedule"}]),
    o.node("small", "500m", memory="1Gi"),
]
POD = o.template(containers=[o.container(cpu="1", memory="2Gi")])


class Served:
    def __init__(self, cluster, *probes):
        self.state = state_of(cluster)
        self.service = Service(FixedSource(self.state), Settings())
        self.service.use_probes(list(map(read_probe, probes)))

    def metrics(self, *added):
        for manifest in added:
            self.state.put(KINDS[manifest["kind"]], view_of(manifest))
        return Metrics(scrape(self.service))


def by_reason(metrics, name, label):
    return {f"{labels[label]} {labels['resource']}".strip(): value for labels, value in metrics.series(name)}


def test_the_nodes_by_status_follow_the_cluster_and_the_counter_adds_up_those_that_refuse():
    served = Served(NODES, o.probe(template=POD))
    always = {"NodeUnschedulable": 1, "UntoleratedTaint": 1}

    before, after = served.metrics(), served.metrics(o.running("load", "a", "4"))

    # The node that is small in both cpu and memory is counted once.
    assert by_reason(before, "capacity_probe_nodes", "status") == always | {"HasRoom": 2, "InsufficientResource cpu": 1}
    assert by_reason(after, "capacity_probe_nodes", "status") == always | {"HasRoom": 1, "InsufficientResource cpu": 2}
    assert by_reason(after, "capacity_probe_rejections_total", "reason") == {
        "NodeUnschedulable": 2,
        "UntoleratedTaint": 2,
        "InsufficientResource cpu": 1 + 2,
    }


def test_every_node_has_its_zone_its_pool_and_what_stops_its_next_copy():
    series = Served(NODES, o.probe(template=POD)).metrics().series("capacity_probe_node_limited_by")

    assert {row["node"]: (row["zone"], row["pool"], row["reason"], row["resource"]) for row, _ in series} == {
        "a": ("x", "general", "InsufficientResource", "cpu"),
        "b": ("y", "general", "InsufficientResource", "memory"),
        "cordoned": ("y", "general", "NodeUnschedulable", ""),
        "gpu": ("x", "gpu", "UntoleratedTaint", ""),
        "small": ("", "", "InsufficientResource", "cpu"),
    }
    assert [value for _, value in series] == [1] * 5


@pytest.mark.parametrize(
    ("spec", "reason"),
    [({"priorityClassName": "gone"}, "Admission"), (o.mounting("gone"), "ClaimUnavailable")],
)
def test_a_pod_that_fails_as_a_whole_is_refused_by_every_node(spec, reason):
    metrics = Served(NODES, o.probe(template=o.template(**spec))).metrics()

    assert by_reason(metrics, "capacity_probe_nodes", "status") == {"HasRoom": 0, reason: 5}
    assert [labels["reason"] for labels, _ in metrics.series("capacity_probe_node_limited_by")] == [reason] * 5


def test_without_per_node_metrics_only_the_nodes_by_status_remain():
    metrics = Served(NODES, o.probe(template=POD, perNodeMetrics=False)).metrics()

    assert not [sample for sample in metrics.samples if "node" in sample.labels]
    assert sum(by_reason(metrics, "capacity_probe_nodes", "status").values()) == 5


def test_the_rank_orders_probes_as_the_page_does_and_its_labels_change_only_with_the_cause():
    served = Served(
        NODES,
        o.probe("roomy", template=POD, minHeadroom=1),
        o.probe("low", template=POD, minHeadroom=50),
        o.probe("minor", template=POD, minHeadroom=99, severity="Info"),
        o.probe("invalid", minHeadroom=1),
        o.probe("mistaken", template=POD, groupBy=["zone"]),
        o.probe("tight", template=POD, minHeadroom=4),
    )

    def ranked(metrics):
        return [labels for labels, _ in sorted(metrics.series("capacity_probe_rank"), key=lambda series: series[1])]

    rows = ranked(served.metrics())
    assert [row["probe"] for row in rows] == ["low", "invalid", "minor", "mistaken", "tight", "roomy"]
    assert [row["probe"] for row in rows] == [
        result.probe.name for result in served.service.store.published.worst_first
    ]
    assert (rows[0]["state"], rows[0]["cause"], rows[0]["pool"]) == ("Low", "NodesFull", "general")
    assert rows[0]["problem"] == "Pool general is short of cpu. Some nodes that the pod could use are cordoned."
    assert (rows[-1]["cause"], rows[-1]["pool"], rows[-1]["problem"]) == ("", "general", "")
    assert ranked(served.metrics(o.running("load", "a", "1"))) == rows
