"""Starts the command as a fork of an interpreter that has imported it already. The imports are most of its start.

The fork is a process of its own, with its own arguments, streams, signals and exit status.
"""

import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

_LONGEST_REQUEST = 2**17


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, command: Sequence[str | Path], reports: socket.socket) -> None:
        self.args, self._reports = command, reports
        self.returncode: int | None = None
        self.pid = self._next_report()

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            watcher = select.poll()
            watcher.register(self._reports, select.POLLIN)
            if not watcher.poll(None if timeout is None else timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = self._next_report()
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def _next_report(self) -> int:
        if not (report := self._reports.recv(32)):
            raise RuntimeError("the interpreter that forks the command has ended; see its standard error")
        return int(report)


class Forker:
    """The interpreter. It ends when this process does, or with `close`."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env=env,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def close(self) -> None:
        self._requests.close()
        self._process.wait()

    def start(self, command: Sequence[str | Path], stdin: int, stdout: int, stderr: int) -> Fork:
        request = json.dumps({"argv": list(map(os.fspath, command)), "cwd": str(Path.cwd())}).encode()
        assert len(request) <= _LONGEST_REQUEST
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(self._requests, [request], [stdin, stdout, stderr, theirs.fileno()])
        return Fork(command, ours)

    def run(self, command: Sequence[str | Path], stdin: str | None, timeout: float) -> subprocess.CompletedProcess[str]:
        """Like `subprocess.run` with `input`, `capture_output` and `text`."""
        (their_input, our_input), *outputs = os.pipe(), os.pipe(), os.pipe()
        theirs = their_input, *(end for _, end in outputs)
        try:
            fork = self.start(command, *theirs)
        finally:
            for each in theirs:
                os.close(each)

        def write() -> None:
            with suppress(BrokenPipeError), os.fdopen(our_input, "w") as pipe:
                pipe.write(stdin or "")

        def read(end: int) -> str:
            with os.fdopen(end) as pipe:
                return pipe.read()

        threading.Thread(target=write, daemon=True).start()
        with ThreadPoolExecutor(len(outputs)) as readers:
            texts = readers.map(read, [end for end, _ in outputs])
            try:
                return subprocess.CompletedProcess(command, fork.wait(timeout), *texts)
            finally:
                fork.kill()


def _import_the_product() -> None:
    import exporter
    from exporter.cli.runtime import tune_for_any_command

    tune_for_any_command()
    for module in pkgutil.walk_packages(exporter.__path__, "exporter."):
        importlib.import_module(module.name)
    assert threading.active_count() == 1, "a fork would lack the threads that an import has started"
    gc.freeze()  # a collection writes to each object that it scans, which copies its page


def _fork_on_request(requests: socket.socket) -> None:
    """Returns only in a fork. Each one's id, and later its exit status, go to the socket that came with the request."""
    reports: dict[int, int] = {}

    def report(to: int, number: int) -> None:
        with suppress(OSError):  # nobody waits for it any more
            os.write(to, b"%d" % number)

    def reap() -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                report(to := reports.pop(ended[0]), os.waitstatus_to_exitcode(ended[1]))
                os.close(to)

    # An ended fork wakes the loop. A handler that reaped by itself would miss one that ends just before the loop waits.
    endings, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if endings in select.select([requests, endings], [], [])[0]:
            endings.recv(4096)
            reap()
            continue
        request, descriptors, _, _ = socket.recv_fds(requests, _LONGEST_REQUEST, 4)
        if not request:
            for pid in reports:
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        *streams, to = descriptors
        if not (pid := os.fork()):
            break
        reports[pid] = to
        report(to, pid)
        for each in streams:
            os.close(each)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for each in (*descriptors, *reports.values(), requests.detach(), endings.detach(), alarm.detach()):
        os.close(each)
    _reopen_streams()
    asked = json.loads(request)
    os.chdir(asked["cwd"])
    sys.argv[:] = asked["argv"]


def _reopen_streams() -> None:
    """The old ones remember whether the interpreter's own were terminals, or could seek."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        new = os.fdopen(number, old.mode, encoding=old.encoding, errors=old.errors, newline="\n", closefd=False)
        new.reconfigure(line_buffering=name == "stderr" or old.write_through)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


if __name__ == "__main__":
    _import_the_product()
    _fork_on_request(socket.socket(fileno=int(sys.argv[1])))

    from exporter.cli.main import main

    sys.exit(main(prog_name=Path(sys.argv[0]).name))
