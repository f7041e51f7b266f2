"""Requests about CapacityProbes. The exporter's only writes are here: a probe's status, and Events."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from exporter.model.kinds import PROBES
from exporter.sources.connection import Connection, decode
from exporter.sources.listing import pages

Body = dict[str, Any]

_PAGE_SIZE = 50  # a probe can be as large as etcd allows
_WRITE_SECONDS = 10


class ProbeApi:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def pages(self) -> Iterator[tuple[str, Iterator[Body]]]:
        """The list's resourceVersion, with each page's probes."""
        for page in pages(self.connection, PROBES, _PAGE_SIZE, timeout=20):
            yield page.metadata.resource_version, (decode(bytes(raw), Body) for raw in page.items or ())

    def get(self, namespace: str, name: str) -> Body:
        return self.connection.fetch(Body, f"{PROBES.path(namespace)}/{name}", timeout=_WRITE_SECONDS)

    def write_status(self, namespace: str, name: str, resource_version: str, status: Body) -> Body:
        """A JSON patch, because a merge patch would keep the keys that the new status leaves out."""
        patch = [
            {"op": "test", "path": "/metadata/resourceVersion", "value": resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]
        return self.connection.fetch(
            Body,
            f"{PROBES.path(namespace)}/{name}/status",
            method="PATCH",
            body=patch,
            content_type="application/json-patch+json",
            timeout=_WRITE_SECONDS,
        )

    def post_event(
        self, namespace: str, name: str, uid: str, *, warning: bool, reason: str, message: str, at: str
    ) -> None:
        subject = {
            "apiVersion": PROBES.api_version,
            "kind": PROBES.name,
            "namespace": namespace,
            "name": name,
            "uid": uid,
        }
        event = {
            "metadata": {"generateName": f"{name[:50].rstrip('.-')}-"},
            "involvedObject": subject,
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": "capacity-exporter"},
            "firstTimestamp": at,
            "lastTimestamp": at,
            "count": 1,
        }
        path = f"/api/v1/namespaces/{namespace}/events"
        self.connection.fetch(Body, path, method="POST", body=event, timeout=_WRITE_SECONDS)
