"""A kubeconfig means to our client and to kopf's what it means to the real kubectl."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import aiohttp
import pytest
import trustme
import yaml

from exporter.api.connection import ApiError, Connection
from exporter.api.credentials import Login
from exporter.controller.operator import session_for
from exporter.model.errors import InputError
from tests.end_to_end.live.cluster import NAME, NEVER, Cluster, complaints
from tests.end_to_end.live.objects import case_cluster, probe
from tests.support.binaries import binary
from tests.support.controlplane import ControlPlane
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import manifest, node, pod, quota
from tests.support.tunnel import Tunnel
from tests.support.waiting import PATIENCE, wait_until

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC_VERSION = "client.authentication.k8s.io/v1"
ANN, BOB, CERTIFIED = "system:serviceaccount:default:ann", "system:serviceaccount:default:bob", "certified"
PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")


def encoded(data):
    return base64.b64encode(data).decode()


class World:
    """A control plane, and beside it the files that a kubeconfig may name."""

    def __init__(self, plane, folder, authority):
        self.plane, self.folder = plane, folder
        plane.api.load([manifest("ServiceAccount", name) for name in ("ann", "bob")])
        self.ann, self.bob = (plane.service_account_token("default", name) for name in ("ann", "bob"))
        issued = authority.issue_cert("client.test", common_name=CERTIFIED, organization_name="a-group")
        self.certificate, self.key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
        files = {"ann": f"{self.ann}\n", "bob": f" {self.bob}\r\n", "blank": "\n", "empty": "", "comment": "# later\n"}
        files |= {"client.crt": self.certificate.decode(), "client.key": self.key.decode()}
        files |= {"ca.crt": plane.ca_file.read_text(), "plugin": f"#!/bin/sh\necho '{self.credential(token=self.bob)}'"}
        for name, text in files.items():
            (folder / name).write_text(text)
        (folder / "plugin").chmod(0o755)
        # Not a loopback address to a proxy rule, though a connection to it stays on this machine.
        self.elsewhere = {"server": f"https://0.0.0.0:{plane.port}", "tls-server-name": "kubernetes"}

    def credential(self, **status):
        return json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})

    def plugin(self, code=None, fields=None, **status):
        arguments = ["-c", code or f"print({self.credential(**status)!r})"]
        written = {"apiVersion": EXEC_VERSION, "interactiveMode": "Never", "command": sys.executable, "args": arguments}
        return {"exec": written | (fields or {})}

    def write(self, user=None, cluster=None, *, name="config", context=None, **fields):
        cluster = {"server": self.plane.url, "certificate-authority": "ca.crt"} | (cluster or {})
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": self.ann} if user is None else user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"} | (context or {})}],
            "current-context": "x",
        }
        (self.folder / name).write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config"} | config | fields))
        return str(self.folder / name)

    def joined(self, *paths):
        return os.pathsep.join(str(self.folder / each) for each in paths)

    def edited(self, change):
        path = self.folder / "edited"
        path.write_bytes(change((self.folder / self.write()).read_text()))
        return str(path)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("kubeconfigs"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "root.crt")
    (middle := authority.create_child_ca()).cert_pem.write_to_path(folder / "middle.crt")
    middle.issue_cert("chained.test").private_key_and_cert_chain_pem.write_to_path(folder / "chained.pem")
    chained = f"--tls-sni-cert-key={folder / 'chained.pem'},{folder / 'chained.pem'}"
    with ControlPlane(flags=[f"--client-ca-file={folder / 'root.crt'}", chained]) as plane:
        yield World(plane, folder, authority)


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in (*PROXY_VARIABLES, *map(str.lower, PROXY_VARIABLES), "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


def kubectl_user(folder):
    command = [binary("kubectl"), f"--cache-dir={folder / 'cache'}", "create", "--raw", WHO_AM_I, "-f"]
    (folder / "review").write_text(json.dumps(REVIEW))
    done = subprocess.run(
        [*command, folder / "review"], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE
    )
    return None if done.returncode else json.loads(done.stdout)["status"]["userInfo"]


def our_user(_folder):
    try:
        return Connection(Login()).fetch(dict, WHO_AM_I, method="POST", body=REVIEW)["status"]["userInfo"]
    except (InputError, ApiError):
        return None


def kopfs_user(_folder):
    async def ask():
        login = session_for(Connection(Login()))
        async with login.aiohttp_session as session, session.post(login.server + WHO_AM_I, json=REVIEW) as answer:
            return (await answer.json())["status"]["userInfo"] if answer.ok else None

    try:
        return asyncio.run(ask())
    except (InputError, aiohttp.ClientError):
        return None


CLIENTS = (kubectl_user, our_user, kopfs_user)
FILES = {"client-certificate": "client.crt", "client-key": "client.key"}
AS_ALL = {"as": "josé", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": {"example.com/why": ["x", "z"]}}
NO_CA = {"certificate-authority": None}
READS_ITS_INPUT = """
import json, os
spec = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]
assert not spec["interactive"] and spec["cluster"]["certificate-authority-data"] and not os.path.exists("ca.crt")
print(spec["cluster"]["config"][os.environ["FIELD"]])
"""

CASES = {
    "token": (ANN, lambda w: w.write()),
    "tokenFile with a newline": (ANN, lambda w: w.write({"tokenFile": "ann"})),
    "tokenFile from Windows": (BOB, lambda w: w.write({"tokenFile": str(w.folder / "bob")})),
    "tokenFile wins": (BOB, lambda w: w.write({"token": w.ann, "tokenFile": "bob"})),
    "token where the tokenFile is gone": (ANN, lambda w: w.write({"token": w.ann, "tokenFile": "gone"})),
    "token where the tokenFile is blank": (ANN, lambda w: w.write({"token": w.ann, "tokenFile": "blank"})),
    "missing tokenFile": (None, lambda w: w.write({"tokenFile": "gone"})),
    "as": ("someone", lambda w: w.write({"token": w.plane.token, "as": "someone"})),
    "as and its kin": ("josé", lambda w: w.write({"token": w.plane.token} | AS_ALL)),
    "as without the right": (None, lambda w: w.write({"token": w.ann, "as": "someone"})),
    "as-groups alone": (None, lambda w: w.write({"token": w.plane.token, "as-groups": ["a"]})),
    "certificate files": (CERTIFIED, lambda w: w.write(FILES)),
    "certificate data": (
        CERTIFIED,
        lambda w: w.write({"client-certificate-data": encoded(w.certificate), "client-key-data": encoded(w.key)}),
    ),
    "empty data beside files": (CERTIFIED, lambda w: w.write(FILES | {"client-certificate-data": "", "token": ""})),
    "certificate without a key": (None, lambda w: w.write({"client-certificate": "client.crt", "token": w.ann})),
    "certificate twice": (None, lambda w: w.write(FILES | {"client-certificate-data": encoded(w.certificate)})),
    "token and password": (None, lambda w: w.write({"token": w.ann, "username": "a", "password": "b"})),
    "no credentials": (None, lambda w: w.write({})),
    "no such user": (None, lambda w: w.write(context={"user": "other"})),
    "plugin": (BOB, lambda w: w.write(w.plugin(token=w.bob))),
    "plugin beside the file": (BOB, lambda w: w.write(w.plugin(fields={"command": "./plugin", "args": None}))),
    "plugin with a certificate": (
        CERTIFIED,
        lambda w: w.write(w.plugin(clientCertificateData=w.certificate.decode(), clientKeyData=w.key.decode())),
    ),
    "plugin that has expired": (
        BOB,
        lambda w: w.write(w.plugin(token=w.bob, expirationTimestamp="2020-01-01T00:00:00Z")),
    ),
    "plugin with cluster info": (
        BOB,
        lambda w: w.write(
            w.plugin(READS_ITS_INPUT, {"provideClusterInfo": True, "env": [{"name": "FIELD", "value": "answer"}]}),
            {
                "extensions": [
                    {"name": "client.authentication.k8s.io/exec", "extension": {"answer": w.credential(token=w.bob)}}
                ]
            },
        ),
    ),
    "token before plugin": (ANN, lambda w: w.write(w.plugin(token=w.bob) | {"token": w.ann})),
    "certificate before plugin": (CERTIFIED, lambda w: w.write(w.plugin("exit(1)") | FILES)),
    "plugin with the cluster info of a missing authority": (
        None,
        lambda w: w.write(
            w.plugin(fields={"provideClusterInfo": True}, token=w.bob), {"certificate-authority": "gone"}
        ),
    ),
    "plugin that fails": (None, lambda w: w.write(w.plugin("exit(1)"))),
    "plugin that gives nothing": (None, lambda w: w.write(w.plugin())),
    "plugin that needs a terminal": (
        None,
        lambda w: w.write(w.plugin(fields={"interactiveMode": "Always"}, token=w.bob)),
    ),
    "oidc": (
        ANN,
        lambda w: w.write(
            {
                "auth-provider": {
                    "name": "oidc",
                    "config": {"id-token": w.ann, "client-id": "c", "idp-issuer-url": w.plane.url},
                }
            }
        ),
    ),
    "authority as data": (
        ANN,
        lambda w: w.write(
            None, NO_CA | {"certificate-authority-data": base64.encodebytes(w.plane.ca_file.read_bytes()).decode()}
        ),
    ),
    "authority twice": (
        None,
        lambda w: w.write(None, {"certificate-authority-data": encoded(w.plane.ca_file.read_bytes())}),
    ),
    "another authority": (None, lambda w: w.write(None, {"certificate-authority": "root.crt"})),
    "authority that is no root": (
        ANN,
        lambda w: w.write(None, {"certificate-authority": "middle.crt", "tls-server-name": "chained.test"}),
    ),
    "no authority": (None, lambda w: w.write(None, NO_CA)),
    "insecure": (ANN, lambda w: w.write(None, NO_CA | {"insecure-skip-tls-verify": True})),
    "insecure with an authority": (None, lambda w: w.write(None, {"insecure-skip-tls-verify": True})),
    "tls-server-name": (ANN, lambda w: w.write(None, w.elsewhere)),
    "wrong tls-server-name": (None, lambda w: w.write(None, {"tls-server-name": "other.test"})),
    "server with a slash": (ANN, lambda w: w.write(None, {"server": f"{w.plane.url}/"})),
    "empty and missing files": (ANN, lambda w: w.joined("empty", "gone", "comment", w.write())),
    "the first file wins": (ANN, lambda w: w.joined(w.write(), w.write({"token": w.bob, "as": "x"}, name="second"))),
    "the first current context wins": (
        ANN,
        lambda w: w.joined(w.write(), w.write(name="second", **{"current-context": "other"})),
    ),
    "spread over files": (
        BOB,
        lambda w: w.joined(
            w.write(users=None, **{"current-context": ""}), w.write({"tokenFile": "bob"}, name="second", clusters=[])
        ),
    ),
    "one name twice": (None, lambda w: w.write(users=[{"name": "u", "user": {"token": w.ann}}] * 2)),
    "no such context": (None, lambda w: w.write(**{"current-context": "other"})),
    "byte order mark": (ANN, lambda w: w.edited(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"))),
    "saved by PowerShell": (ANN, lambda w: w.edited(lambda text: text.encode("utf-16"))),
    "a repeated key": (ANN, lambda w: w.edited(lambda text: f"current-context: y2\n{text}".encode())),
}


@pytest.mark.parametrize("name", CASES)
def test_all_three_act_as_the_same_user(name, world, monkeypatch, tmp_path):
    expected, write = CASES[name]
    monkeypatch.setenv("KUBECONFIG", write(world))
    monkeypatch.chdir(tmp_path)
    by_kubectl, ours, kopfs = (each(tmp_path) for each in CLIENTS)
    assert (by_kubectl and by_kubectl["username"]) == expected
    assert ours == kopfs == by_kubectl


@pytest.mark.parametrize(
    ("is_loopback", "proxy_url", "variables", "expected"),
    [
        (True, "", {"HTTPS_PROXY": "http://{}"}, set()),
        (True, "http://{}", {"NO_PROXY": "*"}, {"http"}),
        (True, "http://a:b%40c@{}", {}, {"http a:b@c"}),
        (True, "socks5://{}", {}, {"socks"}),
        (False, "", {"HTTPS_PROXY": "http://{}"}, {"http"}),
        (False, "", {"https_proxy": "{}"}, {"http"}),
        (False, "", {"HTTPS_PROXY": "socks5://{}", "https_proxy": "http://{}"}, {"socks"}),
        (False, "", {"HTTP_PROXY": "http://{}", "ALL_PROXY": "http://{}"}, set()),
        (False, "", {"HTTPS_PROXY": "http://{}", "no_proxy": "example.com, 0.0.0.0/24"}, set()),
        (False, "", {"HTTPS_PROXY": "http://{}", "NO_PROXY": "0.0.0.0:1"}, {"http"}),
    ],
)
def test_all_three_use_the_same_proxy(is_loopback, proxy_url, variables, expected, world, monkeypatch, tmp_path):
    for client in CLIENTS:
        with Tunnel(world.plane.port) as tunnel:
            cluster = ({} if is_loopback else world.elsewhere) | {"proxy-url": proxy_url.format(tunnel.address)}
            for name, value in (variables | {"KUBECONFIG": world.write(None, cluster)}).items():
                monkeypatch.setenv(name, value.format(tunnel.address))
            assert (client(tmp_path)["username"], tunnel.seen) == (ANN, expected), client.__name__


def test_a_kubeconfig_past_the_limit_is_refused_and_not_cut(world):
    path = world.edited(lambda text: text.encode() + b"#" * 2**24)
    assert "is larger than 16 MiB" in run("pending", "--kubeconfig", path).stderr


def test_none_sends_a_token_in_the_clear(world, monkeypatch, tmp_path):
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            # Closing on an unread body may reset the connection. kubectl's is chunked, and ends with an empty line.
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            while self.headers["Transfer-Encoding"] and self.rfile.readline().strip():
                pass
            seen = {name: self.headers[name] for name in ("Authorization", "Impersonate-User")}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"status": {"userInfo": seen}}).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        monkeypatch.setenv("KUBECONFIG", world.write({"token": world.ann, "as": "x"}, cluster))
        seen = [each(tmp_path) for each in CLIENTS]
        server.shutdown()
    assert seen == [{"Authorization": None, "Impersonate-User": "x"}] * 3


def test_a_connection_follows_its_token_file_and_its_plugin_but_not_another_context(world, tmp_path):
    def user(connection):
        return connection.fetch(dict, WHO_AM_I, method="POST", body=REVIEW)["status"]["userInfo"]["username"]

    (token := tmp_path / "token").write_text(world.ann)
    answer = world.credential(token="%s", expirationTimestamp="2020-01-01T00:00:00Z")
    code = f"print({answer!r} % open({str(token)!r}).read())"
    by_file = Connection(Login(world.write({"tokenFile": str(token)}, name="by-file")))
    by_plugin = Connection(Login(world.write(world.plugin(code))))
    assert user(by_file) == user(by_plugin) == ANN
    token.write_text(world.bob)
    world.write(world.plugin(code), **{"current-context": "production"})
    assert user(by_file) == user(by_plugin) == BOB


def test_the_running_kopf_impersonates_through_a_proxy_with_tls_server_name(world, start_exporter):
    cluster = Cluster(world.plane)
    cluster.api.load([*case_cluster(), probe()])
    user = {"token": world.plane.token, "as": f"system:serviceaccount:{NAME}:{NAME}"}
    with Tunnel(world.plane.port) as tunnel:
        path = world.write(user, world.elsewhere | {"proxy-url": f"socks5://{tunnel.address}"})
        exporter = start_exporter("--kubeconfig", path, NEVER, "--log-level=debug")
        wait_until(lambda: '"k8s_ref"' in exporter.logs(), exporter.logs)  # kopf has handled a probe
        assert cluster.wait_for_status()["schedulableInstances"] == 88
        assert complaints(exporter) == []
        exporter.stop()


@pytest.mark.parametrize(
    ("context", "is_in_pod", "has_kubeconfig", "expected"),
    [
        ({"namespace": "shop"}, False, True, "shop"),
        ({}, False, True, "default"),
        ({"namespace": "shop"}, True, True, "shop"),
        ({"namespace": "default"}, True, True, "default"),
        ({}, True, True, "ci"),
        ({}, True, False, "ci"),
    ],
)
def test_a_question_without_a_namespace_is_about_kubectls(
    context, is_in_pod, has_kubeconfig, expected, world, tmp_path
):
    """The pod's service account has no rights, so an answer also shows that ~/.kube/config came first."""
    account = {"token": world.ann if has_kubeconfig else world.plane.token, "namespace": "ci"}
    for name, text in (account | {"ca.crt": world.plane.ca_file.read_text()}).items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".kube").mkdir()
    if has_kubeconfig:
        cluster = {"certificate-authority": str(world.plane.ca_file)}
        world.write({"token": world.plane.token}, cluster, name=tmp_path / ".kube" / "config", context=context)
    env = {"HOME": str(tmp_path), "KUBECONFIG": ""}
    if is_in_pod:
        env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(world.plane.port)}
        env |= {"CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR": str(tmp_path)}
    assert run("pending", env=env).stdout == f"No pod is waiting for a node in namespace '{expected}'.\n"
    assert f"no Deployment 'gone' in namespace {expected}" in run("check", "--workload", "deploy/gone", env=env).stderr


def test_a_release_is_held_to_the_quota_of_the_contexts_namespace(world, tmp_path):
    full = quota({"pods": "0"})
    full["metadata"]["namespace"] = "full"
    world.plane.api.load([node("roomy", "64"), full])
    path = world.write({"token": world.plane.token}, context={"namespace": "full"})
    small = write_objects(tmp_path / "pod.yaml", [pod()])
    for question in (("check", "--min=1", "--podspec", small), ("plan", "-f", small)):
        assert run(*question, "--kubeconfig", path).returncode == 1
        assert run(*question, "--kubeconfig", path, "-n", "default").returncode == 0
