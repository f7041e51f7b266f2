"""A real Alertmanager on loopback, and the notifications that it sends."""

import json
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import urllib3

from tests.support.debian import program
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.server import Server
from tests.support.web import answers, fetch


class Alertmanager(Server):
    """Every receiver of the configuration becomes a webhook, whose bodies gather in `notifications`."""

    def __init__(self, config: dict) -> None:
        alertmanager = program("alertmanager")
        self.notifications = notifications = []

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self):
                notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._hook = HTTPServer(("127.0.0.1", 0), Hook)
        threading.Thread(target=self._hook.serve_forever, args=(0.05,), daemon=True).start()
        hooks = [{"url": f"http://127.0.0.1:{self._hook.server_port}/", "send_resolved": False}]
        self._folder, self.address = Path(tempfile.mkdtemp(prefix="alertmanager-")), f"127.0.0.1:{free_port()}"
        receivers = [{"name": each["name"], "webhook_configs": hooks} for each in config["receivers"]]
        (self._folder / "config.json").write_text(json.dumps(config | {"receivers": receivers}))
        flags = [f"--config.file={self._folder / 'config.json'}", f"--storage.path={self._folder}"]
        flags += [f"--web.listen-address={self.address}", "--cluster.listen-address="]
        self.process = Process([alertmanager, *flags], self._folder / "log")

    def start(self) -> None:
        self.process.wait_until(lambda: answers(f"http://{self.address}/-/ready"), "Alertmanager to start")

    def close(self) -> None:
        self.process.kill()
        self._hook.shutdown()
        self._hook.server_close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def post(self, *labels: dict) -> None:
        body = [{"labels": each} for each in labels]
        assert urllib3.request("POST", f"http://{self.address}/api/v2/alerts", json=body).status == 200

    def alerts(self) -> list[dict]:
        return fetch(f"http://{self.address}/api/v2/alerts").json()

    @property
    def has_told_all(self) -> bool:
        """Whether every alert that is not inhibited has been in a notification."""
        told = {each["fingerprint"] for notification in self.notifications for each in notification["alerts"]}
        return all(each["fingerprint"] in told for each in self.alerts() if each["status"]["state"] != "suppressed")
