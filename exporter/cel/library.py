"""The variables and functions that Kubernetes gives a selector. Importing this loads the CEL library."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import semver
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from exporter.cel.expression import NOT_A_VERSION, PADDED
from exporter.model.quantity import INT64_MAX, parse_quantity

# The library takes no Python objects. A map of one entry is equal by value and has no `<`, as in Kubernetes.
Tagged = dict[str, Any]
_QUANTITY, _VERSION = "(quantity)", "(version)"

_BOOL, _INT, _STRING = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING
_TAGGED = cel.Type.Map(_STRING, _STRING)


def quantity(milli: int) -> Tagged:
    return {_QUANTITY: str(milli)}


def version(text: str, normalize: bool = False) -> Tagged:
    if normalize:
        text = re.sub(r"(^|\.)0+(?=\d)", r"\1", text.strip().removeprefix("v"))
    return {_VERSION: str(semver.Version.parse(text, optional_minor_and_patch=normalize).replace(build=None))}


def _part(value: Tagged, tag: str) -> str:
    if tag not in value:
        raise TypeError("no such overload")
    return str(value[tag])


def _milli(value: Tagged | int) -> int:
    return value * 1000 if isinstance(value, int) else int(_part(value, _QUANTITY))


def _semver(value: Tagged) -> semver.Version:
    return semver.Version.parse(_part(value, _VERSION))


def _compare(one: Tagged, other: Tagged) -> int:
    if _VERSION in one:
        return _semver(one).compare(_semver(other))
    return (_milli(one) > _milli(other)) - (_milli(one) < _milli(other))


def _is_integer(value: Tagged) -> bool:
    return _milli(value) % 1000 == 0 and abs(_milli(value)) <= INT64_MAX * 1000


def _as_integer(value: Tagged) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return _milli(value) // 1000


def _parses(parse: Callable[..., object]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return test


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    import re2  # few selectors need it

    options = re2.Options()
    options.log_errors = False
    found = [match.group() for match in re2.finditer(pattern, text, options)]
    return found if most < 0 else found[:most]


_Overload = tuple[str, list[cel.Type], cel.Type, Callable[..., Any]]


def _functions() -> Iterator[_Overload]:
    yield "quantity", [_STRING], _TAGGED, lambda text: quantity(parse_quantity(text).milli)
    yield "isQuantity", [_STRING], _BOOL, _parses(parse_quantity)
    for parameters in ([_STRING], [_STRING, _BOOL]):
        yield "semver", parameters, _TAGGED, version
        yield "isSemver", parameters, _BOOL, _parses(version)
    yield "sign", [_TAGGED], _INT, lambda value: _compare(value, quantity(0))


def _members() -> Iterator[_Overload]:
    yield "compareTo", [_TAGGED, _TAGGED], _INT, _compare
    yield "isGreaterThan", [_TAGGED, _TAGGED], _BOOL, lambda one, other: _compare(one, other) > 0
    yield "isLessThan", [_TAGGED, _TAGGED], _BOOL, lambda one, other: _compare(one, other) < 0
    for second in (_TAGGED, _INT):
        yield "add", [_TAGGED, second], _TAGGED, lambda one, other: quantity(_milli(one) + _milli(other))
        yield "sub", [_TAGGED, second], _TAGGED, lambda one, other: quantity(_milli(one) - _milli(other))
    yield "isInteger", [_TAGGED], _BOOL, _is_integer
    yield "asInteger", [_TAGGED], _INT, _as_integer
    yield "asApproximateFloat", [_TAGGED], cel.Type.DOUBLE, lambda value: _milli(value) / 1000
    yield "major", [_TAGGED], _INT, lambda value: _semver(value).major
    yield "minor", [_TAGGED], _INT, lambda value: _semver(value).minor
    yield "patch", [_TAGGED], _INT, lambda value: _semver(value).patch
    yield "find", [_STRING, _STRING], _STRING, lambda text, pattern: "".join(_find_all(text, pattern, 1))
    for parameters in ([_STRING, _STRING], [_STRING, _STRING, _INT]):
        yield "findAll", parameters, cel.Type.List(_STRING), _find_all
    for scalar in (_STRING, _INT, _BOOL, cel.Type.DOUBLE):
        yield NOT_A_VERSION, [scalar], cel.Type.DYN, lambda value: value


@cache
def environment(*, knows_sharing: bool) -> cel.Env:
    overloads: dict[str, list[cel.Overload]] = {}
    for is_member, listed in ((False, _functions()), (True, _members())):
        for name, parameters, result, function in listed:
            known = overloads.setdefault(name, [])
            known.append(cel.Overload(f"{name}_{len(known)}", result, parameters, is_member, function))
    variables = {"device.driver": _STRING} | ({"device.allowMultipleAllocations": _BOOL} if knows_sharing else {})
    for name, value in (("attributes", cel.Type.DYN), ("capacity", _TAGGED)):
        by_domain = cel.Type.Map(_STRING, cel.Type.Map(_STRING, value))
        variables |= {f"device.{name}": by_domain, f"device.{name}{PADDED}": by_domain}
    return cel.NewEnv(
        variables=variables,
        extensions=[ext_bindings.ExtBindings(), ext_strings.ExtStrings(), ext_optional.ExtOptional()],
        functions=[cel.FunctionDecl(name, variants) for name, variants in overloads.items()],
    )


def failure_of(value: cel.Value) -> str | None:
    """Return why an evaluation failed; None for a result that is true or false."""
    if value.type() == _BOOL:
        return None
    if value.type() != cel.Type.ERROR:
        return f"CEL result of type {value.type().name().lower()} could not be converted to bool"
    text = str(value.value()).partition(": ")[2]
    if missing := re.fullmatch(r'Key not found in map : "(.*)"', text):
        return f"no such key: {missing[1]}"
    return "no such overload" if text.startswith("No matching overloads") else text


def may_be_boolean(program: cel.Expression) -> bool:
    return program.return_type() in (_BOOL, cel.Type.DYN)
