"""A throwaway etcd, and direct access to its keys."""

import base64
from pathlib import Path
from typing import Any

import urllib3

from tests.support.binaries import binary
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.web import answers


class Etcd:
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        peer = f"http://127.0.0.1:{free_port()}"
        self._pool = urllib3.HTTPConnectionPool("127.0.0.1", port, retries=False, timeout=60)
        self.process = Process(
            [
                binary("etcd"),
                f"--data-dir={folder / 'etcd'}",
                f"--listen-client-urls={self.url}",
                f"--advertise-client-urls={self.url}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--unsafe-no-fsync",
                f"--quota-backend-bytes={8 * 2**30}",  # room for the largest supported cluster
                "--election-timeout=500",  # which a lone member still waits out. A shorter one needs costly heartbeats
            ],
            folder / "etcd.log",
        )

    def wait_until_ready(self) -> None:
        self.process.wait_until(lambda: answers(f"{self.url}/health"), "etcd to start")

    def revisions(self) -> dict[str, str]:
        """Every Kubernetes object's key, with the revision of its last change."""
        span = {"key": _encode("/registry/"), "range_end": _encode("/registry0"), "keys_only": True}
        return {base64.b64decode(row["key"]).decode(): row["mod_revision"] for row in self._call("range", span)["kvs"]}

    def delete(self, key: str) -> None:
        self._call("deleterange", {"key": _encode(key)})

    def compact(self) -> None:
        """Forgets the history, as the API server has it do every five minutes."""
        self._call("compaction", {"revision": self._call("range", {"key": _encode("/")})["header"]["revision"]})

    def stop(self) -> None:
        self._pool.close()
        self.process.kill()

    def _call(self, method: str, body: dict[str, Any]) -> dict[str, Any]:
        response = self._pool.request("POST", f"/v3/kv/{method}", json=body)
        if response.status != 200:
            raise RuntimeError(f"etcd refused {method}: {response.data!r}")
        return response.json()


def _encode(key: str) -> str:
    return base64.b64encode(key.encode()).decode()
