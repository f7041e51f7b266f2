import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.model.errors import InputError
from exporter.model.quantity import approximate_units, format_units, parse_quantity, to_units

SUFFIXES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6}
SUFFIXES |= {"G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "e3": 1000, "E-2": Fraction(1, 100)}


@pytest.mark.parametrize(
    ("written", "milli", "canonical"),
    [
        ("100m", 100, "100m"),
        (0.1, 100, "100m"),
        (1, 1000, "1"),
        ("0.0001", 1, "1m"),
        ("1e-999999", 1, "1e-3"),
        (".5", 500, "500m"),
        ("+2.", 2000, "2"),
        ("4096Mi", 4 * 2**30 * 1000, "4Gi"),
        ("1.5Gi", 1536 * 2**20 * 1000, "1536Mi"),
        ("0.5Ki", 512_000, "512"),
        ("12000k", 12 * 10**9, "12M"),
        ("129e6", 129 * 10**9, "129e6"),
        ("1E", 10**21, "1E"),
        ("99999Ei", (2**63 - 1) * 1000, "9223372036854775807"),
    ],
)
def test_value_and_canonical_form(written, milli, canonical):
    quantity = parse_quantity(written)
    assert (quantity.milli, str(quantity)) == (milli, canonical)


@pytest.mark.parametrize(
    "written",
    [
        "",
        "lots",
        "1GB",
        "1K",
        "1 Gi",
        "Mi",
        "1,5",
        "\u0661",
        "1e",
        "1e99",
        "9" * 65,
        True,
        None,
        [1],
        math.inf,
        10**999,
    ],
)
def test_what_is_no_quantity_is_refused(written):
    with pytest.raises(InputError, match="quantity"):
        parse_quantity(written)


@given(st.integers(0, 10**6), st.integers(0, 9999), st.sampled_from(sorted(SUFFIXES)))
def test_any_number_is_exact_and_survives_printing(whole, fraction, suffix):
    quantity = parse_quantity(f"{whole}.{fraction:04}{suffix}")
    assert quantity.milli == math.ceil((whole + Fraction(fraction, 10_000)) * SUFFIXES[suffix] * 1000)
    assert parse_quantity(str(quantity)) == quantity


@given(st.sampled_from(["cpu", "memory", "example.com/gpu"]), st.integers(0, 2**63 - 1))
def test_printed_units_are_exact_or_rounded_down(resource, units):
    assert to_units(resource, parse_quantity(format_units(resource, units))) == units
    assert units - 2**20 < to_units(resource, parse_quantity(approximate_units(resource, units))) <= units
