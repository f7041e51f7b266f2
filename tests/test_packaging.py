"""The package as users install it runs outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


def repository(_folder):
    if not (ROOT / ".git").exists():
        raise UnavailableError("this is not a git checkout")
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_demo(tmp_path, monkeypatch, source):
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", source(tmp_path))
    monkeypatch.chdir(tmp_path)
    demo = Process(
        [tmp_path / "env/bin/capacity-exporter", "demo", "--listen", "127.0.0.1:0"], tmp_path / "log", environment()
    )
    try:
        demo.wait_until(lambda: "Ctrl-C" in demo.logs(), "the demo's answers")
        lines = {line.split()[0]: line.split()[1:] for line in demo.logs().splitlines() if line}
        assert lines["shop/web"][:2] == ["AtRisk", "62"]
        assert b'schedulable_instances{probe="web",probe_namespace="shop"} 34.0' in fetch(lines["Metrics:"][0]).data
        assert b"shop/web" in fetch(lines["Page:"][0]).data
    finally:
        status = demo.stop()
    assert status == 0
