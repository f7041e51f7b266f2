"""What a scrape says, from objects in to text out."""

import gzip
import re
from dataclasses import replace
from pathlib import Path

import yaml

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.files.loading import load_files
from exporter.fit import filters
from exporter.fit.rules import Reason
from exporter.model.kinds import NODES
from exporter.model.meta import convert
from exporter.outputs.reference import with_current_tables
from exporter.probes.series_budget import over_budget
from exporter.probes.spec import read_probe
from exporter.probes.status import content_of
from tests.support import objects
from tests.support.exporter import Metrics

ROOT = Path(__file__).parents[2]
CASE = ROOT / "tests" / "cases" / "seed-okd-88"
TEMPLATE = yaml.safe_load((CASE / "pod.yaml").read_text())


def probe(name="p", namespace="default", **spec):
    return read_probe(objects.probe(name, namespace, **{"template": TEMPLATE} | spec))


def service_of(*probes, **settings):
    service = Service(FixedSource(load_files([str(CASE / "cluster.yaml")]).state), Settings(**settings))
    service.use_probes(probes)
    return service


def scrape(service, *, zipped=False):
    service.loop.cycle_soon()
    service.loop.settle()
    body = b"".join(service.store.scrape(gzip=zipped))
    return (gzip.decompress(body) if zipped else body).decode()


def probe_lines(text):
    lines = (line for line in text.splitlines() if line.startswith("capacity_probe_") and "_timestamp_" not in line)
    return {
        re.sub(r'probe="p",probe_namespace="default",?', "", line).removeprefix("capacity_probe_").replace(",}", "}")
        for line in lines
    }


def test_every_series_of_a_probe():
    lines = probe_lines(scrape(service_of(probe(minHeadroom=10)), zipped=True))
    limits = {line for line in lines if line.startswith("node_limited_by")}
    assert len(limits) == 5
    assert lines - limits == {
        "schedulable_instances{} 88.0",
        "headroom_instances{} 88.0",
        "at_most_instances{} 88.0",
        "fitting_instances{} 88.0",
        "preempting_instances{} 88.0",
        'node_schedulable_instances{node="192.168.124.120"} 43.0',
        'node_schedulable_instances{node="192.168.124.214"} 45.0',
        'limited_by{reason="InsufficientResource",resource="cpu"} 1.0',
        'info{severity="warning",workload_kind="",workload_name=""} 1.0',
        'rejected_nodes{reason="InsufficientResource",resource="cpu"} 2.0',
        'rejected_nodes{reason="UntoleratedTaint",resource=""} 3.0',
        'nodes{resource="",status="HasRoom"} 2.0',
        'nodes{resource="",status="UntoleratedTaint"} 3.0',
        'rank{cause="",pool="",problem="",state="Ok"} 7000001.0',
        'rejections_total{reason="UntoleratedTaint",resource=""} 3.0',
        'evaluations_total{result="success"} 1.0',
        'evaluations_total{result="error"} 0.0',
        "ready{} 1.0",
        'state{state="Ok"} 1.0',
        "exact{} 1.0",
        'requests{resource="cpu",unit="core"} 0.15',
        'requests{resource="memory",unit="byte"} 104857600.0',
        'required_instances{source="spec"} 10.0',
        'largest_request{resource="cpu",unit="core"} 6.8',
        'largest_request{resource="memory",unit="byte"} 32212254720.0',
    }


def test_a_bad_probe_has_no_count():
    assert probe_lines(scrape(service_of(probe(minHeadroom=-1)))) == {
        'state{state="NotReady"} 1.0',
        'rank{cause="InvalidSpec",pool="",problem="The probe\'s spec or its workload is invalid.",'
        'state="NotReady"} 4000001.0',
        "ready{} 0.0",
        'info{severity="warning",workload_kind="",workload_name=""} 1.0',
        'evaluations_total{result="success"} 0.0',
        'evaluations_total{result="error"} 1.0',
    }


