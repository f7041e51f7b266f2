"""promtool, which conda-forge's Prometheus lacks and Debian's has."""

import shutil
import subprocess
from pathlib import Path

from tests.support.binaries import UnavailableError


def promtool(*arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Without it on PATH, the test is skipped, or in CI fails."""
    program = shutil.which("promtool")
    if program is None:
        raise UnavailableError("promtool is not on PATH; Debian's prometheus package has it")
    return subprocess.run(
        [program, *arguments], input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
