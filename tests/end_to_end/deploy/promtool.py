"""promtool, which conda-forge's Prometheus lacks and Debian's has."""

import subprocess
from pathlib import Path

from tests.support.debian import program


def promtool(*arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program("promtool"), *arguments], input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
