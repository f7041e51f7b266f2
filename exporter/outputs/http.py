"""The HTTP server. It is asynchronous, so that a slow or idle client holds no thread that a scrape needs."""

from __future__ import annotations

import asyncio
import errno
import operator
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import msgspec
from aiohttp import web

from exporter.model.errors import InputError
from exporter.outputs.auth import Guard
from exporter.outputs.exposition import CONTENT_TYPE
from exporter.outputs.node_chart import NodeFilter
from exporter.outputs.page import busy_page
from exporter.outputs.pages import MissingError, Pages
from exporter.outputs.result_store import ResultStore
from exporter.outputs.search import Filter, Place
from exporter.outputs.tls import Certificate
from exporter.probes.spec import ProbeKey

T = TypeVar("T")

_IDLE_SECONDS = 75
_MAX_CONNECTIONS = 512  # well within the usual limit of 1,024 open files
_MAX_TLS_CONNECTIONS = 64  # and as many handshakes: each has a buffer of 256 KiB
_MAX_UNREAD_ANSWERS = 8  # each can hold megabytes
_MAX_WAITING_PAGES = 8
_LONGEST_PARAMETER = 1_000
_WRITE_BYTES = 1024 * 1024
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        cause = "the port is in use" if in_use else str(error).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; choose another with --listen") from error


