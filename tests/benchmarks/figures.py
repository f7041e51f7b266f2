"""Prints each figure beside its target."""

import time
from pathlib import Path


def report(what: str, value: float, unit: str, *, at_most: float | None = None, at_least: float | None = None) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:,.4g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:,.0f}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<72} {value:>10,.{2 if value < 100 else 0}f} {unit:<6} {verdict}", flush=True)


def memory_mib(pid: int, field: str) -> float:
    """`field` is VmRSS for now, VmHWM for the peak."""
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def timed(action) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started
