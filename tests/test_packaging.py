"""The package runs outside the checkout when it is installed from the repository. test_dist.py has the wheel."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.binaries import UnavailableError, skip_unless_servers_are_wanted
from tests.support.exporter import environment
from tests.support.process import Process
from tests.support.web import fetch

ROOT = Path(__file__).parents[1]


def uv(*arguments):
    skip_unless_servers_are_wanted()
    program = shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools" / "bin")
    if not program:
        raise UnavailableError("uv is not on PATH; `make test` installs it")
    subprocess.run([program, "--quiet", *arguments], check=True, cwd=ROOT)


def repository():
    if not (ROOT / ".git").exists():
        raise UnavailableError("this is not a git checkout")
    return f"git+file://{ROOT}"


def test_demo(tmp_path, monkeypatch):
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", repository())
    monkeypatch.chdir(tmp_path)
    demo = Process(
        [tmp_path / "env/bin/capacity-exporter", "demo", "--listen", "127.0.0.1:0"], tmp_path / "log", environment()
    )
    try:
        demo.wait_until(lambda: "Ctrl-C" in demo.logs(), "the demo's answers")
        lines = {line.split()[0]: line.split()[1:] for line in demo.logs().splitlines() if line}
        assert lines["shop/web"][:3] == ["AtRisk", "about", "62"]
        assert b'schedulable_instances{probe="web",probe_namespace="shop"} 34.0' in fetch(lines["Metrics:"][0]).data
        assert b"shop/web" in fetch(lines["Page:"][0]).data
    finally:
        status = demo.stop()
    assert status == 0
