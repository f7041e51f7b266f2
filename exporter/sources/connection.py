"""Raw requests to the API server, with every failure as one exception."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
import urllib3
from kubernetes.client import ApiClient, ApiException
from kubernetes.config import ConfigException

from exporter.model.errors import InputError
from exporter.model.meta import from_json
from exporter.sources.credentials import Login

T = TypeVar("T")

_CONNECT_SECONDS = 5
_MAX_RETRY_AFTER = 60
_KEPT_DEPTH = 100
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


class ApiError(Exception):
    """`status` is 0 where no HTTP answer came."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed a little later."""
        return self.status in (0, HTTPStatus.TOO_MANY_REQUESTS) or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class Failure(msgspec.Struct):
    """The Status object of a refused request."""

    code: int = 0
    message: str = ""


def _flattened(data: bytes) -> bytes:
    """The JSON with whatever is nested too deeply replaced by null."""
    parts, depth, kept_from = [], 0, 0
    for token in _JSON_TOKEN.finditer(data):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _KEPT_DEPTH:
                parts.append(data[kept_from : token.start()] + b"null")
        elif token[0] in (b"]", b"}"):
            if depth == _KEPT_DEPTH:
                kept_from = token.end()
            depth -= 1
    return b"".join(parts) + data[kept_from:]


def decode(data: bytes, view: type[T]) -> T:
    """The API server accepts far deeper nesting than Python can decode; one such object must not spoil its page."""
    try:
        try:
            return from_json(data, view)
        except RecursionError:
            return from_json(_flattened(bytes(data)), view)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(f"the API server's answer cannot be decoded: {error}") from error


def as_it_arrives(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    if response.chunked:  # a watch sends a chunk per event, and this way costs the least per chunk
        return response.read_chunked(decode_content=True)
    return iter(lambda: response.read1(1 << 16), b"")


def _refusal(response: Any) -> ApiError:
    try:
        message = decode(response.data, Failure).message
    except ApiError:
        message = ""
    wait = response.headers.get("Retry-After", "")
    retry_after = min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() and len(wait) < 10 else 0
    return ApiError(f"HTTP {response.status}: {message or response.reason}", response.status, retry_after)


class Connection:
    def __init__(self, login: Login) -> None:
        self.login = login
        self._lock = threading.Lock()
        self._client = ApiClient(login.load())

    @property
    def host(self) -> str:
        return str(self._client.configuration.host)

    @contextmanager
    def open(
        self,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        method: str = "GET",
        body: object = None,
        content_type: str = "application/json",
        timeout: float = 60,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """`timeout` bounds each read, not the whole answer."""
        client = self._client
        try:
            request = client.param_serialize(
                method,
                path,
                query_params=list((query or {}).items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
            )
            response = client.call_api(*request, _request_timeout=(_CONNECT_SECONDS, timeout)).response
            try:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    if response.status == HTTPStatus.UNAUTHORIZED:
                        self._log_in_again(client)
                    raise _refusal(response)
                yield response
            finally:
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, ApiException, ConfigException, OSError) as error:
            cause = re.sub(r"^\w*Connection\w*\(host=.*?\): ", "", " ".join(str(error).split()))
            raise ApiError(f"no answer from the API server at {self.host}: {cause}") from error

    def fetch(self, view: type[T], path: str, query: Mapping[str, object] | None = None, **options: Any) -> T:
        with self.open(path, query, **options) as response:
            data = response.data
        return decode(data, view)

    def _log_in_again(self, rejected: Any) -> None:
        with self._lock:
            if self._client is rejected:  # many requests fail at once, and one new login serves them all
                try:
                    self._client = ApiClient(self.login.load())
                except InputError as error:
                    raise ApiError(str(error), HTTPStatus.UNAUTHORIZED) from error
