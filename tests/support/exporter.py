"""Runs the installed `capacity-exporter` command as a user would, or within `forks()` a fork of it."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.binaries import skip_unless_servers_are_wanted
from tests.support.forking import Forker
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.server import Server
from tests.support.waiting import PATIENCE
from tests.support.web import answers, fetch

COMMAND = Path(sysconfig.get_path("scripts")) / "capacity-exporter"


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, less anything that could lead the command to the developer's own cluster."""
    own = ("CAPACITY_EXPORTER_", "KUBERNETES_", "CC_INCLUSTER")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return {**kept, "KUBECONFIG": str(Path(__file__).with_name("no-such-kubeconfig")), **(extra or {})}


_forkers: deque[Forker] = deque()
_forkers_environment: dict[str, str] = {}


@contextmanager
def forks() -> Iterator[None]:
    """From here the command is forked, unless its environment has changed: libraries read that as they are imported."""
    if sys.platform == "linux":  # macOS's own libraries do not survive a fork
        _forkers_environment.update(_without_test_name(environment()))
    try:
        yield
    finally:
        _forkers_environment.clear()
        while _forkers:
            _forkers.pop().close()


def _without_test_name(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name != "PYTEST_CURRENT_TEST"}


def _forker(env: Mapping[str, str]) -> Forker | None:
    """Two take turns, so that two commands whose answers a test compares hash their strings differently."""
    if _without_test_name(env) != _forkers_environment:
        return None
    _forkers.append(Forker(_forkers_environment) if len(_forkers) < 2 else _forkers.popleft())
    return _forkers[-1]


def run(
    *arguments: str | Path, stdin: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself, such as `check`."""
    command, env = [COMMAND, *arguments], environment(env)
    if forker := _forker(env):
        return forker.run(command, stdin, PATIENCE)
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=PATIENCE)


class Metrics:
    """One scrape."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def series(self, name: str, /, **labels: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series of that name that has at least these labels."""
        return [(s.labels, s.value) for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name: str, /, **labels: str) -> float | None:
        """The value of the only such series, or None if there is none."""
        rows = self.series(name, **labels)
        assert len(rows) <= 1, f"{name} {labels} matches several series: {rows}"
        return rows[0][1] if rows else None

    def by(self, label: str, name: str, /, **labels: str) -> dict[str, float]:
        """Such series' values, by one of their labels."""
        return {found[label]: value for found, value in self.series(name, **labels)}


class Exporter(Server):
    """`capacity-exporter serve ARGUMENTS` on a free port. As a context manager, it waits for /healthz."""

    def __init__(
        self,
        *arguments: str | Path,
        command: str = "serve",
        env: Mapping[str, str] | None = None,
        program: Sequence[str | Path] = (),
    ) -> None:
        """`program` is started in place of the installed command."""
        skip_unless_servers_are_wanted()
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._folder = Path(tempfile.mkdtemp(prefix="exporter-"))
        line, env = [*(program or [COMMAND]), command, "--listen", self.address, *arguments], environment(env)
        self.process = Process(line, self._folder / "exporter.log", env, None if program else _forker(env))

    def start(self) -> None:
        self.process.wait_until(lambda: answers(f"{self.url}/healthz"), "the exporter to listen")

    def close(self) -> None:
        self.process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit status. The logs stay readable."""
        return self.process.stop()

    def logs(self) -> str:
        """Standard output and standard error so far."""
        return self.process.logs()

    def status(self, path: str) -> int:
        """The HTTP status of a path such as "/readyz"."""
        return fetch(self.url + path).status

    def metrics(self) -> Metrics:
        response = fetch(f"{self.url}/metrics")
        assert response.status == 200, response.data
        return Metrics(response.data.decode())

    def wait_until_ready(self) -> None:
        self.process.wait_until(lambda: answers(f"{self.url}/readyz"), "the exporter to be ready")

    def wait_for(self, name: str, expected: float | None, /, **labels: str) -> None:
        """Waits until a series has this value; None waits for it to be absent."""
        try:
            self.process.wait_until(lambda: self.metrics().value(name, **labels) == expected, name)
        except TimeoutError:
            found = self.metrics().value(name, **labels)
            raise AssertionError(f"{name} {labels} is {found}, not {expected}:\n{self.logs()[-4000:]}") from None
