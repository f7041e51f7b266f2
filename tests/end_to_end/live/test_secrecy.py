"""No credential reaches an output or a log, whatever fails."""

import base64
import json
import sys

import pytest

from tests.end_to_end.live.cluster import complaints
from tests.end_to_end.live.matching import anything
from tests.support.exporter import run
from tests.support.ports import free_port
from tests.support.waiting import wait_until

SECRET = "s3cr3t-0f-th3-h0us3"
CLOSED = f"127.0.0.1:{free_port()}"


def plugin(code, **more):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", code]}
        | more
    }


def kubeconfig(user=None, **cluster):
    return json.dumps(
        {
            "clusters": [{"name": "a", "cluster": {"server": f"https://{CLOSED}"} | cluster}],
            "users": [{"name": "a", "user": user}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
    )


FAULTS = {
    "a tokenFile of one line": (kubeconfig({"tokenFile": "line"}), "no answer from the API server"),
    "a tokenFile of two": (kubeconfig({"tokenFile": "lines"}), "not one line"),
    "a token of two lines": (kubeconfig({"token": f"{SECRET}\nmore"}), "not one line"),
    "a token with a typographic quote": (kubeconfig({"token": f"{SECRET}\u201d"}), "not one line of ASCII"),
    "a token as tokenFile": (kubeconfig({"tokenFile": SECRET}), "tokenFile names cannot be read"),
    "a token in a list": (kubeconfig({"token": [SECRET]}), "Expected `str`, got `array`"),
    "a user as text": (kubeconfig(SECRET), "Expected `object`, got `str`"),
    "a key as a path": (kubeconfig({"client-certificate-data": "eA==", "client-key": SECRET}), "client-key names"),
    "a key that is none": (kubeconfig({"client-certificate": "line", "client-key": "line"}), "not a pair"),
    "broken YAML": (f"users:\n- user:\n    token: @{SECRET}\n", "not valid YAML at line 3"),
    "an alias": (f"users:\n- user:\n    token: *{SECRET}\n", "not valid YAML at line 3"),
    "a bare token": (SECRET, "Expected `object`"),
    "in the server's URL": (kubeconfig(server=f"https://a:{SECRET}@{CLOSED}"), "no answer from the API server"),
    "in a broken URL": (kubeconfig(server=f"https://a:{SECRET}"), "server is not a URL"),
    "in the proxy's URL": (kubeconfig(**{"proxy-url": f"http://a:{SECRET}@{CLOSED}"}), "no answer"),
    "in a SOCKS proxy's URL": (kubeconfig(**{"proxy-url": f"socks5://a:{SECRET}@{CLOSED}"}), "no answer"),
    "a plugin that prints it bare": (kubeconfig(plugin(f"print({SECRET!r})")), "printed no ExecCredential"),
    "a plugin that complains": (kubeconfig(plugin(f"exit('log in again: ' + {SECRET!r})")), "log in again"),
    "a plugin that is missing": (kubeconfig(plugin(SECRET, command="no-such-plugin")), "cannot be run"),
    "an auth-provider": (
        kubeconfig({"auth-provider": {"name": "oidc", "config": {"client-secret": SECRET}}}),
        "has no idp-issuer-url",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_kubeconfig_names_the_cause_and_no_secret(fault, tmp_path):
    content, cause = FAULTS[fault]
    for name, text in {"config": content, "line": f"{SECRET}\n", "lines": f"{SECRET}\n{SECRET}\n"}.items():
        (tmp_path / name).write_text(text)
    done = run("check", "--workload", "widget/a", "--kubeconfig", tmp_path / "config")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert cause in done.stderr
    assert SECRET not in done.stderr


@pytest.mark.parametrize("pack", [str, lambda text: base64.b64encode(text.encode()).decode()], ids=["plain", "base64"])
def test_a_kubeconfig_in_place_of_its_path_is_not_repeated(pack):
    done = run("snapshot", env={"KUBECONFIG": pack(kubeconfig({"token": SECRET * 9}))})
    assert done.stderr == "Error: --kubeconfig and KUBECONFIG take the path of a file, and not its content\n"


def test_a_server_that_quotes_the_token_is_not_quoted(cluster, proxy, proxied, serve):
    def quote(exchange):
        exchange.begin(500)
        exchange.send(json.dumps({"kind": "Status", "message": f"cannot check Bearer {cluster.token}"}).encode())
        exchange.end()

    exporter = serve("--log-level=debug")
    with proxy.fault(anything, quote):
        done = run("snapshot", "--kubeconfig", proxied)
        wait_until(lambda: any(each.startswith("kopf stopped") for each in complaints(exporter)), exporter.logs)
    for text in (done.stderr, exporter.logs()):
        assert "cannot check Bearer <redacted>" in text
        assert cluster.token[:40] not in text
