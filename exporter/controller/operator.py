"""kopf, in a thread and loop of its own, applying each new, edited or deleted probe at once."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import kopf
import structlog

from exporter.api.connection import Connection
from exporter.controller.registry import ProbeRegistry
from exporter.model.kinds import PROBES
from exporter.model.redaction import redacted

log = structlog.get_logger()

# kopf warns of this at every start, but the signals are meant to stay ours.
logging.getLogger("kopf._core.reactor.running").addFilter(lambda record: "OS signals" not in str(record.msg))


def session_for(connection: Connection) -> kopf.AiohttpSession:
    """Make kopf's session. Its own knows neither impersonation, nor tls-server-name, nor a token that rotates."""
    access = connection.access
    proxy = access.proxy.geturl() if access.proxy else None

    async def as_our_user(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if request.url.host == urlsplit(access.server).hostname:  # and not where a redirect leads
            request.headers.extend(connection.access.headers())
        return await send(request)

    connector = aiohttp.TCPConnector(ssl=access.tls, limit=0)
    if proxy and proxy.startswith("socks5:"):
        from aiohttp_socks import ProxyConnector

        connector, proxy = ProxyConnector.from_url(proxy, ssl=access.tls, limit=0), None
    session = aiohttp.ClientSession(connector=connector, proxy=proxy, middlewares=[as_our_user])
    return kopf.AiohttpSession(server=access.server, aiohttp_session=session)


class Operator:
    """Runs kopf, and can be started again after it stops or dies.

    It gives up quickly: its supervisor does the retrying.
    """

    def __init__(self, connection: Connection, probes: ProbeRegistry, on_exit: Callable[[], None]) -> None:
        self.events_seen = 0
        self._connection = connection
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
            log.warning(
                "kopf stopped watching the probes; the exporter polls them until kopf has restarted",
                error=redacted(repr(error))[:300],
            )
        finally:
            self._running = False
            self._on_exit()

    async def _operate(self) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        self._ask_to_stop = lambda: loop.call_soon_threadsafe(stop.set)
        registry, tried = kopf.OperatorRegistry(), None

        @kopf.on.login(registry=registry)
        async def log_in(**_: Any) -> kopf.AiohttpSession | None:
            nonlocal tried
            if tried is self._connection.access:
                return None  # ends kopf, which would otherwise offer rejected credentials without a pause
            tried = self._connection.access
            return session_for(self._connection)

        # Only on.event, returning nothing: every other handler writes finalizers, annotations or status.
        @kopf.on.event(PROBES.api_version, PROBES.plural, registry=registry)
        async def apply(event: Any, **_: Any) -> None:
            self.events_seen += 1
            self._probes.observe(event["object"], deleted=event["type"] == "DELETED", is_from_watch=True)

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
