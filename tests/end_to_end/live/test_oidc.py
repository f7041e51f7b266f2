"""The oidc auth-provider, against an issuer that rotates its refresh tokens, and beside the real kubectl."""

import base64
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
import trustme
import yaml

from tests.support.exporter import run
from tests.support.objects import manifest

EXPIRED = f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': 1}).encode()).decode().rstrip('=')}.c2ln"
CLIENT = {"client_id": "kubectl", "client_secret": "s3cr3t-of-the-client"}


class Issuer(ThreadingHTTPServer):
    """Each refresh token works once. The ID token is a service account's, which the API server accepts."""

    def __init__(self, id_token):
        super().__init__(("127.0.0.1", 0), Handler)
        self.id_token, self.refresh_token, self.seen, self.takes_header = id_token, "refresh-0", [], True
        self.url, self.authority = f"https://127.0.0.1:{self.server_port}", trustme.CA()
        self.authority.issue_cert("127.0.0.1").configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        self.socket = context.wrap_socket(self.socket, server_side=True)


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        issuer, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        header = f"Basic {base64.b64encode(':'.join(CLIENT.values()).encode()).decode()}"
        is_client = self.headers["Authorization"] == header if issuer.takes_header else CLIENT.items() <= form.items()
        issuer.seen.append(form["refresh_token"])
        if not is_client or form["refresh_token"] != issuer.refresh_token:
            return self.answer(400, {"error": "invalid_grant"})
        issuer.refresh_token = f"refresh-{len(issuer.seen)}"
        return self.answer(
            200, {"access_token": "a", "id_token": issuer.id_token, "refresh_token": issuer.refresh_token}
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(control_plane):
    subjects = [{"kind": "ServiceAccount", "name": "ann", "namespace": "default"}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = manifest(
        "ClusterRoleBinding", "ann", apiVersion=f"{role['apiGroup']}/v1", subjects=subjects, roleRef=role
    )
    control_plane.api.load([binding, manifest("ServiceAccount", "ann")])
    with Issuer(control_plane.service_account_token("default", "ann")) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def kubeconfig(control_plane, issuer, tmp_path):
    def write(**changes):
        config = {
            "idp-issuer-url": issuer.url,
            "idp-certificate-authority-data": base64.b64encode(issuer.authority.cert_pem.bytes()).decode(),
            "client-id": CLIENT["client_id"],
            "client-secret": CLIENT["client_secret"],
            "id-token": EXPIRED,
            "refresh-token": issuer.refresh_token,
        }
        whole = json.loads(control_plane.kubeconfig.read_text())
        whole["users"][0]["user"] = {"auth-provider": {"name": "oidc", "config": config | changes}}
        whole["users"].append({"name": "1e3", "user": {"token": "y"}})
        path.write_text(json.dumps(whole))
        path.chmod(0o600)
        return path

    path = tmp_path / "config"
    return write


def tokens_in(path):
    config = yaml.safe_load(path.read_text())["users"][0]["user"]["auth-provider"]["config"]
    return config["id-token"], config["refresh-token"]


@pytest.mark.parametrize("takes_header", [True, False])
def test_kubectl_is_still_logged_in_after_we_have_renewed_the_token(control_plane, issuer, kubeconfig, takes_header):
    issuer.takes_header, path = takes_header, kubeconfig()
    assert run("pending", "--kubeconfig", path).returncode == 0
    assert tokens_in(path) == (issuer.id_token, issuer.refresh_token)
    assert (path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (0o600, [path])

    path.write_text(path.read_text().replace(issuer.id_token, EXPIRED))  # so that kubectl needs the refresh token
    control_plane.kubectl("get", "nodes", kubeconfig=path)


def test_runs_at_the_same_time_spend_the_refresh_token_once(issuer, kubeconfig):
    path = kubeconfig()
    with ThreadPoolExecutor(3) as runner:
        assert set(runner.map(lambda _: run("pending", "--kubeconfig", path).returncode, range(3))) == {0}
    assert issuer.seen == ["refresh-0"]


def test_the_tokens_are_saved_in_the_file_that_has_the_user(issuer, kubeconfig, tmp_path):
    (first := tmp_path / "first").write_text("current-context: admin\n")
    (link := tmp_path / "link").symlink_to(path := kubeconfig())
    assert run("pending", env={"KUBECONFIG": f"{first}:{link}"}).returncode == 0
    assert (first.read_text(), link.is_symlink()) == ("current-context: admin\n", True)
    assert tokens_in(path) == (issuer.id_token, "refresh-1")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"idp-certificate-authority-data": ""}, "certificate verify failed"),
        ({"idp-issuer-url": "http://0.0.0.0:1"}, "is not https"),
        ({"refresh-token": ""}, "no refresh-token"),
        ({"id-token": "not-a-token"}, "not a JWT"),
    ],
)
def test_the_refresh_token_goes_to_no_issuer_that_is_not_verified(issuer, kubeconfig, changes, cause):
    path = kubeconfig(**changes)
    before, done = path.read_text(), run("pending", "--kubeconfig", path)
    assert (done.returncode, done.stderr.count("\n"), issuer.seen, path.read_text()) == (2, 1, [], before)
    assert cause in done.stderr


def test_a_token_is_not_spent_where_its_successor_could_not_be_saved(issuer, kubeconfig):
    path = kubeconfig().rename(kubeconfig().with_name("c" * 253))  # the name of its lock file is too long
    assert "tokens cannot be saved in" in run("pending", "--kubeconfig", path).stderr
    assert issuer.seen == []


def test_a_refused_token_is_told_without_quoting_it(kubeconfig):
    done = run("pending", "--kubeconfig", kubeconfig(**{"refresh-token": "long-spent"}))
    assert done.stderr.endswith("the oidc issuer refuses the refresh token with HTTP 400; log in again\n")
    assert "long-spent" not in done.stderr
