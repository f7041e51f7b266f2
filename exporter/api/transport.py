"""The TLS settings and the proxy for a server that a kubeconfig names, by Go's rules."""

from __future__ import annotations

import base64
import ipaddress
import os
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from kubernetes.client.rest import should_bypass_proxies

from exporter.api.kubeconfig import Cluster
from exporter.model.errors import InputError
from exporter.model.redaction import remember

_PORTS = {"http": 80, "https": 443, "socks5": 1080}


def file_or_data(field: str, path: str, data: str = "") -> bytes:
    try:
        return Path(path).read_bytes() if path else base64.b64decode(data)
    except OSError as error:  # without the path, where people paste the secret itself by mistake
        raise InputError(f"the file that {field} names cannot be read: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{field}-data is not base64" if data else f"{field} is not a path") from None


def parse_url(field: str, text: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        remember(url.password or "", unquote(url.password or ""))
        url = url._replace(scheme=url.scheme.removesuffix("h"), query="", fragment="")  # socks5h is Go's socks5
        if url.hostname and url.scheme in _PORTS and url.port != 0:
            return url
    raise InputError(f"{field} is not a URL such as https://host:port")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def proxy_for(cluster: Cluster, server: SplitResult) -> SplitResult | None:
    """Return the proxy by Go's rules, which know no ALL_PROXY, and prefer the variables in capitals."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name.lower(), "")

    if cluster.proxy_url:
        return parse_url("proxy-url", cluster.proxy_url)
    name, host = f"{server.scheme.upper()}_PROXY", server.hostname or ""
    address = f"//{f'[{host}]' if ':' in host else host}:{server.port or _PORTS[server.scheme]}"
    if is_loopback(host) or should_bypass_proxies(address, variable("NO_PROXY").replace("*.", ".")):
        return None
    return parse_url(name, variable(name)) if variable(name) else None


class _TlsContext(ssl.SSLContext):
    """A TLS context that applies tls-server-name in `wrap_bio`, since not all asyncio clients can be told of it."""

    server_name: str | None = None

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*arguments, **options)


def tls_context(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    authority = file_or_data("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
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


def basic(username: str, password: str) -> str:
    """The value of an Authorization header for HTTP basic authentication."""
    remember(password, encoded := base64.b64encode(f"{username}:{password}".encode()).decode())
    return f"Basic {encoded}"


def proxy_settings(proxy: SplitResult) -> tuple[str, dict[str, str]]:
    """The proxy's URL and headers, as urllib3 takes them. A SOCKS proxy resolves the server's name itself."""
    has_password = proxy.username and proxy.scheme != "socks5"
    credentials = basic(unquote(proxy.username or ""), unquote(proxy.password or "")) if has_password else ""
    return proxy.geturl().replace("socks5:", "socks5h:", 1), {"Proxy-Authorization": credentials} if credentials else {}
