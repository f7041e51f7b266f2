"""Serves an exporter's recorded answers to Prometheus, so that each state of the cluster lasts a set number of scrapes.

A live cluster would not do: the seconds that it takes to change are minutes to the shortened rules.
"""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.server import Server

_LAST_CYCLE = re.compile(r"^(capacity_exporter_last_cycle_timestamp_seconds) .*", re.MULTILINE)


class Replay(Server):
    """`states` are pairs of a /metrics body and a number of scrapes. The last body is served from then on."""

    def __init__(self, states):
        self.bodies, self.scrapes = [body for body, scrapes in states for _ in range(scrapes)], 0
        replay = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = replay.bodies[min(replay.scrapes, len(replay.bodies) - 1)]
                replay.scrapes += 1
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.end_headers()
                self.wfile.write(_LAST_CYCLE.sub(rf"\1 {time.time()}", body).encode())

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def start(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
