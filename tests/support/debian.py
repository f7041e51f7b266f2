"""Finds the programs that conda-forge lacks. On Debian and its kin, they are unpacked into the user's cache.

That needs no root, installs nothing on the machine, and starts no service.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.binaries import UnavailableError, cache_folder, skip_unless_servers_are_wanted
from tests.support.locks import locked


class _Program(NamedTuple):
    names: tuple[str, ...]  # on PATH
    package: str
    path: str  # within the package or one that it depends on
    elsewhere: str  # how to get it on another system


_PROGRAMS = {
    "promtool": _Program(("promtool",), "prometheus", "usr/bin/promtool", "it is part of every Prometheus release"),
    "alertmanager": _Program(
        ("prometheus-alertmanager", "alertmanager"),
        "prometheus-alertmanager",
        "usr/bin/prometheus-alertmanager",
        "the Prometheus project publishes it",
    ),
    "chromium": _Program(
        ("chromium", "chromium-browser", "google-chrome"), "chromium", "usr/lib/chromium/chromium", "Chrome will do"
    ),
}


def program(name: str) -> Path:
    """The one on PATH, or else the one in the cache."""
    skip_unless_servers_are_wanted()
    wanted = _PROGRAMS[name]
    if on_path := next(filter(None, map(shutil.which, wanted.names)), None):
        return Path(on_path)
    launcher = cache_folder() / f"debian-{wanted.package}" / name
    with locked(cache_folder() / "debian.lock"):
        try:
            if not launcher.exists():
                _unpack(wanted, launcher)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UnavailableError(
                f"{name} could not be fetched with apt; put it on PATH ({wanted.elsewhere})"
            ) from error
    return launcher


def _unpack(wanted: _Program, launcher: Path) -> None:
    """The package, and those of its dependencies that this machine lacks."""
    root = launcher.parent
    print(f"Fetching {wanted.package} with apt into {root}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        for part in ("lists", "archives"):
            Path(folder, part, "partial").mkdir(parents=True)
        settings = (f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=true")
        apt = ["apt-get", "-qq", *(f"--option={each}" for each in settings)]
        subprocess.run([*apt, "update"], capture_output=True)  # one source that is down need not matter
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", wanted.package]
        subprocess.run([*apt, *download], capture_output=True, check=True)
        for package in Path(folder, "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    executable = root / wanted.path
    content = executable.read_bytes()  # Ubuntu's chromium package lacks it, and only points to a snap
    # Debian's Alertmanager has the folder of its templates compiled in. A relative path of the same length moves it.
    executable.write_bytes(content.replace(b"/usr/share/prometheus", b"usr/share//prometheus"))
    libraries = ":".join(sorted({str(each.parent) for each in root.glob("**/lib/*-linux-*/**/*.so*")}))
    command = shlex.join(["env", f"--chdir={root}", f"LD_LIBRARY_PATH={libraries}", str(executable)])
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o755)
