"""Checks on single values of a probe, each failing with the field's path."""

from __future__ import annotations

import re
from collections.abc import Collection

from exporter.model.errors import shown
from exporter.model.meta import Labels
from exporter.model.words import did_you_mean
from exporter.schema.reader import child, invalid

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_SUBDOMAIN = r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?"
_SYNTAX = {
    "label key": re.compile(rf"(?:{_SUBDOMAIN}/)?{_NAME}", re.ASCII),
    "label value": re.compile(f"(?:{_NAME})?", re.ASCII),
    "node name": re.compile(_SUBDOMAIN),
    "namespace": re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"),
}


def is_valid(what: str, text: str) -> bool:
    return bool(_SYNTAX[what].fullmatch(text))


def check_syntax(what: str, text: str, path: str) -> None:
    if not is_valid(what, text):
        raise invalid(path, f"{shown(text)} is not a valid {what}" if text else "is required")


def check_each(what: str, texts: tuple[str, ...], path: str) -> None:
    for index, text in enumerate(texts):
        if not is_valid(what, text):  # a path is made only for a fault, since lists can be long
            check_syntax(what, text, f"{path}[{index}]")


def check_labels(labels: Labels, path: str) -> None:
    for key, value in labels.items():
        check_syntax("label key", key, path)
        check_syntax("label value", value, child(path, key))


def one_of(value: str, allowed: Collection[str], path: str) -> None:
    if value not in allowed:
        named = [choice for choice in allowed if choice]
        advice = did_you_mean(value, named, 0.6, f"expected one of {', '.join(named)}")
        raise invalid(path, f"{shown(value)} is not valid{advice}" if value else f"is required{advice}")


def at_most(count: int, limit: int, what: str, path: str) -> None:
    if count > limit:
        raise invalid(path, f"has {count} {what}; the limit is {limit}")