async def _serve_tls(listener: socket.socket, accept: Callable[[], asyncio.Protocol], certificate: Certificate) -> None:
    """Accept TLS connections. asyncio's own server can neither change its certificate nor bound handshakes."""
    loop, handshakes = asyncio.get_running_loop(), list[asyncio.Task[None]]()

    async def shake_hands(client: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(accept, client, ssl=certificate.context)

    listener.setblocking(False)
    while True:
        try:
            client, _ = await loop.sock_accept(listener)
        except OSError:  # the client has gone, or no descriptor is free
            await asyncio.sleep(0.05)
            continue
        handshakes = [
            *(handshake for handshake in handshakes if not handshake.done()),
            asyncio.create_task(shake_hands(client)),
        ]
        for oldest in handshakes[:-_MAX_TLS_CONNECTIONS]:
            oldest.cancel()
        await asyncio.sleep(0)  # or a flood of clients would be all that is served


async def _send(request: web.Request, parts: Sequence[bytes], headers: dict[str, str]) -> web.StreamResponse:
    """Writes the body in pieces, because asyncio keeps a copy of any bytes that the socket cannot take at once."""
    response = web.StreamResponse(headers=headers)
    response.content_length = sum(map(len, parts))
    with suppress(ConnectionError):  # the client may hang up
        await response.prepare(request)
        for part in parts if request.method == "GET" else ():
            for start in range(0, len(part), _WRITE_BYTES):
                await response.write(memoryview(part)[start : start + _WRITE_BYTES])
    return response


def _html(text: str, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html", headers=_PAGE_HEADERS)


def _parameter(request: web.Request, name: str) -> str:
    return request.query.get(name, "")[:_LONGEST_PARAMETER].strip()


def _filter(request: web.Request) -> Filter:
    return Filter(*(_parameter(request, name) for name in ("namespace", "search", "problem")))


def _probe_key(request: web.Request) -> ProbeKey:
    return request.match_info["namespace"], request.match_info["name"]


def _root(request: web.Request) -> str:
    """Return the way back to the overview. Links are relative, to work behind any proxy."""
    return "../" * (request.rel_url.raw_path.count("/") - 1) or "./"


def _page_number(request: web.Request) -> int:
    number = request.query.get("page", "")[:9]
    return int(number) if number.isdecimal() else 1


class Protection(NamedTuple):
    certificate: Certificate | None = None
    guard: Guard | None = None


_UNPROTECTED = Protection()


class HttpServer:
    def __init__(self, store: ResultStore, protection: Protection = _UNPROTECTED) -> None:
        self._certificate, self._guard = protection
        self._store, self._pages = store, Pages(store)
        # One thread for all pages: however many people look, scrapes and evaluations keep their share of the CPU.
        self._page_worker = ThreadPoolExecutor(1, "page")
        self._waiting_pages = 0

    def start(self, listener: socket.socket) -> None:
        threading.Thread(target=lambda: asyncio.run(self._serve(listener)), name="http", daemon=True).start()

    async def _serve(self, listener: socket.socket) -> None:
        async def drop_slow_readers(_request: web.Request, _response: web.StreamResponse) -> None:
            assert server
            transports = (connection.transport for connection in server.connections)
            for oldest in [transport for transport in transports if transport and transport.get_write_buffer_size()][
                :-_MAX_UNREAD_ANSWERS
            ]:
                oldest.abort()

        app = web.Application(middlewares=[self._guard.check] if self._guard else [])
        app.on_response_prepare.append(drop_slow_readers)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        app.router.add_get("/", self._overview_page)
        app.router.add_get("/problems", self._problems_page)
        app.router.add_get("/pools", self._pools_page)
        app.router.add_get("/nodes", self._nodes_page)
        app.router.add_get("/scenarios/{name:.+}", self._scenario_page)
        app.router.add_get("/probes/{namespace}/{name:.+}", self._probe_page)
        app.router.add_get("/api/v1/probes", self._overview_json)
        app.router.add_get("/api/v1/probes/{namespace}/{name:.+}", self._probe_json)
        app.router.add_get("/{path:(?!api/).*}", self._no_such_page)
        runner = web.AppRunner(app, access_log=None, keepalive_timeout=_IDLE_SECONDS)
        await runner.setup()
        server = runner.server
        assert server

        def accept() -> web.RequestHandler:
            # Clients that never send or never read would otherwise use up the descriptors: the oldest gives way.
            for oldest in server.connections[: -(_MAX_TLS_CONNECTIONS if self._certificate else _MAX_CONNECTIONS)]:
                if oldest.transport:
                    oldest.transport.abort()
            return server()

        if self._certificate:
            await _serve_tls(listener, accept, self._certificate)
        await (await asyncio.get_running_loop().create_server(accept, sock=listener)).serve_forever()

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        gzip = "gzip" in request.headers.get("Accept-Encoding", "")
        headers = {"Content-Type": CONTENT_TYPE} | ({"Content-Encoding": "gzip"} if gzip else {})
        return await _send(request, self._store.scrape(gzip=gzip), headers)

    async def _healthz(self, _request: web.Request) -> web.Response:
        if self._store.is_wedged:
            raise web.HTTPServiceUnavailable(text="the evaluation loop is stuck\n")
        return web.Response(text="ok\n")

    async def _readyz(self, request: web.Request) -> web.Response:
        if not self._store.is_ready:
            raise web.HTTPServiceUnavailable(text="the cluster and its probes have not been read yet; see the log\n")
        return await self._healthz(request)

    async def _off_loop(self, make: Callable[[], T]) -> T:
        if self._waiting_pages >= _MAX_WAITING_PAGES:
            raise web.HTTPServiceUnavailable(text="busy with other pages\n", headers={"Retry-After": "1"})
        self._waiting_pages += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._page_worker, make)
        finally:
            self._waiting_pages -= 1

    async def _json(self, request: web.Request, make: Callable[[], object]) -> web.StreamResponse:
        try:
            body = await self._off_loop(lambda: msgspec.json.encode(make(), enc_hook=operator.call))
        except MissingError as missing:
            raise web.HTTPNotFound(text=f"there is no such {missing.kind}\n") from None
        return await _send(request, [body], {"Content-Type": "application/json"} | _PAGE_HEADERS)

    async def _page(self, request: web.Request, make: Callable[[], str]) -> web.Response:
        """Serve a page. An error is a page too, so that a tab that is left open goes on reloading."""

        def respond() -> web.Response:
            try:
                return _html(make())
            except MissingError as missing:
                return _html(self._pages.missing_html(missing, _root(request)), HTTPStatus.NOT_FOUND)

        try:
            return await self._off_loop(respond)
        except web.HTTPServiceUnavailable as busy:
            response = _html(busy_page(_root(request)), busy.status)
            response.headers["Retry-After"] = busy.headers["Retry-After"]
            return response

    async def _overview_page(self, request: web.Request) -> web.Response:
        return await self._page(request, lambda: self._pages.overview_html(_filter(request), _page_number(request)))

    async def _problems_page(self, request: web.Request) -> web.Response:
        namespace = _filter(request).namespace
        return await self._page(request, lambda: self._pages.problems_html(namespace, _page_number(request)))

    async def _pools_page(self, request: web.Request) -> web.Response:
        return await self._page(request, lambda: self._pages.pools_html(_page_number(request)))

    async def _nodes_page(self, request: web.Request) -> web.Response:
        place = Place(*(_parameter(request, name) for name in Place._fields))
        return await self._page(request, lambda: self._pages.nodes_html(place, _page_number(request)))

    async def _scenario_page(self, request: web.Request) -> web.Response:
        asked = request.match_info["name"], _filter(request).namespace, _page_number(request), _root(request)
        return await self._page(request, lambda: self._pages.scenario_html(*asked))

    async def _probe_page(self, request: web.Request) -> web.Response:
        nodes = NodeFilter(_filter(request).search, _parameter(request, "stoppedBy"))
        asked = _probe_key(request), nodes, _page_number(request), _root(request)
        return await self._page(request, lambda: self._pages.probe_html(*asked))

    async def _no_such_page(self, request: web.Request) -> web.Response:
        def make() -> str:
            raise MissingError("page", request.path)

        return await self._page(request, make)

    async def _overview_json(self, request: web.Request) -> web.StreamResponse:
        return await self._json(request, lambda: self._pages.overview_json(_filter(request)))

    async def _probe_json(self, request: web.Request) -> web.StreamResponse:
        return await self._json(request, lambda: self._pages.probe_json(_probe_key(request)))
