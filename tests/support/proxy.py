"""A loopback proxy in front of the API server, which records requests and misbehaves on demand."""

import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qsl, urlencode

from tests.support.controlplane import ControlPlane
from tests.support.ports import free_port


class Exchange:
    """One request. A fault answers it with these methods; if it calls none, the connection is dropped."""

    def __init__(self, handler: BaseHTTPRequestHandler, upstream: HTTPSConnection) -> None:
        self.at = time.monotonic()
        self.method = handler.command
        self.path, _, query = handler.path.partition("?")
        self.query = dict(parse_qsl(query))
        self.resource = self.path.rpartition("/")[2]
        self.is_watch = self.query.get("watch") == "true"
        self.from_kopf = "kopf" in handler.headers.get("User-Agent", "")
        self.accepts_gzip = "gzip" in handler.headers.get("Accept-Encoding", "")
        self.body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        self.status: int | None = None  # of the answer, once it has begun
        self.is_answered = False
        self.fault_over = threading.Event()
        self._handler = handler
        self._upstream = upstream

    def forward(self, edit: Callable[[bytes], bytes] = bytes) -> None:
        """Passes the real answer on. `edit` sees each line: a whole answer, or one event of a watch."""
        headers = {name: value for name, value in self._handler.headers.items() if name != "Accept-Encoding"}
        self._upstream.request(self.method, f"{self.path}?{urlencode(self.query)}", self.body or None, headers)
        answer = self._upstream.getresponse()
        self.begin(answer.status, {k: v for k, v in answer.getheaders() if k in ("Content-Type", "Retry-After")})
        for line in answer:
            self.send(edit(line))
        answer.close()  # frees the connection for the next request
        self.end()

    def refuse(self, status: int, headers: dict[str, str] | None = None) -> None:
        self.begin(status, headers)
        self.send(json.dumps({"kind": "Status", "code": status, "message": "refused by the proxy"}).encode())
        self.end()

    def hold(self) -> None:
        """Does nothing until the fault is over."""
        self.fault_over.wait()

    def begin(self, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self._handler.send_response_only(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self._handler.send_header(name, value)
        self._handler.send_header("Transfer-Encoding", "chunked")
        self._handler.end_headers()

    def send(self, data: bytes) -> None:
        if data:
            self._handler.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self) -> None:
        self.is_answered = True
        self._handler.wfile.write(b"0\r\n\r\n")

    def cut(self) -> None:
        for each in (self._handler.connection, self._upstream.sock):
            with suppress(OSError, TypeError):  # closed already, or never opened
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # beneath TLS, whose state is another thread's


Match = Callable[[Exchange], bool]


@dataclass(eq=False)
class _Fault:
    when: Match
    act: Callable[[Exchange], object]
    hits: list[Exchange] = field(default_factory=list)
    over: threading.Event = field(default_factory=threading.Event)


class FaultProxy:
    """A context manager. It serves with the API server's own certificate, and passes credentials through."""

    def __init__(self, plane: ControlPlane) -> None:
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.requests: list[Exchange] = []
        self._lock = threading.Lock()
        self._faults: list[_Fault] = []
        self._open: set[Exchange] = set()
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(plane.ca_file, plane.key_file)
        trusting = ssl.create_default_context(cafile=plane.ca_file)
        relay = self._relay

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                self.upstream = HTTPSConnection("127.0.0.1", plane.port, context=trusting)
                with suppress(OSError, HTTPException):  # either side may hang up at any time
                    super().handle()
                self.upstream.close()

            def answer(self) -> None:
                self.close_connection = not relay(Exchange(self, self.upstream))

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.socket.listen(128)
        self._server.socket = serving.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.cut(lambda _: True)

    @contextmanager
    def fault(self, when: Match, act: Callable[[Exchange], object], *, cut: bool = True) -> Iterator[list[Exchange]]:
        """`act` answers the matching requests, which are yielded as they come. The innermost fault wins.

        Matching requests that are open at the start, such as watches, are cut unless `cut` is false."""
        fault = _Fault(when, act)
        with self._lock:
            self._faults.insert(0, fault)
            running = [each for each in self._open if cut and when(each)]
        for each in running:
            each.cut()
        try:
            yield fault.hits
        finally:
            with self._lock:
                self._faults.remove(fault)
            fault.over.set()

    def cut(self, when: Match) -> None:
        with self._lock:
            running = [each for each in self._open if when(each)]
        for each in running:
            each.cut()

    def seen(self, when: Match) -> list[Exchange]:
        return [each for each in self.requests if when(each)]

    def _relay(self, exchange: Exchange) -> bool:
        with self._lock:
            self.requests.append(exchange)
            self._open.add(exchange)
            if fault := next((each for each in self._faults if each.when(exchange)), None):
                exchange.fault_over = fault.over
                fault.hits.append(exchange)
        try:
            (fault.act if fault else Exchange.forward)(exchange)
        finally:
            with self._lock:
                self._open.discard(exchange)
        return exchange.is_answered
