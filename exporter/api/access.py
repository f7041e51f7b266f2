"""How requests reach the API server, and as whom: what client-go makes of a kubeconfig's cluster and user."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import SplitResult, quote, unquote

from exporter.api.exec_plugin import Credential, run_plugin
from exporter.api.kubeconfig import AuthProvider, Cluster, Context, User
from exporter.api.oidc import OidcTokens
from exporter.api.transport import basic, file_or_data, parse_url, proxy_for, tls_context
from exporter.model.errors import InputError, shown
from exporter.model.redaction import remember

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")


def _bearer(token: str) -> str:
    remember(token := token.strip())
    if not token or not token.isascii() or _CONTROL_CHARACTERS.search(token):
        raise InputError("the token is empty, or is not one line of ASCII")
    return f"Bearer {token}"


class _TokenFile:
    """Read for each request, since it rotates. While it is being replaced, the last token serves."""

    def __init__(self, user: User) -> None:
        self._path = user.token_file
        self._header = _bearer(user.token) if user.token else self._read()

    def _read(self) -> str:
        return _bearer(file_or_data("tokenFile", self._path).decode("utf-8-sig", "replace"))

    def __call__(self) -> str:
        with suppress(InputError):
            self._header = self._read()
        return self._header


def _auth_provider(provider: AuthProvider, context: Context) -> Callable[[], str]:
    if provider.name != "oidc":
        raise InputError(
            f"the auth-provider {shown(provider.name)} is not supported, and kubectl has dropped it too; "
            "use a credential plugin"
        )
    tokens = OidcTokens(provider.config, context)
    tokens.id_token()  # so that a fault is told at once, and not as a failed request
    return lambda: _bearer(tokens.id_token())


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    yield from (("Impersonate-Group", as_group) for as_group in user.as_groups)
    for key, values in user.as_user_extra.items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)


class Access:
    """How to reach and log in to the API server. Our own client and kopf's are both made from this."""

    def __init__(self, context: Context) -> None:
        cluster, user = context.cluster, context.user
        server = parse_url("server", cluster.server)
        self.server = server._replace(netloc=server.netloc.rpartition("@")[2]).geturl().rstrip("/")
        self.server_name = cluster.tls_server_name or None
        self.proxy = proxy_for(cluster, server)
        self.compresses = not cluster.disable_compression
        self.namespace = context.namespace
        self.expires_at = math.inf
        self._impersonation = list(_impersonation(user))
        if any(_CONTROL_CHARACTERS.search(value) for _, value in self._impersonation):
            raise InputError("the impersonation fields (as, as-uid, as-groups and as-user-extra) must each be one line")
        if server.scheme != "https":  # kubectl sends no credentials in the clear
            cluster, user = Cluster(), User()
        certificate = file_or_data("client-certificate", user.client_certificate, user.client_certificate_data)
        key = file_or_data("client-key", user.client_key, user.client_key_data) if certificate else b""
        issued = Credential()
        if user.plugin and not (certificate or user.token or user.token_file or user.username):
            issued = run_plugin(user.plugin, cluster)
            certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
            self.expires_at = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
        self.tls = tls_context(cluster, certificate, key)
        self._authorization = self._authorization_of(user, issued.token, server, context)

    @staticmethod
    def _authorization_of(user: User, issued_token: str, server: SplitResult, context: Context) -> Callable[[], str]:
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
            return _auth_provider(user.auth_provider, context)
        return lambda: header

    def headers(self) -> list[tuple[str, str]]:
        """Return the HTTP headers to send. A name may repeat."""
        authorization = self._authorization()
        return [*([("Authorization", authorization)] if authorization else []), *self._impersonation]
