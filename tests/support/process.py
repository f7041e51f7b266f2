"""A child process with a log file, which never outlives its parent."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from tests.support.forking import Forker
from tests.support.waiting import PATIENCE, wait_until

T = TypeVar("T")


class Process:
    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        forker: Forker | None = None,
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        with Path(os.devnull).open("rb") as nothing, log.open("ab") as output:
            if forker:
                self.popen = forker.start(command, nothing.fileno(), output.fileno(), output.fileno())
            else:
                # Its own session keeps Ctrl-C away from it, so that the parent decides the order of shutdown.
                self.popen = subprocess.Popen(
                    command, stdin=nothing, stdout=output, stderr=output, env=env, start_new_session=True
                )
        # The pipe closes however the parent dies, even by SIGKILL.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 {self.popen.pid}"], stdin=subprocess.PIPE, start_new_session=True
        )

    @property
    def pid(self) -> int:
        return self.popen.pid

    @property
    def running(self) -> bool:
        if self.popen.poll() is not None:
            self._dismiss_watchdog()
        return self.popen.returncode is None

    def logs(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], T], what: str, timeout: float = PATIENCE) -> T:
        """Like `waiting.wait_until`, but fails at once if the process ends, and shows the end of its log."""

        def check() -> T:
            if not self.running:
                raise RuntimeError(f"{self.name} exited with {self.popen.returncode}:\n{self.logs()[-4000:]}")
            return condition()

        return wait_until(check, lambda: f"{what}; {self.name} logged:\n{self.logs()[-4000:]}", timeout)

    def wait(self, timeout: float = PATIENCE) -> int:
        """The exit status, once the process has ended."""
        status = self.popen.wait(timeout)
        self._dismiss_watchdog()
        return status

    def stop(self, how: signal.Signals = signal.SIGTERM, timeout: float = 20) -> int:
        """Signals the process, kills it if that doesn't end it, and returns its exit status."""
        self.popen.send_signal(how)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self.popen.kill()
        return self.wait()

    def _dismiss_watchdog(self) -> None:
        self._watchdog.kill()  # before its pipe closes: the process id may be someone else's by now
        self._watchdog.wait()
        self._watchdog.stdin.close()
