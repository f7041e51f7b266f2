"""How full each pool is, as the `pools` command and the metrics tell it."""

import json
import math

import pytest
import yaml

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.files.loading import load_files
from exporter.model.kinds import NODE_POOLS
from exporter.outputs.pages import Pages
from exporter.pools.addable import addable_by_pool
from tests.support.checking import run_pools
from tests.support.exporter import Metrics
from tests.support.manifests import write_objects
from tests.support.objects import GPU, ZONE, container, node, pending, running, workload
from tests.support.pools import INSTANCE_TYPE, NODE_POOL, capacity_pool, group, members, node_pool, status

GI = 2**30
GENERAL = {"pool": "general"}


def worker(name, cpu="16", zone=None, memory="64Gi", **more):
    return node(name, cpu, zone, memory=memory, **{"labels": GENERAL} | more)


def pods(on, count, cpu, memory, more=None, **fields):
    containers = [container(cpu=cpu, memory=memory, **more or {})]
    return [running(f"{on}-{cpu}-{memory}-{n}".lower(), on, containers=containers, **fields) for n in range(count)]


class Pools:
    def __init__(self, folder):
        self.folder = folder

    def file(self, objects):
        return str(write_objects(self.folder / "cluster.json", objects))

    def run(self, objects, *flags):
        return run_pools("--from", self.file(objects), *flags)

    def __call__(self, objects, *flags):
        result = self.run(objects, *flags, "-o", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)["pools"]

    def growth(self, objects, *flags):
        """Each pool's scaling, and the cores that it can add."""
        found = self(objects, *flags)
        return {pool["name"]: (pool["scaling"], pool["addable"] and pool["addable"].get("cpu")) for pool in found}

    def service(self, objects):
        return Service(FixedSource(load_files([self.file(objects)]).state), Settings())


@pytest.fixture
def pools(tmp_path):
    return Pools(tmp_path)


def scraped(service):
    service.use_probes([])
    service.loop.cycle_soon()
    service.loop.settle()
    return Metrics(b"".join(service.store.scrape(gzip=False)).decode())


def test_a_pool_that_runs_out_of_cpu_cannot_use_most_of_its_memory(pools):
    cluster = [worker("a"), *pods("a", 15, "1", "800Mi")]
    (pool,) = pools(cluster)
    assert pool["allocatable"] == {"cpu": 16, "memory": 64 * GI, "pods": 110}
    assert pool["requested"] == {"cpu": 15, "memory": 12_000 * 2**20, "pods": 15}
    assert pool["free"] == {"cpu": 1, "memory": 64 * GI - 12_000 * 2**20, "pods": 95}
    assert pool["unusable"] == {"cpu": 0, "memory": 64 * GI - 12_800 * 2**20, "pods": 94}
    assert pools.run(cluster).stdout.splitlines()[:3] == [
        "POOL     NODES  RESOURCE  ALLOCATABLE  REQUESTED     FREE    UNUSABLE",
        "general  1      cpu       16           15 (94%)      1       0 (0%)",
        "general         memory    64Gi         11.7Gi (18%)  52.3Gi  51.5Gi (80%)",
    ]
    assert yaml.safe_load(pools.run(cluster, "-o", "yaml").stdout)["pools"] == [pool]


