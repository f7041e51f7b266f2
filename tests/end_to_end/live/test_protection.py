"""TLS and --auth, against a real API server and a real Prometheus."""

import asyncio
import base64
import socket
import ssl
import threading
from contextlib import ExitStack

import pytest
import trustme
import urllib3
from aiohttp import web

from exporter.api.access_review import Decision
from exporter.api.connection import ApiError
from exporter.outputs.auth import ALLOWED_SECONDS, MOST_TOKENS, MOST_WAITING, Guard
from tests.end_to_end.deploy.helm import only, template
from tests.end_to_end.live.cluster import NAME, OFTEN, Cluster, complaints
from tests.end_to_end.live.objects import ROOT
from tests.support.exporter import Exporter, run
from tests.support.objects import manifest, node, probe
from tests.support.objects import template as pod_template
from tests.support.proxy import FaultProxy
from tests.support.waiting import wait_until
from tests.support.web import fetch

SAMPLE = ROOT / "exporter" / "cli" / "sample"
SERVER_NAME = f"{NAME}.ops.svc"
CLOSED = ("/metrics", "/", "/probes/default/web", "/api/v1/probes", "/api/v1/probes/default/web")
VALUES = {
    "serviceMonitor": {"enabled": True},
    "tls": {"secretName": "exporter-tls"},
    "auth": {"enabled": True, "readers": [{"kind": "ServiceAccount", "name": "prometheus", "namespace": "ops"}]},
}


class Secret:
    """A folder that changes as a mounted Secret does: through one link, which is swapped."""

    def __init__(self, folder):
        self.folder, self._versions = folder, 0
        self.flags = [f"--tls-cert-file={folder / 'tls.crt'}", f"--tls-key-file={folder / 'tls.key'}"]
        for name in ("tls.crt", "tls.key", "ca.crt"):
            (folder / name).symlink_to(f"..data/{name}")
        self.authority = self.renew()

    def renew(self, key=None):
        authority, self._versions = trustme.CA(), self._versions + 1
        issued, version = authority.issue_cert("127.0.0.1", SERVER_NAME), self.folder / f"..{self._versions}"
        version.mkdir()
        issued.cert_chain_pems[0].write_to_path(version / "tls.crt")
        (key or issued.private_key_pem).write_to_path(version / "tls.key")
        authority.cert_pem.write_to_path(version / "ca.crt")
        (self.folder / "..new").symlink_to(version.name)
        (self.folder / "..new").rename(self.folder / "..data")
        return authority


def status(exporter, authority, path="/healthz", token=None):
    """Over a new connection. None if that cannot be made, or the certificate is not that authority's."""
    authority.configure_trust(context := ssl.create_default_context())
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with urllib3.PoolManager(ssl_context=context, retries=False, timeout=30) as pool:
        try:
            return pool.request("GET", f"https://{exporter.address}{path}", headers=headers).status
        except urllib3.exceptions.HTTPError:
            return None


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").mkdir()
    return Secret(tmp_path / "secret")


@pytest.fixture
def start_with_tls(secret):
    with ExitStack() as stack:

        def start(*flags):
            exporter = Exporter(*secret.flags, *flags)
            stack.callback(exporter.close)
            exporter.process.wait_until(lambda: status(exporter, secret.authority, "/readyz") == 200, "HTTPS")
            return exporter

        yield start


def test_a_renewed_certificate_is_used_at_once_and_a_broken_one_never(secret, start_with_tls):
    exporter, first = start_with_tls("--from", SAMPLE), secret.authority
    with pytest.raises(urllib3.exceptions.HTTPError):
        fetch(f"{exporter.url}/metrics")

    second = secret.renew()
    assert (status(exporter, second, "/metrics"), status(exporter, first)) == (200, None)

    secret.renew(key=trustme.CA().private_key_pem)
    assert (status(exporter, second), status(exporter, second)) == (200, 200)
    assert ["the earlier one stays in use" in each for each in complaints(exporter) if "certificate" in each] == [True]
    assert status(exporter, secret.renew()) == 200


