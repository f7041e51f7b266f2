"""Saves an auth-provider's renewed tokens in the kubeconfig, under the lock file that kubectl uses."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from exporter.api.kubeconfig import read_kubeconfig
from exporter.files.atomic_file import replacing
from exporter.model.errors import InputError, shown
from exporter.schema.plain_data import value_at
from exporter.schema.yaml_scalars import LETTERS, LONGEST_NUMBER, plain_scalar

_LOCK_SECONDS = 10


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that also quotes what only kubectl would take for a number or a boolean, such as 1e3 and y."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_ambiguous = text in LETTERS or (len(text) <= LONGEST_NUMBER and plain_scalar(text) != text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if is_ambiguous else None)


_Dumper.add_representer(str, _Dumper.represent_text)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise InputError(f"{path} is locked; delete {lock} if no kubectl is running") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


@contextmanager
def editing_auth_provider(path: Path, user: str) -> Iterator[dict[str, Any]]:
    """Yields the config of the user's auth-provider as the file has it now, and then saves it.

    A file that cannot be written fails before the block runs, so that no refresh token is spent in vain.
    """
    try:
        with _locked(path), replacing(path) as stream:
            whole = read_kubeconfig(path)
            entries = (entry for entry in value_at(whole, "users") or () if value_at(entry, "name") == user)
            if not isinstance(config := value_at(next(entries, None), "user.auth-provider.config"), dict):
                raise InputError(f"{path} no longer has an auth-provider for the user {shown(user)}")
            yield config
            stream.write(yaml.dump(whole, Dumper=_Dumper, sort_keys=False, encoding="utf-8"))
    except OSError as error:
        raise InputError(f"renewed oidc tokens cannot be saved in {path}: {error.strerror}") from None
