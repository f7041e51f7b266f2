"""A forward proxy on loopback, for HTTP's CONNECT and for SOCKS 5. Whatever is asked for, it leads to one port."""

import base64
import selectors
import socket
import socketserver
import threading
from contextlib import suppress


def _relay(one, other):
    with selectors.DefaultSelector() as waiting:
        waiting.register(one, selectors.EVENT_READ, other)
        waiting.register(other, selectors.EVENT_READ, one)
        while True:
            for key, _ in waiting.select():
                if not (data := key.fileobj.recv(65_536)):
                    return
                key.data.sendall(data)


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.leads_to)) as upstream:
            self._socks() if self.rfile.read(1) == b"\x05" else self._connect()
            _relay(self.connection, upstream)

    def _connect(self):
        lines = list(iter(lambda: self.rfile.readline().strip(), b""))
        given = [each.split()[-1] for each in lines if each.lower().startswith(b"proxy-authorization")]
        self.server.seen.add(f"http {b''.join(map(base64.b64decode, given)).decode()}".strip())
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def _socks(self):
        self.rfile.read(self.rfile.read(1)[0])
        self.wfile.write(b"\x05\x00")
        is_name = self.rfile.read(4)[3] == 3
        self.rfile.read((self.rfile.read(1)[0] if is_name else 4) + 2)
        self.server.seen.add("socks")
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))


class Tunnel(socketserver.ThreadingTCPServer):
    """`seen` has the protocols that were used, with the proxy's credentials."""

    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self, leads_to):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.leads_to, self.seen = leads_to, set()
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
