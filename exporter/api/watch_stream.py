"""From the bytes of a watch to its events."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec
import urllib3

from exporter.api.connection import ApiError


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


def _chunks(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    if response.chunked:  # a watch sends a chunk per event, and this way costs the least per chunk
        return response.read_chunked(decode_content=True)
    return iter(lambda: response.read1(1 << 16), b"")


def event_lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    """Each as soon as it has arrived whole."""
    pending: list[bytes] = []
    for chunk in _chunks(response):
        if not any(pending) and 0 < chunk.find(b"\n") == len(chunk) - 1:  # the usual case: one whole event
            yield chunk
            continue
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join([*pending, whole[0]])
            pending.clear()
            yield from filter(None, whole)
        pending.append(rest)
    if any(pending):
        raise ApiError("the watch was cut in the middle of an event")
