"""A mutating admission webhook for pods, on loopback."""

import base64
import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.api import ApiError
from tests.support.objects import manifest, pod
from tests.support.server import Server
from tests.support.waiting import wait_until


class Webhook(Server):
    """`decide` gets a pod, and returns a JSON patch or the words of a denial."""

    def __init__(self, plane, decide):
        self.pods = []
        self._plane = plane
        pods = self.pods

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request = review.pop("request")
                pods.append(request["object"])
                response = {"uid": request["uid"], "allowed": True}
                if isinstance(verdict := decide(request["object"]), str):
                    response |= {"allowed": False, "status": {"message": verdict}}
                elif verdict:
                    response |= {
                        "patchType": "JSONPatch",
                        "patch": base64.b64encode(json.dumps(verdict).encode()).decode(),
                    }
                body = json.dumps(review | {"response": response}).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(plane.ca_file, plane.key_file)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def start(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        authority = base64.b64encode(self._plane.ca_file.read_bytes()).decode()
        hook = {
            "name": "policy.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{self._server.server_port}/", "caBundle": authority},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        configuration = manifest("MutatingWebhookConfiguration", "policy", webhooks=[hook])
        self._plane.api.create(configuration | {"apiVersion": "admissionregistration.k8s.io/v1"})
        wait_until(self._is_called, "the API server to call the webhook")

    def close(self):
        self._plane.kubectl("delete", "mutatingwebhookconfiguration", "policy")
        wait_until(lambda: not self._is_called(), "the API server to forget the webhook")
        self._server.shutdown()
        self._server.server_close()

    def _is_called(self):
        before = len(self.pods)
        with suppress(ApiError):
            self._plane.api.request("POST", f"{self._plane.api.path('Pod')}?dryRun=All", pod())
        return len(self.pods) > before
