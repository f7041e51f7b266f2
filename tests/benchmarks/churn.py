"""A flood of events into the installed command. No real API server makes them this fast, so a stand-in replays them."""

import json
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from exporter.model.kinds import AUTOSCALER_STATUS, CLUSTER_KINDS, NODES, PODS, PROBES, SCENARIOS
from tests.benchmarks import cluster, manifests
from tests.benchmarks.figures import memory_mib, report
from tests.benchmarks.live import own_metric, patiently
from tests.support.exporter import Exporter
from tests.support.web import answers

_PROBES = 200
_INTERVAL = 5
_KINDS = {kind.path(): kind for kind in (*CLUSTER_KINDS, PROBES, SCENARIOS)}
_KINDS[AUTOSCALER_STATUS.path("kube-system")] = AUTOSCALER_STATUS
_PROBE_RESOURCE = {
    "name": PROBES.plural,
    "singularName": "",
    "kind": PROBES.name,
    "namespaced": True,
    "verbs": ["list", "watch"],
}
_GROUP_VERSION = {"version": "v1alpha1", "groupVersion": PROBES.api_version}
_DISCOVERY = {
    "/version": {"gitVersion": "v1.34.3"},
    "/api": {"versions": []},
    "/apis": {"groups": [{"name": PROBES.group, "preferredVersion": _GROUP_VERSION, "versions": [_GROUP_VERSION]}]},
    f"/apis/{PROBES.api_version}": {"resources": [_PROBE_RESOURCE]},
}


def _event(kind: str, body: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (kind.encode(), body)


class Replay(ThreadingHTTPServer):
    """Each round replaces a pod with one of a new workload, and now and then a node or a probe with a new one."""

    daemon_threads = True

    def __init__(self, nodes: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.nodes = nodes
        self.stamps = defaultdict(list)
        for stamp in cluster.stamps(nodes):
            self.stamps[stamp.kind].append(stamp)
        self.probes = deque(map(self._probe, range(_PROBES)))
        self.queued = defaultdict(deque)
        self.sent = self.wanted = 0
        self.pod_events = self._pod_events()

    def _probe(self, number: int) -> bytes:
        body = cluster.probe(number, self.nodes)
        body["metadata"] |= {"uid": str(number), "generation": 1, "resourceVersion": str(number + 1)}
        self.version = number + 1
        return json.dumps(body).encode()

    def _pod_events(self) -> Iterator[bytes]:
        pods = deque(self.stamps["Pod"])
        extra_node = None
        for turn in range(10**9):
            old = pods.popleft()
            app = old.values[manifests.APP]
            new = old._replace(values=old.values | {manifests.APP: f"{app[0]}{turn // (len(pods) + 1):02}{app[3:]}"})
            pods.append(new)
            body = new.json
            yield _event("DELETED", old.json)
            yield _event("ADDED", body.replace(b'"Running"', b'"Pending"'))
            yield _event("MODIFIED", body)
            if turn % 1000 == 0:
                if extra_node:
                    self.queued[NODES].append(_event("DELETED", extra_node.json))
                extra_node = self.stamps["Node"][0]._replace(
                    values=cluster.on_node(0) | {manifests.NODE: f"n{turn:09}"}
                )
                self.queued[NODES].append(_event("ADDED", extra_node.json))
            if turn % 5000 == 0:
                self.probes.append(self._probe(self.version))
                gone = json.loads(self.probes.popleft())
                gone["metadata"]["resourceVersion"] = str(self.version)
                self.queued[PROBES] += [_event("DELETED", json.dumps(gone).encode()), _event("ADDED", self.probes[-1])]

    def handle_error(self, *_) -> None:
        """The exporter hangs up on its watches when it ends."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_) -> None:
        pass

    def _send(self, body: bytes, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PATCH(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._send(b"{}", 404)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query, kind = dict(parse_qsl(url.query)), _KINDS.get(url.path)
        if kind is None:
            self._send(json.dumps(_DISCOVERY.get(url.path.rstrip("/"), {})).encode())
        elif "watch" in query:
            self._watch(kind, time.monotonic() + int(query["timeoutSeconds"]))
        else:
            self._list(kind, int(query.get("continue", 0)), int(query.get("limit", 10**6)))

    def _list(self, kind, start: int, limit: int) -> None:
        stamps = self.server.stamps[kind.name]
        items = list(self.server.probes) if kind is PROBES else [stamp.json for stamp in stamps[start : start + limit]]
        metadata = {"resourceVersion": str(self.server.version)}
        if start + limit < len(stamps):
            metadata["continue"] = str(start + limit)
        self._send(b'{"metadata":%s,"items":[%s]}' % (json.dumps(metadata).encode(), b",".join(items)))

    def _watch(self, kind, until: float) -> None:
        server = self.server
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while time.monotonic() < until:
            if kind is PODS and server.sent < server.wanted:
                event = next(server.pod_events)
                server.sent += 1
            elif server.queued[kind]:
                event = server.queued[kind].popleft()
            else:
                time.sleep(0.2)
                continue
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))  # a chunk per event, as the API server sends
        self.wfile.write(b"0\r\n\r\n")


def _kubeconfig(folder: str, port: int) -> Path:
    config = {
        "clusters": [{"name": "replay", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "replay", "user": {"token": "replay"}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
        "current-context": "replay",
    }
    path = Path(folder) / "kubeconfig"
    path.write_text(json.dumps(config))
    return path


def run(nodes: int) -> None:
    events = nodes * 200
    with Replay(nodes) as replay, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=replay.serve_forever, daemon=True).start()
        with Exporter(
            "--kubeconfig", _kubeconfig(folder, replay.server_port), "--interval", str(_INTERVAL)
        ) as exporter:
            patiently(lambda: answers(f"{exporter.url}/readyz"), "the exporter to be ready")
            cpu_before, started = own_metric(exporter, "process_cpu_seconds_total"), time.monotonic()
            replay.wanted = events
            memory, ages = defaultdict(float), []
            while replay.sent < events:
                quarter = 4 * replay.sent // events
                memory[quarter] = max(memory[quarter], memory_mib(exporter.process.pid, "VmRSS"))
                ages.append(time.time() - own_metric(exporter, "capacity_exporter_last_cycle_timestamp_seconds"))
                time.sleep(0.5)
            seconds = time.monotonic() - started
            time.sleep(2)  # for the events still in the socket, and the next reading of the CPU time
            cpu = own_metric(exporter, "process_cpu_seconds_total") - cpu_before
            assert not own_metric(exporter, 'capacity_exporter_watch_errors_total{kind="Pod"}'), exporter.logs()
        replay.shutdown()
    report(
        f"{events:,} pod events absorbed, with {_PROBES} probes every {_INTERVAL} s",
        events / seconds,
        "a s",
        at_least=5000,
    )
    report("  per CPU second of the exporter", events / cpu, "a s", at_least=5000)
    report("  the oldest answer meanwhile", max(ages), "s")
    for quarter, mib in sorted(memory.items()):
        report(f"  most memory in quarter {quarter + 1}", mib, "MiB")
