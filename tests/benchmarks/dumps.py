"""`check --from` on a dump of the whole cluster, indented as kubectl writes it."""

import json
import os
import subprocess
import tarfile
import tempfile
import textwrap
import time
from functools import cache
from pathlib import Path

from tests.benchmarks import cluster
from tests.benchmarks.figures import report
from tests.support.exporter import COMMAND
from tests.support.manifests import write_objects

_POD_BYTES = 11_300  # which makes 1.8 GB of 5,000 nodes


@cache
def _indented(recipe: tuple) -> bytes:
    """Pods are padded with variables, since kubectl leaves out managedFields."""
    manifest = json.loads(json.dumps(cluster.manifest_of(recipe)))

    def text() -> bytes:
        return textwrap.indent(json.dumps(manifest, indent=4), " " * 8).encode()

    while manifest["kind"] == "Pod" and len(text()) < _POD_BYTES:
        manifest["spec"]["containers"][0]["env"].append({"name": "SETTING", "value": "http://service.team.svc"})
    return text()


def _write(path: Path, nodes: int) -> None:
    with path.open("wb") as file:
        separator = b'{\n    "apiVersion": "v1",\n    "items": [\n'
        for stamp in cluster.stamps(nodes):
            file.write(separator + stamp.applied_to(_indented(stamp.recipe)))
            separator = b",\n"
        file.write(b'\n    ],\n    "kind": "List"\n}\n')


def run(nodes: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        plain, packed = Path(name) / "cluster.json", Path(name) / "cluster.tar.gz"
        _write(plain, nodes)
        with tarfile.open(packed, "w:gz", compresslevel=1) as archive:
            archive.add(plain, plain.name)
        probe, answers = write_objects(Path(name) / "probe.yaml", [cluster.probe(0, nodes)]), set()
        report("dump: size", plain.stat().st_size / 1e9, "GB")
        for path in (plain, packed):
            started = time.monotonic()
            with subprocess.Popen(
                [COMMAND, "check", "--podspec", probe, "--from", path], stdout=subprocess.PIPE
            ) as check:
                answers.add(int(check.stdout.read()))
                usage = os.wait4(check.pid, 0)[2]
            report(f"dump: check --from {path.name}", time.monotonic() - started, "s")
            report(f"dump: peak memory with {path.name}", usage.ru_maxrss / 1024, "MiB", at_most=600)
        assert len(answers) == 1, answers
