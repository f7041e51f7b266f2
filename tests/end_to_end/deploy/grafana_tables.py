"""Runs table panels through Grafana's own transformations, value mappings and overrides, from @grafana/data."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.binaries import binary, cache_folder
from tests.support.locks import locked

_SOURCE = Path(__file__).with_name("grafana_data")


def _environment() -> dict[str, str]:
    version = hashlib.sha256((_SOURCE / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder, programs = cache_folder() / f"grafana-data-{version}", binary("node").parent
    env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "NODE_PATH": f"{folder}/node_modules"}
    with locked(cache_folder() / "npm.lock"):
        if not (folder / ".complete").exists():
            shutil.copytree(_SOURCE, folder, dirs_exist_ok=True)
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--silent"], cwd=folder, env=env, check=True)
            (folder / ".complete").touch()
    return env


def as_shown(tables: list[tuple[dict, list[list[dict]]]]) -> list[dict]:
    """Each panel comes with its queries' results. Returns its `columns`, `linked` columns, and `rows` by column."""
    stdin = json.dumps([{"panel": panel, "results": results} for panel, results in tables])
    command = ["node", _SOURCE / "tables.cjs"]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=_environment())
    assert done.returncode == 0, done.stderr
    shown = [frame for (frame,) in json.loads(done.stdout)]  # with several frames, Grafana would show only one
    return [each | {"rows": [dict(zip(each["columns"], row, strict=True)) for row in each["rows"]]} for each in shown]
