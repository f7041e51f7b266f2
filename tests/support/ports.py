"""Loopback ports that no other test process will take."""

import fcntl
import random
import socket
from typing import IO

from tests.support.binaries import cache_folder

_held: list[IO[str]] = []


def free_port() -> int:
    """Reserves a port until this process ends, so that a server can start late, or stop and come back on it."""
    folder = cache_folder() / "ports"
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        # Below the range that outgoing connections draw from. Not the global generator, which tests seed.
        port = random.SystemRandom().randrange(20_000, 24_000)
        claim = (folder / str(port)).open("w")
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with socket.socket() as listener:
                listener.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _held.append(claim)
            return port
