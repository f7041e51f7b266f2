"""The `oidc` auth-provider of a kubeconfig: it renews the ID token as client-go does."""

from __future__ import annotations

import base64
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote_plus

import msgspec
import urllib3
from urllib3.contrib.socks import SOCKSProxyManager

from exporter.api.kubeconfig import Cluster, Context
from exporter.api.kubeconfig_writer import editing_auth_provider
from exporter.api.transport import basic, is_loopback, parse_url, proxy_for, proxy_settings, tls_context
from exporter.model.errors import InputError
from exporter.model.redaction import redacted, remember

_ISSUER, _ID_TOKEN, _REFRESH_TOKEN = "idp-issuer-url", "id-token", "refresh-token"
_SECRETS = (_ID_TOKEN, _REFRESH_TOKEN, "client-secret")
_EXPIRY_MARGIN_SECONDS = 10
_ANSWER_SECONDS = 30
_SECONDS_BETWEEN_FAILURES = 5  # every watch asks for the token, and they must not all try the issuer in turn
_MAX_ANSWER_BYTES = 1024**2


class _Claims(msgspec.Struct):
    exp: float = 0


class _Provider(msgspec.Struct):
    token_endpoint: str


class _Tokens(msgspec.Struct):
    id_token: str | None = None
    refresh_token: str | None = None


def _expiry(id_token: str | None) -> float:
    """Return when the token is due to be renewed."""
    if not id_token:
        return 0
    try:
        _, payload, _ = id_token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(f"{payload}=="), type=_Claims).exp - _EXPIRY_MARGIN_SECONDS
    except (ValueError, msgspec.DecodeError):
        raise InputError("the oidc id-token is not a JWT") from None


class _Issuer:
    def __init__(self, config: Mapping[str, str]) -> None:
        self._config = config
        path, data = config.get("idp-certificate-authority", ""), config.get("idp-certificate-authority-data", "")
        authority = Cluster(certificate_authority="" if data else path, certificate_authority_data=data)
        self._tls = tls_context(authority, b"", b"")

    def _request(self, method: str, address: str, **options: Any) -> tuple[int, bytes]:
        url = parse_url("the oidc issuer's address", address)
        if url.scheme != "https" and not is_loopback(url.hostname or ""):
            raise InputError("the oidc issuer's address is not https, so the refresh token is not sent there")
        pool: urllib3.PoolManager = urllib3.PoolManager(ssl_context=self._tls)
        if proxy := proxy_for(Cluster(), url):
            proxy_url, headers = proxy_settings(proxy)
            if proxy.scheme == "socks5":
                pool = SOCKSProxyManager(proxy_url, ssl_context=self._tls)
            else:
                pool = urllib3.ProxyManager(proxy_url, proxy_headers=headers, ssl_context=self._tls)
        try:
            with pool:
                answer = pool.request(
                    method, address, retries=False, timeout=_ANSWER_SECONDS, preload_content=False, **options
                )
                return answer.status, answer.read(_MAX_ANSWER_BYTES)
        except urllib3.exceptions.HTTPError as error:
            raise InputError(redacted(f"no answer from the oidc issuer at {url.hostname}: {error}")) from None

    def refresh(self) -> _Tokens:
        """Get new tokens from the issuer. Issuers take the client's credentials in a header or in the form.

        Go's oauth2 tries them in that order.
        """
        client, secret = self._config["client-id"], self._config.get("client-secret") or ""
        form = {"grant_type": "refresh_token", "refresh_token": self._config[_REFRESH_TOKEN]}
        attempts: tuple[tuple[dict[str, str], dict[str, str]], ...] = (
            (form, {"Authorization": basic(quote_plus(client), quote_plus(secret))}),
            (form | {"client_id": client} | ({"client_secret": secret} if secret else {}), {}),
        )
        status, body = self._request("GET", f"{self._config[_ISSUER].rstrip('/')}/.well-known/openid-configuration")
        if status != HTTPStatus.OK:
            raise InputError(f"the oidc issuer answers HTTP {status} for its configuration; check {_ISSUER}")
        try:
            endpoint = msgspec.json.decode(body, type=_Provider).token_endpoint
            for fields, headers in attempts:
                status, body = self._request("POST", endpoint, fields=fields, headers=headers, encode_multipart=False)
                if status == HTTPStatus.OK:
                    return msgspec.json.decode(body, type=_Tokens)
        except (msgspec.DecodeError, UnicodeError):
            raise InputError(f"the oidc issuer's answer is not OpenID Connect; check {_ISSUER}") from None
        raise InputError(f"the oidc issuer refuses the refresh token with HTTP {status}; log in again")


class OidcTokens:
    """One user's ID token. Several threads may ask for it."""

    def __init__(self, config: Mapping[str, str], context: Context) -> None:
        remember(*(config.get(key, "") for key in _SECRETS))
        for key in (_ISSUER, "client-id"):
            if not config.get(key):
                raise InputError(f"the oidc auth-provider has no {key}")
        assert context.user_entry
        self._config, self._entry, self._lock = dict(config), context.user_entry, threading.Lock()
        self._due = _expiry(config.get(_ID_TOKEN))
        self._failure: tuple[float, str] = 0, ""  # until when it holds, and its message

    def id_token(self) -> str:
        with self._lock:
            if time.time() >= self._due:
                if time.monotonic() < self._failure[0]:
                    raise InputError(self._failure[1])
                try:
                    self._renew()
                except InputError as error:
                    self._failure = time.monotonic() + _SECONDS_BETWEEN_FAILURES, str(error)
                    raise
            return self._config[_ID_TOKEN]

    def _renew(self) -> None:
        with editing_auth_provider(*self._entry) as stored:
            # kubectl may have renewed the tokens since we read them, which spends the refresh token that we hold.
            if any(stored.get(key) != self._config[key] for key in (_ISSUER, "client-id")):
                raise InputError("the kubeconfig's oidc issuer or client has changed; run the command again")
            self._config = {key: str(value or "") for key, value in stored.items()}
            if time.time() >= _expiry(self._config.get(_ID_TOKEN)):
                if not self._config.get(_REFRESH_TOKEN):
                    raise InputError("the oidc auth-provider has no valid id-token, and no refresh-token; log in again")
                tokens = _Issuer(self._config).refresh()
                # A new refresh token is saved even where the answer is of no other use.
                renewed = {_ID_TOKEN: tokens.id_token, _REFRESH_TOKEN: tokens.refresh_token}
                stored.update({key: token for key, token in renewed.items() if token})
                self._config |= {key: token or "" for key, token in renewed.items()}
        remember(*(self._config.get(key, "") for key in _SECRETS))
        if not self._config.get(_ID_TOKEN):
            raise InputError("the oidc issuer gave no id_token; log in again with the scope openid")
        self._due = _expiry(self._config[_ID_TOKEN])
