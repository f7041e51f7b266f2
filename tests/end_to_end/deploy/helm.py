"""The real helm, on the project's chart."""

import json
import subprocess
from pathlib import Path

from deploy.generate import CHART
from tests.support.binaries import binary
from tests.support.manifests import Object, parse_objects
from tests.support.waiting import PATIENCE

EVERYTHING = {key: {"enabled": True} for key in ("serviceMonitor", "prometheusRule", "dashboards", "networkPolicy")}


def helm(
    *arguments: str | Path, values: Object | None = None, kubeconfig: Path = Path("/dev/null")
) -> subprocess.CompletedProcess[str]:
    command = [binary("helm"), f"--kubeconfig={kubeconfig}", *arguments, *(["--values=-"] if values else [])]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, timeout=PATIENCE)


def template(values: Object | None = None, release: str = "capacity-exporter") -> list[Object]:
    done = helm("template", release, CHART, "--namespace=ops", values=values)
    assert done.returncode == 0, done.stderr
    return parse_objects(done.stdout)


def only(objects: list[Object], kind: str) -> Object:
    (found,) = (item for item in objects if item["kind"] == kind)
    return found
