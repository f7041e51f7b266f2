"""Fills a real control plane with the invented cluster, in a fraction of the time that the API would take.

One object of each recipe is created through the API. The rest are that object's stored bytes with the markers replaced,
put straight into etcd while the API server is down; it then serves them like any other.
"""

import base64
import itertools
import uuid

import urllib3

from tests.benchmarks import cluster, manifests
from tests.support.controlplane import ControlPlane

_PUTS_PER_REQUEST = 120  # etcd allows 128
_FOLDERS = {"Node": "minions", "PriorityClass": "priorityclasses", "DeviceClass": "deviceclasses"}


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Filler:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._pool = urllib3.PoolManager(timeout=120)
        self._stored: dict[tuple, tuple[bytes, bytes, bytes]] = {}  # key, value and uid
        plane.api.load([manifests.placeholder_class(), manifests.namespace()])

    def _etcd(self, method: str, body: dict) -> dict:
        response = self._pool.request("POST", f"{self._plane.etcd.url}/v3/kv/{method}", json=body)
        assert response.status == 200, response.data
        return response.json()

    def _learn(self, recipe: tuple) -> None:
        manifest = cluster.manifest_of(recipe)
        kind, metadata = manifest["kind"], manifest["metadata"]
        is_needed = kind in ("Namespace", "PriorityClass")
        if not is_needed:
            self._plane.api.load([manifest])
        uid = self._plane.api.get(kind, metadata["name"], manifests.NAMESPACE)["metadata"]["uid"]
        parts = ["/registry", _FOLDERS.get(kind, f"{kind.lower()}s"), metadata.get("namespace"), metadata["name"]]
        key = "/".join(filter(None, parts)).encode()
        value = base64.b64decode(self._etcd("range", {"key": _text(key)})["kvs"][0]["value"])
        self._stored[recipe] = key, value, uid.encode()
        if not is_needed:
            self._etcd("deleterange", {"key": _text(key)})

    def fill(self, stamps: list[cluster.Stamp]) -> None:
        for recipe in dict.fromkeys(stamp.recipe for stamp in stamps if stamp.recipe not in self._stored):
            self._learn(recipe)
        self._plane.kill_api_server()
        remaining = iter(stamps)
        while batch := list(itertools.islice(remaining, _PUTS_PER_REQUEST)):
            puts = []
            for stamp in batch:
                key, value, uid = self._stored[stamp.recipe]
                value = stamp.applied_to(value).replace(uid, str(uuid.uuid4()).encode())
                puts.append({"requestPut": {"key": _text(stamp.applied_to(key)), "value": _text(value)}})
            self._etcd("txn", {"success": puts})
        self._plane.etcd.compact()
        self._plane.start_api_server(timeout=900)  # it lists every pod itself before it is ready
