"""Runs the command with a terminal as its standard error, and on request as its standard output too."""

import os
import pty
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.exporter import COMMAND, environment


@contextmanager
def on_terminal(
    *arguments: str | Path, with_stdout: bool = False, variables: dict[str, str] | None = None
) -> Iterator[tuple[subprocess.Popen[str], Callable[[], str]]]:
    """Yields the process, and a function that returns the screen so far; it is whole once the block has ended."""
    ours, theirs = pty.openpty()
    screen = bytearray()

    def read() -> None:
        with suppress(OSError):  # how Linux says that the other side has closed
            while part := os.read(ours, 4096):
                screen.extend(part)

    process = subprocess.Popen(
        [COMMAND, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=theirs if with_stdout else subprocess.PIPE,
        stderr=theirs,
        env=environment(variables),
        text=True,
    )
    os.close(theirs)
    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield process, lambda: screen.decode(errors="replace")
    finally:
        process.kill()
        process.wait()
        if process.stdout:
            process.stdout.close()
        reader.join()
        os.close(ours)
