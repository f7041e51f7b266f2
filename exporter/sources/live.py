"""A cluster that is followed through its API server."""

from __future__ import annotations

import threading
from collections.abc import Callable

from exporter.cluster.state import ClusterState
from exporter.model.kinds import CLUSTER_KINDS
from exporter.sources.connection import Connection
from exporter.sources.reflector import Reflector


class LiveSource:
    def __init__(self, connection: Connection, max_staleness: float) -> None:
        self.state = ClusterState()
        self.on_listed: Callable[[], None] = lambda: None
        self._max_staleness = max_staleness
        self._reflectors = {
            kind: Reflector(kind, connection, self.state, max_staleness, lambda: self.on_listed())
            for kind in CLUSTER_KINDS
        }
        self.health = {kind: reflector.health for kind, reflector in self._reflectors.items()}

    def start(self) -> None:
        for kind, reflector in self._reflectors.items():
            threading.Thread(target=reflector.run, name=f"watch {kind.plural}", daemon=True).start()

    @property
    def is_synced(self) -> bool:
        return all(each.synced or each.unreadable for each in self.health.values())

    @property
    def is_stale(self) -> bool:
        return any(each.is_stale(self._max_staleness) for each in self.health.values())
