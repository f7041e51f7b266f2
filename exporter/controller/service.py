"""Starts the exporter's threads around a source."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Iterable

from exporter.api.health import Source
from exporter.controller.loop import EvaluationLoop, Settings
from exporter.controller.registry import ProbeRegistry, Stored
from exporter.outputs.http import HttpServer, Protection
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.result_store import ResultStore
from exporter.probes.spec import Probe


class Service:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.settings = settings
        self.probes = ProbeRegistry()
        self.store = ResultStore(ExporterStats(source))
        self.loop = EvaluationLoop(source, self.probes, self.store, settings)

    def use_probes(self, probes: Iterable[Probe]) -> None:
        self.probes.replace(map(Stored, probes))
        self.probes.is_complete = True

    def start(self, listener: socket.socket, protection: Protection) -> None:
        HttpServer(self.store, protection).start(listener)
        self.spawn("process figures", self.store.process.run)
        self.spawn("evaluation", self.loop.run)

    def spawn(self, name: str, run: Callable[[], None]) -> None:
        """Start a daemon thread. Nothing that the exporter does needs finishing."""
        threading.Thread(target=run, name=name, daemon=True).start()
