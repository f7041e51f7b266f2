"""Keeps credentials out of text that others wrote, such as a library's exception or a proxy's refusal."""

from __future__ import annotations

import threading

MASK = "<redacted>"
_SHORTEST = 6  # a shorter one would blot out ordinary words
_MOST_KEPT = 64  # tokens rotate for as long as the exporter runs

_lock = threading.Lock()
_credentials: dict[str, None] = {}


def remember(*credentials: str) -> None:
    with _lock:
        for word in (
            word for credential in credentials for word in (credential, *credential.split()) if len(word) >= _SHORTEST
        ):
            _credentials.pop(word, None)
            _credentials[word] = None
        while len(_credentials) > _MOST_KEPT:
            del _credentials[next(iter(_credentials))]


def redacted(text: str) -> str:
    with _lock:
        found = [credential for credential in _credentials if credential in text]
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
