"""One probe, or one HTTP client, cannot hurt another."""

import json
import socket
import time
from contextlib import ExitStack, suppress

import urllib3

from tests.end_to_end.live.cluster import COUNT, NEVER, READY, complaints, condition, records
from tests.end_to_end.live.objects import node, probe, template
from tests.support.manifests import write_objects
from tests.support.objects import container
from tests.support.waiting import PATIENCE, wait_until

PER_NODE = "capacity_probe_node_schedulable_instances"


def test_a_deeply_nested_probe_and_a_huge_one_hurt_no_other(cluster, serve):
    plane, depth = cluster.plane, 9900
    exporter = serve(NEVER)
    # As text, since Python's own JSON stops at a few hundred levels.
    deep = json.dumps(probe("deep", template=template(x="@"))).replace('"@"', "[" * depth + "]" * depth)
    with urllib3.PoolManager(ca_certs=str(plane.ca_file), timeout=PATIENCE) as pool:
        headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}
        created = pool.request("POST", plane.url + cluster.api.path("CapacityProbe"), body=deep, headers=headers)
    assert created.status == 201, created.data[:500]
    cluster.api.create(probe("huge", template=template(containers=[container() | {"args": ["x" * 2**20]}])))
    cluster.api.create(probe("later"))

    cluster.wait_for_status("later", schedulableInstances=88)
    assert "larger than the limit" in condition(cluster.wait_for_status("huge"), "Ready")["message"]

    def message() -> str:
        time.sleep(1)  # each look costs the API server and kubectl the whole depth
        return plane.kubectl("get", "cprobe", "deep", "-o=jsonpath={.status.message}").stdout

    assert "levels deep" in wait_until(message)
    assert exporter.metrics().by("probe", READY) == {"web": 1, "later": 1, "deep": 0, "huge": 0}
    cluster.assert_as_if_fresh(exporter, 88)
    assert not any("exception" in each for each in records(exporter))


def test_past_max_node_series_the_heaviest_namespace_loses_whole_probes(cluster, serve):
    cluster.api.load([probe(name, "greedy") for name in "abc"])  # each has two series of copies, and five of reasons
    exporter = serve("--max-node-series=5")
    metrics = exporter.metrics()
    assert sorted(labels["probe"] for labels, _ in metrics.series(PER_NODE)) == ["a", "a", "web", "web"]
    assert metrics.value("capacity_exporter_omitted_node_series") == 2 * 2 + 4 * 5
    assert metrics.by("probe", COUNT) == dict.fromkeys(("a", "b", "c", "web"), 88)
    assert "--max-node-series" in cluster.wait_for_status("c", "greedy")["notes"][0]

    cluster.api.delete("CapacityProbe", "a", "greedy")
    cluster.api.delete("CapacityProbe", "b", "greedy")
    exporter.wait_for("capacity_exporter_omitted_node_series", 2 * 5)  # only the reasons
    wait_until(lambda: "each node's reason" in cluster.status("c", "greedy")["notes"][0])


def test_idle_and_slow_clients_do_not_block_a_scrape(start_exporter, tmp_path):
    # A scrape of about 8 MB, which is more than the kernel buffers for a client that does not read.
    nodes = [node(f"{number}-{'n' * 50}") for number in range(200)]
    probes = [probe(f"{number}-{'p' * 240}") for number in range(100)]
    exporter = start_exporter("--from", write_objects(tmp_path / "cluster.yaml", [*nodes, *probes, probe()]), NEVER)
    exporter.wait_until_ready()
    host, port = exporter.address.split(":")
    request = b"GET /metrics HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"

    def received(client: socket.socket) -> bytes:
        parts = []
        with suppress(ConnectionResetError):
            while part := client.recv(1 << 20):
                parts.append(part)
        return b"".join(parts)

    with ExitStack() as stack:

        def connect(sends: bytes) -> socket.socket:
            client = stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
            client.sendall(sends)
            return client

        idle = [connect(request[: number % 2 * 20]) for number in range(600)]  # past the cap; some stop mid-request
        slow = [connect(request) for _ in range(20)]
        for client in slow:
            assert client.recv(1, socket.MSG_PEEK)  # its answer has begun
        assert exporter.status("/healthz") == 200
        whole = received(connect(request))
        assert f'{COUNT}{{probe="web",probe_namespace="default"}} 2000'.encode() in whole
        assert b"capacity_exporter_build_info" in whole  # which comes last
        head, _, body = whole.partition(b"\r\n\r\n")
        assert f"Content-Length: {len(body)}".encode() in head.splitlines()  # no piece is lost or sent twice

        # The oldest gave way, so that descriptors and memory stay bounded.
        assert received(idle[0]) == b""
        assert b"capacity_exporter_build_info" not in received(slow[0])
        assert b"capacity_exporter_build_info" in received(slow[-1])
        assert received(connect(request.replace(b"GET", b"HEAD"))).endswith(b"\r\n\r\n")
    assert complaints(exporter) == []