def test_clients_that_never_shake_hands_hold_up_nobody_and_are_bounded(secret, start_with_tls):
    exporter = start_with_tls("--from", SAMPLE)
    host, port = exporter.address.split(":")
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection((host, int(port)), timeout=30)) for _ in range(100)]
        assert status(exporter, secret.authority, "/metrics") == 200
        assert idle[0].recv(1) == b""
    assert "Traceback" not in exporter.logs()


def test_unusable_flags_are_refused_with_the_cause(secret):
    cert, key = secret.flags
    for flags, cause in {
        (cert,): "go together",
        ("--tls-cert-file=", "--tls-key-file="): "each names a file",
        (cert, f"{key}.gone"): "cannot be read: No such file",
        (cert, key.replace("tls.key", "ca.crt")): "not a certificate and its key",
        ("--auth",): "--auth needs an API server",
    }.items():
        done = run("serve", "--listen=127.0.0.1:0", "--from", SAMPLE, *flags)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.fixture
def protected(control_plane, tmp_path):
    """The chart's rights, and the tokens of the exporter, of one of its readers and of another account."""
    rbac = [each for each in template(VALUES) if "Role" in each["kind"] or each["kind"] == "ServiceAccount"]
    accounts = [manifest("ServiceAccount", name, {"namespace": "ops"}) for name in ("prometheus", "stranger")]
    control_plane.install_crd(ROOT / "deploy" / "crd.yaml")
    control_plane.api.load([*rbac, *accounts, node("a"), probe(template=pod_template())])
    return [control_plane.service_account_token("ops", name) for name in (NAME, "prometheus", "stranger")]


def test_only_a_token_with_the_right_gets_in(
    control_plane, protected, secret, start_with_tls, start_prometheus, tmp_path
):
    own, reader, stranger = protected
    exporter = start_with_tls("--auth", "--kubeconfig", control_plane.write_kubeconfig("own", own))

    for token, expected in ((None, 401), ("nonsense", 401), (stranger, 403), (reader, 200)):
        assert [status(exporter, secret.authority, path, token) for path in CLOSED] == [expected] * len(CLOSED)
        assert [status(exporter, secret.authority, path, token) for path in ("/healthz", "/readyz")] == [200, 200]
    assert status(exporter, secret.authority, "/probes/default/is-there-such-a-one") == 401
    assert [each for each in protected if each[-40:] in exporter.logs()] == []

    (endpoint,) = only(template(VALUES), "ServiceMonitor")["spec"]["endpoints"]
    assert endpoint["bearerTokenFile"] == "/var/run/secrets/kubernetes.io/serviceaccount/token"
    authority = secret.folder / endpoint["tlsConfig"]["ca"]["secret"]["key"]
    tls = {"server_name": endpoint["tlsConfig"]["serverName"], "ca_file": str(authority)}
    scrape = {"scheme": endpoint["scheme"], "tls_config": tls, "authorization": {"credentials": reader}}
    start_prometheus([exporter.address], scrape=scrape).wait_for("capacity_probe_schedulable_instances", 4)


def test_the_chart_mounts_the_secret_and_checks_health_over_https():
    pod = only(template(VALUES), "Deployment")["spec"]["template"]["spec"]
    (container,), (_config, volume) = pod["containers"], pod["volumes"]
    _config, mount = container["volumeMounts"]
    assert (volume["secret"]["secretName"], volume["name"], "subPath" in mount) == (
        "exporter-tls",
        mount["name"],
        False,
    )
    folder = mount["mountPath"]
    assert {"--auth", f"--tls-cert-file={folder}/tls.crt", f"--tls-key-file={folder}/tls.key"} <= set(container["args"])
    assert {container[f"{each}Probe"]["httpGet"]["scheme"] for each in ("startup", "liveness", "readiness")} == {
        "HTTPS"
    }


