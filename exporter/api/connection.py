"""Raw requests to the API server, with every failure as one exception."""

from __future__ import annotations

import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

import msgspec
import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration

from exporter.api.access import Access
from exporter.api.credentials import Login
from exporter.api.transport import proxy_settings
from exporter.model.errors import InputError
from exporter.model.meta import from_json
from exporter.model.redaction import redacted

T = TypeVar("T")

ANSWER_SECONDS = 60  # the API server's own --request-timeout
_CONNECT_SECONDS = 10  # client-go's, for the TLS handshake
_CONNECTIONS = 48  # a watch per kind, and a few to spare
_MAX_RETRY_AFTER = 60
_DENIED = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
# Without the checks that can fail on a server that has long been running.
_READINESS = "/readyz?exclude=etcd&exclude=etcd-readiness&exclude=kms-providers&exclude=shutdown"
_STARTED_SECONDS = 1  # no API server restarts faster
_DEEPEST_JSON = 10_000  # that the API server stores; one such probe must not spoil the page that the others are on


class ApiError(Exception):
    """A request to the API server that failed. `status` is 0 where no HTTP answer came."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(redacted(message))
        self.status = status
        self.retry_after = retry_after

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed a little later."""
        return self.status in (0, HTTPStatus.TOO_MANY_REQUESTS) or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class ApiStatus(msgspec.Struct):
    """The Status object of a refused request."""

    code: int = 0
    message: str = ""


def decode(data: bytes | bytearray, view: type[T]) -> T:
    try:
        return from_json(data, view)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(f"the API server's answer cannot be decoded: {error}") from error


def limit_silence(response: urllib3.BaseHTTPResponse, seconds: float) -> None:
    """Set a new timeout for each read of an answer that has begun."""
    if sock := getattr(response.connection, "sock", None):
        sock.settimeout(seconds)


def _refusal(response: Any) -> ApiError:
    try:
        message = decode(response.data, ApiStatus).message
    except ApiError:
        message = ""
    wait = response.headers.get("Retry-After", "")
    retry_after = min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() and len(wait) < 10 else 0
    return ApiError(f"HTTP {response.status}: {message or response.reason}", response.status, retry_after)


class _Session(NamedTuple):
    access: Access
    client: Any


def _session(access: Access) -> _Session:
    configuration = Configuration(host=access.server, proxy="", no_proxy="")  # or it reads the variables itself
    if proxy := access.proxy:
        configuration.proxy, configuration.proxy_headers = proxy_settings(proxy)
        configuration.proxy_ssl_context = access.tls if proxy.scheme == "https" else None
    configuration.verify_ssl = access.tls.check_hostname
    configuration.tls_server_name = access.server_name
    configuration.retries = False
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = _CONNECTIONS
    client = ApiClient(configuration)
    client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = access.tls
    if not configuration.verify_ssl:  # the kubeconfig asks for it, and each request would warn
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return _Session(access, client)


class Connection:
    def __init__(self, login: Login) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_JSON + 1_000))
        self._login = login
        self._lock = threading.Lock()
        self._session = _session(login.load())
        self._started_until = 0.0  # monotonic: until then, the API server is known to have finished starting

    @property
    def access(self) -> Access:
        """Return the current access. It is another object once the credentials have been renewed."""
        return self._session.access

    def check_started(self) -> None:
        """Raises ApiError while the API server is starting. Until then it may deny any right, and lack any kind."""

        def status_of(path: str) -> int:
            try:
                with self._send(path) as response:
                    response.drain_conn()
                    return response.status
            except ApiError as error:
                if not error.status:
                    raise
                return error.status

        if time.monotonic() >= self._started_until:
            status = status_of(_READINESS)
            # Any account may get both paths, once the roles have been loaded.
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.FORBIDDEN == status_of("/api"):
                raise ApiError("the API server is still starting", HTTPStatus.SERVICE_UNAVAILABLE)
            self._started_until = time.monotonic() + _STARTED_SECONDS

    @contextmanager
    def open(
        self, path: str, query: Mapping[str, object] | None = None, **options: Any
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """Send a request. A read gets 403 or 404 only from an API server that had finished starting before it."""
        with ExitStack() as stack:
            had_started = time.monotonic() < self._started_until
            try:
                response = stack.enter_context(self._send(path, query, **options))
            except ApiError as error:
                if had_started or error.status not in _DENIED or "method" in options:
                    raise
                self.check_started()
                response = stack.enter_context(self._send(path, query, **options))
            yield response

    @contextmanager
    def _send(
        self,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        method: str = "GET",
        body: object = None,
        content_type: str = "application/json",
        timeout: float = ANSWER_SECONDS,
        gzip: bool = False,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """Send one request. `timeout` bounds each read, not the whole answer."""
        if time.time() >= (session := self._session).access.expires_at:
            self._log_in_again(session)
        access, client = session = self._session
        headers = {"Accept": "application/json", "Content-Type": content_type}
        if gzip and access.compresses:
            headers["Accept-Encoding"] = "gzip"
        try:
            _, url, headers, body, _ = client.param_serialize(
                method, path, query_params=list((query or {}).items()), header_params=headers, body=body
            )
            sent = urllib3.HTTPHeaderDict(headers)
            sent.extend((name, value.encode().decode("latin-1")) for name, value in access.headers())  # as UTF-8
            response = client.call_api(method, url, sent, body, _request_timeout=(_CONNECT_SECONDS, timeout)).response
            try:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    if response.status == HTTPStatus.UNAUTHORIZED:
                        self._log_in_again(session)
                    raise _refusal(response)
                yield response
            finally:
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, ApiException, InputError, OSError) as error:
            self._started_until = 0  # it may be restarting
            cause = re.sub(r"^\w*Connection\w*\(host=.*?\): ", "", " ".join(str(error).split()))
            raise ApiError(f"no answer from the API server at {access.server}: {cause}") from error

    def fetch(self, view: type[T], path: str, query: Mapping[str, object] | None = None, **options: Any) -> T:
        with self.open(path, query, **options) as response:
            data = response.data
        return decode(data, view)

    def _log_in_again(self, rejected: _Session) -> None:
        with self._lock:
            if self._session is rejected:  # many requests fail at once, and one new login serves them all
                try:
                    self._session = _session(self._login.load())
                except InputError as error:
                    raise ApiError(str(error), HTTPStatus.UNAUTHORIZED) from error
