"""How requests reach the API server, and as whom: what client-go makes of a kubeconfig's cluster and user."""

from __future__ import annotations

import base64
import ipaddress
import math
import os
import re
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

import msgspec
from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies
from kubernetes.config.kube_config import KubeConfigLoader

from exporter.model.errors import InputError, shown
from exporter.model.redaction import remember
from exporter.sources.exec_plugin import Credential, run_plugin
from exporter.sources.kubeconfig import AuthProvider, Cluster, Context, User

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")
_PORTS = {"http": 80, "https": 443, "socks5": 1080}


def _content(field: str, path: str, data: str = "") -> bytes:
    try:
        return Path(path).read_bytes() if path else base64.b64decode(data)
    except OSError as error:  # without the path, where people paste the secret itself by mistake
        raise InputError(f"the file that {field} names cannot be read: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{field}-data is not base64" if data else f"{field} is not a path") from None


def _url(field: str, text: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        remember(url.password or "", unquote(url.password or ""))
        url = url._replace(scheme=url.scheme.removesuffix("h"), query="", fragment="")  # socks5h is Go's socks5
        if url.hostname and url.scheme in _PORTS and url.port != 0:
            return url
    raise InputError(f"{field} is not a URL such as https://host:port")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _proxy(cluster: Cluster, server: SplitResult) -> SplitResult | None:
    """By Go's rules, which know no ALL_PROXY, and prefer the variables in capitals."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name.lower(), "")

    if cluster.proxy_url:
        return _url("proxy-url", cluster.proxy_url)
    name, host = f"{server.scheme.upper()}_PROXY", server.hostname or ""
    address = f"//{f'[{host}]' if ':' in host else host}:{server.port or _PORTS[server.scheme]}"
    if _is_loopback(host) or should_bypass_proxies(address, variable("NO_PROXY").replace("*.", ".")):
        return None
    return _url(name, variable(name)) if variable(name) else None


class _TlsContext(ssl.SSLContext):
    """asyncio's clients shake hands through `wrap_bio`, and not all of them can be told of tls-server-name."""

    server_name: str | None = None

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*arguments, **options)


def _tls_context(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    authority = _content("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    context = _TlsContext(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = cluster.tls_server_name or None
    try:
        if authority:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise InputError("the certificate authority is not a certificate in PEM form") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as Go does, trust an authority that is not a root
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        with tempfile.NamedTemporaryFile(buffering=0) as both:  # ssl reads them only from a file
            both.write(certificate + b"\n" + key)
            try:
                context.load_cert_chain(both.name, password="")
            except ssl.SSLError:
                raise InputError("the client certificate and key are not a pair in PEM form") from None
    return context


def _bearer(token: str) -> str:
    remember(token := token.strip())
    if not token or not token.isascii() or _CONTROL_CHARACTERS.search(token):
        raise InputError("the token is empty, or is not one line of ASCII")
    return f"Bearer {token}"


def basic(username: str, password: str) -> str:
    remember(password, encoded := base64.b64encode(f"{username}:{password}".encode()).decode())
    return f"Basic {encoded}"


class _TokenFile:
    """Read for each request, since it rotates. While it is being replaced, the last token serves."""

    def __init__(self, user: User) -> None:
        self._path = user.token_file
        self._header = _bearer(user.token) if user.token else self._read()

    def _read(self) -> str:
        return _bearer(_content("tokenFile", self._path).decode("utf-8-sig", "replace"))

    def __call__(self) -> str:
        with suppress(InputError):
            self._header = self._read()
        return self._header


def _auth_provider(provider: AuthProvider) -> Callable[[], str]:
    """The Python client knows oidc and gcp. Its errors quote the user's entry, so they are not passed on."""
    configuration = Configuration(host="")
    remember(*(each for key, each in provider.config.items() if key.endswith(("token", "secret"))))
    entries = {
        "user": {"auth-provider": msgspec.to_builtins(provider)},
        "cluster": {},
        "context": {"cluster": "-", "user": "-"},
    }
    config = {f"{key}s": [{"name": "-", key: entry}] for key, entry in entries.items()}

    def header() -> str:
        try:
            if not configuration.api_key:
                KubeConfigLoader(config, "-").load_and_set(configuration)
            return _bearer(configuration.get_api_key_with_prefix("BearerToken").removeprefix("Bearer"))
        except Exception:
            name = shown(provider.name)
            raise InputError(f"the auth-provider {name} gave no token; make `kubectl get nodes` work first") from None

    header()
    return header


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    yield from (("Impersonate-Group", each) for each in user.as_groups)
    for key, values in user.as_user_extra.items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", each) for each in values)


class Access:
    """Our own client and kopf's are both made from this."""

    def __init__(self, context: Context) -> None:
        cluster, user = context.cluster, context.user
        server = _url("server", cluster.server)
        self.server = server._replace(netloc=server.netloc.rpartition("@")[2]).geturl().rstrip("/")
        self.server_name = cluster.tls_server_name or None
        self.proxy = _proxy(cluster, server)
        self.compresses = not cluster.disable_compression
        self.namespace = context.namespace
        self.expires_at = math.inf
        self._impersonation = list(_impersonation(user))
        if any(_CONTROL_CHARACTERS.search(value) for _, value in self._impersonation):
            raise InputError("`as` and its kin must each be one line")
        if server.scheme != "https":  # kubectl sends no credentials in the clear
            cluster, user = Cluster(), User()
        certificate = _content("client-certificate", user.client_certificate, user.client_certificate_data)
        key = _content("client-key", user.client_key, user.client_key_data) if certificate else b""
        issued = Credential()
        if user.plugin and not (certificate or user.token or user.token_file or user.username):
            issued = run_plugin(user.plugin, cluster)
            certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
            self.expires_at = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
        self.tls = _tls_context(cluster, certificate, key)
        self._authorization = self._authorization_of(user, issued.token, server)

    @staticmethod
    def _authorization_of(user: User, issued_token: str, server: SplitResult) -> Callable[[], str]:
        header = ""
        if server.username:
            header = basic(unquote(server.username), unquote(server.password or ""))
        elif user.token_file:
            return _TokenFile(user)
        elif user.token or issued_token:
            header = _bearer(user.token or issued_token)
        elif user.username:
            header = basic(user.username, user.password)
        elif user.auth_provider:
            return _auth_provider(user.auth_provider)
        return lambda: header

    def headers(self) -> list[tuple[str, str]]:
        """A name may repeat."""
        authorization = self._authorization()
        return [*([("Authorization", authorization)] if authorization else []), *self._impersonation]
