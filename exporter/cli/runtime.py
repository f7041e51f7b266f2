"""Settings of the interpreter and the allocator."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_YOUNG_OBJECTS = 20_000


def tune_for_any_command() -> None:
    # Nothing here multiplies matrices, and numpy would start a thread for each core of the node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and evaluations make many objects and few cycles, and by default each 700 of them set off a collection.
    gc.set_threshold(_YOUNG_OBJECTS)


def tune_for_serving() -> None:
    """Tune the interpreter for a process that runs for months."""
    tune_for_any_command()
    # A scrape needs the interpreter several times over; by default a busy cycle makes it wait 5 ms each time.
    sys.setswitchinterval(0.001)
    # Results last only until the next evaluation, so most are gone if the middle generation is collected less often.
    gc.set_threshold(_YOUNG_OBJECTS, 50)
    gc.freeze()  # what the imports made is never garbage, and scanning it would stall every thread
    if platform.libc_ver()[0] == "glibc":
        # By default each watch thread keeps a heap of its own, as large as the largest page that it ever read.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 1536 * 1024)
        mallopt(_M_TRIM_THRESHOLD, 4096 * 1024)
