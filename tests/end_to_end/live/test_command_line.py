"""How `serve` is configured, logs, refuses to start, and stops."""

import base64
import json
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.end_to_end.live.cluster import COUNT, complaints, records, wait_for_cycles
from tests.end_to_end.live.matching import anything, kopf_watch
from tests.end_to_end.live.objects import CASES
from tests.end_to_end.live.terminal import on_terminal
from tests.support.exporter import run
from tests.support.ports import free_port
from tests.support.proxy import Exchange
from tests.support.waiting import PATIENCE, wait_until


def kubeconfig_with(path: Path, *, based_on: Path, **changes: object) -> Path:
    path.write_text(json.dumps(json.loads(based_on.read_text()) | changes))
    return path


@pytest.fixture
def wrong_by_default(proxied, tmp_path) -> Path:
    """The current context has a bad token; the one named `proxied` works."""
    config = json.loads(proxied.read_text())
    users = [*config["users"], {"name": "wrong", "user": {"token": "wrong"}}]
    contexts = [*config["contexts"], {"name": "wrong", "context": {"cluster": "loopback", "user": "wrong"}}]
    changes = {"users": users, "contexts": contexts, "current-context": "wrong"}
    return kubeconfig_with(tmp_path / "two-contexts", based_on=proxied, **changes)


@pytest.mark.parametrize("way", ["flags", "variables", "KUBECONFIG", "service account", "plugin"])
def test_each_way_to_name_the_cluster_serves_kopf_too(
    way, cluster, proxy, proxied, wrong_by_default, start_exporter, tmp_path
):
    (tmp_path / "token").write_text(cluster.token)
    (tmp_path / "ca.crt").write_bytes(cluster.plane.ca_file.read_bytes())
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.token}})
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({credential!r})"]}
    users = [{"name": "proxied", "user": {"exec": plugin}}]
    flags, env = {
        "flags": (["--kubeconfig", wrong_by_default, "--context=proxied"], {}),
        "variables": (
            [],
            {"CAPACITY_EXPORTER_KUBECONFIG": str(wrong_by_default), "CAPACITY_EXPORTER_CONTEXT": "proxied"},
        ),
        "KUBECONFIG": ([], {"KUBECONFIG": f"{tmp_path / 'absent'}:{proxied}:{wrong_by_default}"}),
        "service account": (
            [],
            {
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": proxy.url.rpartition(":")[2],
                "CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR": str(tmp_path),
            },
        ),
        "plugin": (["--kubeconfig", kubeconfig_with(tmp_path / "plugin", based_on=proxied, users=users)], {}),
    }[way]
    exporter = start_exporter(*flags, env=env)
    cluster.wait_for_status(schedulableInstances=88)
    wait_until(lambda: any(each.status == 200 for each in proxy.seen(kopf_watch)))
    assert complaints(exporter) == []


def test_settings_come_from_the_environment_and_flags_win(cluster, start_exporter):
    settings = {"INTERVAL": "0.2", "MAX_NODE_SERIES": "0", "LOG_LEVEL": "debug", "LOG_FORMAT": "text"}
    env = {f"CAPACITY_EXPORTER_{name}": value for name, value in settings.items()}
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--log-format=json", env=env)
    exporter.wait_for("capacity_exporter_omitted_node_series", 2 + 5)  # the copies and the reasons
    wait_for_cycles(exporter, 5)

    logged = wait_until(lambda: '"k8s_ref"' in exporter.logs() and records(exporter))
    assert all({"event", "level", "logger", "timestamp"} <= each.keys() for each in logged)
    assert any(each["level"] == "debug" and each.get("instances") == 88 for each in logged)
    assert any(each["logger"].startswith("kopf") for each in logged)
    assert cluster.token not in exporter.logs()


def test_the_log_is_readable_on_a_terminal_and_ctrl_c_exits_cleanly(cluster):
    flags = ("--kubeconfig", cluster.kubeconfig, "--listen=127.0.0.1:0", "--log-level=debug")
    with on_terminal("serve", *flags) as (process, screen):
        wait_until(lambda: "evaluated" in screen() and "kopf" in screen(), screen)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    plain = re.sub(r"\x1b\[\d+m", "", screen())
    assert re.search(r"\[info *\] evaluated .*instances=88", plain)
    assert all(re.match(r"\d{4}-\d\d-\d\dT\S+ \[\w+ *\] ", line) for line in plain.splitlines())


def test_sigterm_exits_0_while_every_request_hangs(proxy, serve):
    running = serve()
    with proxy.fault(anything, Exchange.hold) as held:
        starting = serve(wait=False)
        wait_until(lambda: len(held) > 20)
        assert starting.metrics().value(COUNT) is None
        assert (running.stop(), starting.stop()) == (0, 0)


def one_line(*arguments: str | Path) -> str:
    done = run("serve", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def test_no_kubeconfig_gets_one_line():
    assert "pass --kubeconfig, set KUBECONFIG, or run in a cluster" in one_line("--listen=127.0.0.1:0")


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = one_line("--from", CASES / "seed-okd-88" / "cluster.yaml", "--listen", address)
    assert f"{address}: the port is in use; choose another with --listen" in line


@pytest.mark.parametrize("fault", ["empty", "not YAML", "no such context", "failing plugin"])
def test_a_broken_kubeconfig_gets_one_line(fault, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}
    config = {
        "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "a", "user": {"exec": plugin}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "b" if fault == "no such context" else "a",
    }
    path = tmp_path / "kubeconfig"
    path.write_text({"empty": "", "not YAML": "a: [b"}.get(fault, json.dumps(config)))
    assert str(path) in one_line("--listen=127.0.0.1:0", "--kubeconfig", path)


def test_no_copy_of_a_kubeconfigs_secrets_outlives_the_exporter(control_plane, start_exporter, tmp_path):
    config = json.loads(control_plane.kubeconfig.read_text())
    embedded = base64.b64encode(control_plane.ca_file.read_bytes()).decode()
    config["clusters"][0]["cluster"] = {"server": control_plane.url, "certificate-authority-data": embedded}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    exporter = start_exporter("--kubeconfig", tmp_path / "kubeconfig", env={"TMPDIR": str(scratch)})
    assert list(scratch.iterdir()) == []
    assert exporter.stop() == 0
    assert list(scratch.iterdir()) == []
