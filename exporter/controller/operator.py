"""kopf, in a thread and loop of its own, applying each new, edited or deleted probe at once."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import kopf
import structlog

from exporter.controller.registry import ProbeRegistry
from exporter.model.errors import InputError
from exporter.model.kinds import PROBES
from exporter.sources.credentials import Login

log = structlog.get_logger()

# kopf warns of this at every start, but the signals are meant to stay ours.
logging.getLogger("kopf._core.reactor.running").addFilter(lambda record: "OS signals" not in str(record.msg))


def _connection_info(login: Login) -> kopf.ConnectionInfo | None:
    try:
        configuration = login.load()
    except InputError as error:
        log.warning(str(error))
        return None  # ends kopf; raising would make it hang
    scheme, _, token = (configuration.get_api_key_with_prefix("BearerToken") or "").strip().partition(" ")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
    )


class Operator:
    """Can be started again after it stops or dies. It gives up quickly: its supervisor does the retrying."""

    def __init__(self, login: Login, probes: ProbeRegistry, on_exit: Callable[[], None]) -> None:
        self.events_seen = 0
        self._login = login
        self._probes = probes
        self._on_exit = on_exit
        self._executor = ThreadPoolExecutor(1, "kopf")
        self._thread: threading.Thread | None = None
        self._running = False
        self._ask_to_stop: Callable[[], object] = lambda: None

    @property
    def is_running(self) -> bool:
        return self._running

    def start(self) -> None:
        self._running = True
        self._thread = threading.Thread(target=self._run, name="kopf", daemon=True)
        self._thread.start()

    def stop(self, wait_seconds: float) -> None:
        with contextlib.suppress(RuntimeError):  # its loop has closed already
            self._ask_to_stop()
        if self._thread:
            self._thread.join(wait_seconds)

    def _run(self) -> None:
        try:
            asyncio.run(self._operate())
        except BaseException as error:
            log.warning("kopf stopped; probes are followed by listing until it is back", error=repr(error)[:300])
        finally:
            self._running = False
            self._on_exit()

    async def _operate(self) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        self._ask_to_stop = lambda: loop.call_soon_threadsafe(stop.set)
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def log_in(**_: Any) -> kopf.ConnectionInfo | None:
            return _connection_info(self._login)

        # Only on.event, returning nothing: every other handler writes finalizers, annotations or status.
        @kopf.on.event(PROBES.api_version, PROBES.plural, registry=registry)
        async def apply(event: Any, **_: Any) -> None:
            self.events_seen += 1
            self._probes.observe(event["object"], deleted=event["type"] == "DELETED")

        await kopf.operator(
            registry=registry,
            settings=self._settings(),
            identity="capacity-exporter",  # type: ignore[arg-type]  # the default needs a passwd entry
            standalone=True,
            clusterwide=True,
            stop_flag=stop,
        )

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.scanning.disabled = True
        settings.posting.enabled = False
        settings.process.ultimate_exiting_timeout = None  # or a crash arms a SIGKILL for the whole process
        settings.execution.executor = self._executor
        settings.watching.server_timeout = 60
        settings.watching.client_timeout = 70
        settings.watching.connect_timeout = settings.networking.connect_timeout = 10
        settings.networking.request_timeout = 30
        settings.networking.error_backoffs = (1, 2)
        settings.watching.reconnect_backoff = 1
        return settings
