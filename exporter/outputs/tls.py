"""The server's certificate, which is read again when its files change."""

from __future__ import annotations

import ssl
from pathlib import Path

import structlog

from exporter.model.errors import InputError

log = structlog.get_logger()


def _needs_no_password() -> str:
    raise InputError("--tls-key-file: the key is encrypted")


class Certificate:
    def __init__(self, cert_file: str, key_file: str) -> None:
        self._files = cert_file, key_file
        self._version = self._files_version()
        self._context = self._load()

    @property
    def context(self) -> ssl.SSLContext:
        """Return the context for the next connection.

        While a rotation is half done, or has gone wrong, the last good pair stays.
        """
        if (version := self._files_version()) != self._version:
            self._version = version
            try:
                self._context = self._load()
                log.info("reloaded the TLS certificate")
            except InputError as error:
                log.warning(f"cannot reload the TLS certificate, so the earlier one stays in use: {error}")
        return self._context

    def _files_version(self) -> list[tuple[int, int, int]]:
        try:
            found = [Path(file).stat() for file in self._files]
        except OSError:
            return []
        return [(stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in found]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(*self._files, password=_needs_no_password)
        except ssl.SSLError as error:
            raise InputError("--tls-cert-file and --tls-key-file are not a certificate and its key, in PEM") from error
        except OSError as error:
            raise InputError(f"--tls-cert-file or --tls-key-file cannot be read: {error.strerror}") from error
        return context