def test_values_and_labels_follow_the_cluster_and_stay_text():
    service = service_of(probe(groupBy=["pool"]))
    state, odd = service.store.stats.source.state, 'a%s"} 0.0\nprobe="",probe_namespace=""\\%'
    scrape(service)
    state.remove(NODES, "", "192.168.124.120")
    for cpu, copies in (("300m", 2), ("450m", 3)):
        room = {"allocatable": {"cpu": cpu, "memory": "1Gi", "pods": 9}}
        state.put(NODES, convert({"metadata": {"name": odd, "labels": {"pool": odd}}, "status": room}, NODES.view))
        metrics = Metrics(scrape(service))
        assert metrics.by("node", "capacity_probe_node_schedulable_instances") == {"192.168.124.214": 45, odd: copies}
        (labels,) = (labels for labels, _ in metrics.series("capacity_probe_node_limited_by", node=odd))
        assert (labels["pool"], labels["probe"]) == (odd, "p")
        assert metrics.by("domain", "capacity_probe_domain_schedulable_instances") == {"": 45, odd: copies}


def test_whole_probes_lose_their_node_series_visibly():
    service = service_of(
        probe("a", "big"), probe("b", "big"), probe("a", "small"), probe(perNodeMetrics=False), max_node_series=5
    )
    metrics = Metrics(scrape(service))
    kept = {
        (labels["probe_namespace"], labels["probe"])
        for labels, _ in metrics.series("capacity_probe_node_schedulable_instances")
    }
    assert kept == {("big", "a"), ("small", "a")}
    assert metrics.value("capacity_exporter_omitted_node_series") == 2 + 3 * 5
    assert "--max-node-series" in content_of(service.store.published.results["big", "b"])["notes"][0]


def test_a_namespace_loses_its_nodes_reasons_before_their_copies_and_costs_no_other_its_own():
    probes = [*(probe(name, "big") for name in "abc"), probe("a", "small")]
    metrics = Metrics(scrape(service := service_of(*probes, max_node_series=18)))

    def kept(name):
        return {f"{labels['probe_namespace']}/{labels['probe']}" for labels, _ in metrics.series(name)}

    copies, reasons = "capacity_probe_node_schedulable_instances", "capacity_probe_node_limited_by"
    assert (kept(copies), kept(reasons)) == ({"big/a", "big/b", "big/c", "small/a"}, {"big/a", "small/a"})
    assert len(metrics.series(copies)) + len(metrics.series(reasons)) == 18
    assert "each node's reason" in content_of(service.store.published.results["big", "b"])["notes"][0]


def test_the_namespace_using_most_gives_way_first():
    series = {("a", "1"): 10, ("b", "1"): 4, ("b", "2"): 4, ("b", "3"): 4, ("c", "1"): 1}
    assert over_budget(series, 23) == set()
    assert over_budget(series, 22) == {("b", "3")}
    assert over_budget(series, 18) == {("b", "3"), ("a", "1")}
    assert over_budget(series, 0) == series.keys()


def test_counters_of_resources_that_edits_left_behind_are_bounded():
    service = service_of()
    for number in range(100):
        container = {"name": "c", "resources": {"limits": {f"a.io/r{number}": 1}}}
        service.use_probes([replace(probe(template={"spec": {"containers": [container]}}), generation=number)])
        text = scrape(service)
    counters = Metrics(text).by("resource", "capacity_probe_rejections_total")
    assert (len(counters), counters[""], counters["a.io/r99"]) == (64, 300, 2)


def test_the_reference_is_current_and_names_every_reason():
    page = (ROOT / "docs" / "metrics.md").read_text()
    assert page == with_current_tables(page), "run `make generate`"
    labels = {
        each.label
        for module in vars(filters).values()
        for each in getattr(module, "__dict__", {}).values()
        if isinstance(each, Reason)
    }
    assert len(labels) > 10
    assert [label for label in labels if f"`{label}`" not in page] == []
