"""How many cases a property is tried on."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import pytest


def scaled(count: int) -> int:
    return math.ceil(count * float(os.environ.get("PROPERTY_SCALE", "1")))


def batches(count: int, size: int = 100) -> pytest.MarkDecorator:
    """Gives a test its `seeds`, a range at a time. PROPERTY_SEED=N tries that one alone."""
    if only := os.environ.get("PROPERTY_SEED"):
        return pytest.mark.parametrize("seeds", [[int(only)]], ids=[only])
    total = scaled(count)
    starts = range(0, total, size)
    ranges = [range(start, min(start + size, total)) for start in starts]
    return pytest.mark.parametrize("seeds", ranges, ids=[f"from-{start}" for start in starts])


@contextmanager
def naming(seed: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"to try this case alone: PROPERTY_SEED={seed}")
        raise