def test_it_is_closed_when_the_api_server_cannot_say_and_asks_once_a_token(control_plane, protected, start_exporter):
    def get(token, scheme="Bearer"):
        return fetch(f"{exporter.url}/metrics", {"Authorization": f"{scheme} {token}"}).status

    own, reader, _ = protected
    with FaultProxy(control_plane) as proxy:
        exporter = start_exporter("--auth", "--kubeconfig", control_plane.write_kubeconfig("own", own, proxy.url))
        for resource in ("tokenreviews", "subjectaccessreviews"):
            with proxy.fault(lambda each, r=resource: each.resource == r, lambda each: each.refuse(500)):
                assert (get(reader), exporter.status("/healthz")) == (503, 200)
        asked = len([each for each in proxy.requests if each.resource == "tokenreviews"])
        as_password = base64.b64encode(f"anyone:{reader}".encode()).decode()
        assert [get(reader), get(reader), get(as_password, "Basic"), get("no"), get("no")] == [200] * 3 + [401] * 2
        assert len([each for each in proxy.requests if each.resource == "tokenreviews"]) == asked + 2
    assert (get("é"), get("!", "Basic")) == (401, 401)


def test_without_the_right_to_review_it_says_which_to_grant(control_plane, start_exporter):
    cluster = Cluster(control_plane)
    exporter = start_exporter("--auth", "--kubeconfig", cluster.kubeconfig, OFTEN)
    assert fetch(f"{exporter.url}/", {"Authorization": f"Bearer {control_plane.token}"}).status == 503
    wait_until(lambda: "tokenreviews.authentication.k8s.io: HTTP 403; grant create" in exporter.logs(), exporter.logs)


def test_an_answer_expires_and_an_outage_does_not_prolong_it():
    now, answers = [0.0], [Decision.ALLOWED, ApiError("down"), Decision.FORBIDDEN]

    def review(_token):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    async def story():
        guard = Guard(review, lambda: now[0])
        assert [await guard.decide("t"), await guard.decide("t")] == [Decision.ALLOWED] * 2
        now[0] += ALLOWED_SECONDS
        with pytest.raises(web.HTTPServiceUnavailable):
            await guard.decide("t")
        assert await guard.decide("t") is Decision.FORBIDDEN

    asyncio.run(story())


def test_a_flood_of_junk_tokens_is_bounded_and_does_not_shut_out_a_known_caller():
    now, gate, reviewed = [0.0], threading.Event(), []

    def review(token):
        reviewed.append(token)
        return Decision.ALLOWED if token == "known" else gate.wait() and Decision.UNAUTHENTICATED

    async def story():
        guard = Guard(review, lambda: now[0])
        await guard.decide("known")
        junk = asyncio.gather(*(guard.decide(f"{n}") for n in range(2 * MOST_TOKENS)), return_exceptions=True)
        await asyncio.sleep(0)
        now[0] += ALLOWED_SECONDS
        try:
            assert await guard.decide("known") is Decision.ALLOWED
        finally:
            gate.set()
        assert sum(isinstance(each, web.HTTPTooManyRequests) for each in await junk) == 2 * MOST_TOKENS - MOST_WAITING

    asyncio.run(story())
    assert len(reviewed) == 2 + MOST_WAITING


def test_auth_without_tls_is_refused_beyond_loopback_unless_a_mesh_encrypts_it(tmp_path):
    flags = ("serve", "--auth", "--listen=:0", "--kubeconfig", tmp_path / "missing")
    assert "--auth without TLS would have callers send their tokens unencrypted" in run(*flags).stderr
    for allowed in ("--encrypted-by-mesh", "--listen=localhost:0"):  # it gets as far as the kubeconfig
        assert "no kubeconfig at" in run(*flags, allowed).stderr
    objects = template({"auth": {"enabled": True, "encryptedByMesh": True}})
    assert "--encrypted-by-mesh" in only(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]