CROSSED = [*pods("a", 16, "1", "1Gi"), *pods("b", 16, "250m", "4Gi")]
TAINT = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
SOFT = {"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}
EVEN = [worker("a"), *pods("a", 4, "1", "4Gi")]


@pytest.mark.parametrize(
    ("cluster", "cpu", "memory"),
    [
        pytest.param([*EVEN, worker("b")], 0, 0, id="pods of the nodes' shape"),
        pytest.param([worker("a"), worker("b"), *CROSSED], 12, 48, id="each node runs out of something else"),
        pytest.param([worker("a"), *pods("a", 1, "6", "24Gi")], 4, 16, id="a gap that no pod fits in"),
        pytest.param([worker("a", pods=10), *EVEN[1:]], 6, 24, id="pod slots run out"),
        pytest.param([*EVEN, worker("b", unschedulable=True)], 16, 64, id="cordoned"),
        pytest.param([*EVEN, worker("b", taints=[TAINT])], 16, 64, id="not ready"),
        pytest.param([*EVEN, worker("b", taints=[SOFT, TAINT | {"key": "team"}])], 0, 0, id="other taints"),
        pytest.param([*EVEN, *pods("a", 1, "4", "0", owner="DaemonSet")], 0, 16, id="a daemon does not multiply"),
        pytest.param([worker("a"), *pods("a", 1, "4", "0", owner="DaemonSet")], 0, 0, id="no workload"),
        pytest.param([*EVEN, node("b", "16"), *pods("b", 1, "1", "1Gi")], 0, 0, id="another pool's mix"),
    ],
)
def test_what_is_unusable(pools, cluster, cpu, memory):
    unusable = pools(cluster)[0]["unusable"]
    assert (unusable["cpu"], unusable["memory"] / GI) == (cpu, memory)


def test_gpus_strand_cpu_only_on_the_nodes_that_have_them(pools):
    with_gpus = [worker("a", more={GPU: "2"}), *pods("a", 1, "2", "8Gi", {GPU: "1"})]
    first, second = pools([*with_gpus, worker("b"), *pods("b", 1, "1", "4Gi")], "--by", "node")
    assert (first["node"], first["free"][GPU], first["unusable"][GPU], first["unusable"]["cpu"]) == ("a", 1, 0, 12)
    assert (second["node"], second["allocatable"][GPU], second["unusable"]["cpu"]) == ("b", 0, 0)


def test_the_table_has_idle_gpus_and_not_disk_space_that_no_pod_requests(pools):
    offered = {GPU: "2", "ephemeral-storage": "9Gi", "hugepages-2Mi": "0", "attachable-volumes-aws-ebs": "39"}
    cluster = [worker("a", more=offered), *pods("a", 1, "1", "4Gi", {"tenant.example/made-up": "1"})]
    assert set(pools(cluster)[0]["allocatable"]) == {"cpu", "memory", "pods", GPU, "ephemeral-storage"}
    text = pools.run(cluster).stdout
    assert (GPU in text, "ephemeral-storage" in text) == (True, False)


def test_only_pods_that_hold_a_node_count_and_an_overcommitted_node_takes_no_room_from_another(pools):
    finished = [running(phase.lower(), "b") | {"status": {"phase": phase}} for phase in ("Succeeded", "Failed")]
    leaving = running("leaving", "b", "2", meta={"deletionTimestamp": "2020-01-01T00:00:00Z"})
    others = [*finished, leaving, pending("waiting"), running("lost", "gone"), running("huge", "a", "20")]
    (pool,) = pools([worker("a"), worker("b"), *others])
    assert (pool["requested"]["cpu"], pool["requested"]["pods"], pool["free"]["cpu"]) == (22, 2, 14)


def test_pools_are_split_and_priced(pools, tmp_path):
    def typed(name, zone, size, **labels):
        return worker(name, zone=zone, labels=GENERAL | {INSTANCE_TYPE: size} | labels)

    cluster = [typed("a1", "a", "M", spot="yes"), typed("a2", "a", "M"), typed("b1", "b", "L"), node("alone")]
    cluster += [node("master", labels={"node-role.kubernetes.io/control-plane": ""})]
    (types := tmp_path / "types.yaml").write_text("- {name: M, cpu: 16, memory: 64Gi, price: 0.1}")

    def listed(*flags, more="pricePerHour"):
        found = pools(cluster, "--node-types", types, *flags)
        return [(pool["name"], pool["zone"], pool["nodes"], pool[more]) for pool in found]

    assert listed() == [("control-plane", None, 1, None), ("general", None, 3, None), ("", None, 1, None)]
    assert listed("--by", "zone")[1:3] == [("general", "a", 2, 0.2), ("general", "b", 1, None)]
    assert listed("--by", ZONE) == listed("--by", "zone")
    assert listed("--by", "spot", more="labels")[1:3] == [
        ("general", "a", 1, {"spot": "yes"}),
        ("general", None, 2, {"spot": ""}),
    ]
    mistake = pools.run(cluster, "--by", "zones")
    assert (mistake.exit_code, "did you mean zone?" in mistake.stderr) == (2, True)


def test_names_cannot_steer_the_terminal(pools):
    text = pools.run([worker("a", zone="\x1b[2J", labels={"pool": "a\nb"}, unschedulable=True)], "--by", "zone").stdout
    assert ("\x1b" in text, text.count("a\\nb")) == (False, 4)


# A node of size M has 3.9 allocatable cores out of 4.
ZONAL = [*members("a", zone="a", labels=GENERAL), *members("b", zone="b", labels=GENERAL)]
KARPENTER = members("spot", key=NODE_POOL)


@pytest.mark.parametrize(
    ("cluster", "flags", "expected"),
    [
        pytest.param([], (), ("Fixed", 0), id="no autoscaler"),
        pytest.param([status(group("a", 1, 3), group("b", 1, 2))], (), ("Limited", 11.7), id="a group in each zone"),
        pytest.param([status(group("a", 1, 3, target=3), group("b", 1, 1))], (), ("Limited", 7.8), id="on order"),
        pytest.param(
            [status(group("a", 1, 9), group("b", 1, 9))], ("--max-nodes-total=4",), ("Limited", 7.8), id="shared limit"
        ),
        pytest.param(
            [status(group("a", 1, 9), group("b", 1, 9)), capacity_pool(nodeSelector=GENERAL, limits={"nodes": 3})],
            (),
            ("Limited", 3.9),
            id="a cap over both",
        ),
        pytest.param(
            [status(group("a", 1, 9, scale_up="Backoff"), group("b", 1, 2))], (), ("Limited", 3.9), id="one in backoff"
        ),
        pytest.param([status(group("a", 1, 9, scale_up="Backoff"))], (), ("Blocked", 0), id="blocked"),
        pytest.param(
            [status(group("a", 1, 9), minutes_ago=60)], ("--max-status-age=5m",), ("Unknown", None), id="stale status"
        ),
        pytest.param([status(group("other", 2, 9))], (), ("Unknown", None), id="a group that cannot be tied"),
        pytest.param([*members("c"), status(group("c", 1, 2), group("idle", 0, 9))], (), ("Fixed", 0), id="idle group"),
    ],
)
def test_how_far_a_pool_can_grow(pools, cluster, flags, expected):
    """The statuses date from when the tests were collected, so their age counts only where a case says so."""
    assert pools.growth([*ZONAL, *cluster], "--max-status-age=0", *flags)["general"] == expected


def test_a_group_without_nodes_adds_to_the_pool_of_its_next_node(pools):
    described = {"labels": GENERAL, "allocatable": {"cpu": "2", "memory": "8Gi"}}
    cluster = [*ZONAL, status(group("a", 1, 2), group("c", 0, 3)), capacity_pool("c", group="c", node=described)]
    (pool,) = pools(cluster)
    assert (pool["groups"], pool["addable"]["cpu"]) == (["a", "c"], 9.9)


def test_karpenters_limits_count_capacity_and_may_be_absent(pools):
    assert pools.growth([*KARPENTER, node_pool("spot", {"cpu": "16"})]) == {"spot": ("Limited", 11.7)}
    unlimited = [*KARPENTER, node_pool("spot"), node_pool("unused"), worker("fixed")]
    assert pools.growth(unlimited) == {"spot": ("Unlimited", {}), "general": ("Fixed", 0)}
    assert "no limit" in pools.run(unlimited).stdout
    assert scraped(pools.service(unlimited)).value("capacity_pool_addable", pool="spot", resource="cpu") == math.inf


def test_a_pool_is_not_fixed_while_an_autoscalers_objects_cannot_be_read(pools):
    state = load_files([pools.file(KARPENTER)]).state
    state.mark_unreadable(NODE_POOLS)
    assert addable_by_pool(state.snapshot(), ["cpu"])["spot"][:2] == ("Unknown", None)


def test_the_metrics_have_the_commands_figures(pools):
    cluster = [*ZONAL, status(group("a", 1, 3), group("b", 1, 2)), worker("c", labels={}, more={GPU: "1"})]
    cluster += [*pods("c", 2, "1", "1Gi"), *pods("c", 1, "3", "0", priority=-1)]
    metrics, parts = scraped(pools.service(cluster)), pools(cluster, "--by", "zone")
    assert len(parts) == 3
    for part in parts:
        for field in ("allocatable", "requested", "unusable"):
            labels = {"pool": part["name"], "zone": part["zone"] or ""}
            assert metrics.by("resource", f"capacity_pool_{field}", **labels) == part[field]
    assert metrics.by("unit", "capacity_pool_placeholder_requested") == {"core": 3, "integer": 1}
    assert metrics.by("pool", "capacity_pool_addable", resource="cpu") == {"general": 11.7, "": 0}
    assert metrics.by("pool", "capacity_pool_scaling", state="Fixed") == {"": 1}


def test_the_largest_pools_keep_their_series_and_resources_are_bounded(pools, monkeypatch):
    monkeypatch.setattr("exporter.outputs.published_usage.MAX_POOL_SERIES", 10)
    cluster = [*ZONAL, *(worker(f"n{number}", labels={"pool": f"own-{number}"}) for number in range(4))]
    metrics = scraped(pools.service(cluster))
    assert set(metrics.by("pool", "capacity_pool_scaling")) == {"general", "own-0"}
    assert (len(metrics.series("capacity_pool_requested")), metrics.value("capacity_exporter_omitted_pools")) == (9, 3)

    many = [worker("a", more={f"a.io/r{n:02}": "1" for n in range(50)}), *pods("a", 1, "1", "0", {"a.io/r49": "1"})]
    (pool,) = pools(many)
    assert (len(pool["requested"]), pool["requested"]["a.io/r49"]) == (32, 1)
    assert "are left out: a.io/r28" in pools.run(many).stdout


def test_missing_pods_never_read_as_free_room(pools):
    assert "no running pods" in pools.run([worker("a")]).stderr
    service = pools.service(EVEN)
    service.store.stats.source.state.gaps = ("the dump lacks some pods",)
    metrics = scraped(service)
    assert (metrics.series("capacity_pool_requested"), metrics.value("capacity_exporter_omitted_pools")) == ([], 1)
    assert "fuller than shown: the dump lacks some pods" in Pages(service.store).pools_html(1)

    partial = workload("Deployment", status={"readyReplicas": 9})
    result = pools.run([*EVEN, partial], "-o", "json")
    assert (json.loads(result.stdout)["complete"], "fuller than shown" in result.stderr) == (False, True)


def test_a_stale_exporter_has_no_figures(pools, monkeypatch):
    service = pools.service(EVEN)
    assert scraped(service).value("capacity_pool_requested", resource="cpu") == 4
    monkeypatch.setattr(FixedSource, "is_stale", True)
    assert "capacity_pool_" not in scraped(service).text
    assert "no current view" in Pages(service.store).pools_html(1)
