"""A real Prometheus on loopback."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tests.support.binaries import binary
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.server import Server
from tests.support.web import answers, fetch


def hurried(path: Path, minute_ms: int = 500) -> str:
    """The text of a rules file or of Alertmanager's configuration, with each minute shortened."""
    return re.sub(r"\b(\d+)m\b", lambda match: f"{int(match[1]) * minute_ms}ms", path.read_text())


class Prometheus(Server):
    """Scrapes `targets` (each HOST:PORT) as one job, and evaluates `rule_files`. A context manager.

    `alerting` is an Alertmanager's HOST:PORT, and `scrape` has further keys for the job.
    """

    def __init__(
        self,
        targets: Sequence[str],
        rule_files: Sequence[Path] = (),
        *,
        job: str = "capacity-exporter",
        labels: Mapping[str, str] | None = None,
        interval: str = "1s",
        alerting: str = "",
        scrape: Mapping[str, Any] | None = None,
    ) -> None:
        program = binary("prometheus")
        self.folder = Path(tempfile.mkdtemp(prefix="prometheus-"))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        group = {"targets": list(targets), "labels": dict(labels or {})}
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(path.resolve()) for path in rule_files],
            "scrape_configs": [{"job_name": job, "static_configs": [group], **(scrape or {})}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alerting] if alerting else []}]}]},
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        self.process = Process(
            [
                program,
                f"--config.file={self.folder / 'prometheus.yml'}",
                f"--storage.tsdb.path={self.folder / 'data'}",
                f"--web.listen-address={address}",
            ],
            self.folder / "prometheus.log",
        )

    def start(self) -> None:
        self.process.wait_until(lambda: answers(f"{self.url}/-/ready"), "Prometheus to start")

    def close(self) -> None:
        self.process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def get(self, endpoint: str, **query: str) -> Any:
        """The `data` of an answer from /api/v1/, such as "rules" or "alerts"."""
        answer = fetch(f"{self.url}/api/v1/{endpoint}?{urlencode(query)}").json()
        if answer["status"] != "success":
            raise RuntimeError(f"Prometheus refused {endpoint} {query}: {answer['error']}")
        return answer["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series of an instant vector."""
        return [(row["metric"], float(row["value"][1])) for row in self.get("query", query=expression)["result"]]

    def value(self, expression: str) -> float | None:
        """The value of the only series, or None if there is none."""
        rows = self.query(expression)
        assert len(rows) <= 1, f"{expression} gives several series: {rows}"
        return rows[0][1] if rows else None

    def wait_for(self, expression: str, expected: float | None) -> None:
        """Waits until the expression has this value; None waits for it to be absent."""
        try:
            self.process.wait_until(lambda: self.value(expression) == expected, expression)
        except TimeoutError:
            raise AssertionError(f"{expression} is {self.value(expression)}, not {expected}") from None
