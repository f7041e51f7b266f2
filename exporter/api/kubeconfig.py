"""Reads, merges and checks kubeconfig files by client-go's rules. No message quotes their text, which has secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import webencodings
from msgspec import field
from msgspec.structs import replace

from exporter.model.errors import InputError, shown
from exporter.schema.plain_data import without_nulls
from exporter.schema.yaml_reader import first_yaml_document

_MAX_BYTES = 16 * 1024**2
_LONGEST_NAME = 255


class _KubeconfigSection(msgspec.Struct, frozen=True, rename="kebab", omit_defaults=True):
    def __repr__(self) -> str:
        return type(self).__name__


class Extension(_KubeconfigSection, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(_KubeconfigSection, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(_KubeconfigSection, frozen=True):
    name: str
    value: str = ""


class ExecConfig(_KubeconfigSection, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_KubeconfigSection, frozen=True):
    name: str
    config: dict[str, str] = field(default_factory=dict)


class User(_KubeconfigSection, frozen=True):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = field(default_factory=dict)
    auth_provider: AuthProvider | None = None
    plugin: ExecConfig | None = field(default=None, name="exec")


class _NamedContext(_KubeconfigSection, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(_KubeconfigSection, frozen=True):
    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: _NamedContext = _NamedContext()


class _KubeconfigFile(_KubeconfigSection, frozen=True):
    clusters: tuple[_NamedEntry, ...] = ()
    users: tuple[_NamedEntry, ...] = ()
    contexts: tuple[_NamedEntry, ...] = ()
    current_context: str = ""


@dataclass(frozen=True)
class Context:
    name: str
    cluster: Cluster
    user: User
    namespace: str = ""
    user_entry: tuple[Path, str] | None = None  # the file that defines the user, and the name there


S = TypeVar("S", Cluster, User)


def read_kubeconfig(path: Path) -> dict[str, Any]:
    """The file as plain data, with every field."""
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MiB")
    try:
        text = webencodings.decode(content, "utf-8", errors="strict")[0]
        return cast(dict[str, Any], first_yaml_document(text) or {})
    except ValueError as error:
        where = re.match(r"line \d+", str(error))
        raise InputError(f"{path} is not valid YAML{f' at {where[0]}' if where else ''}") from None


def _read(path: Path) -> _KubeconfigFile:
    try:
        found = msgspec.convert(without_nulls(read_kubeconfig(path)), _KubeconfigFile)
    except msgspec.ValidationError as error:  # it names types and fields, and no values
        raise InputError(f"{path}: {error}") from None
    for section in ("clusters", "users", "contexts"):
        names = [entry.name for entry in getattr(found, section)]
        if len(set(names)) < len(names):
            raise InputError(f"{path} has two {section} named {shown(max(names, key=names.count))}")
    return found


def _with_paths(section: S, folder: Path, *fields: str) -> S:
    """Resolve a section's paths, which are relative to the file that names them."""
    return replace(section, **{name: str(folder / path) for name in fields if (path := getattr(section, name))})


def _check(cluster: Cluster, user: User) -> None:
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    has_certificate = user.client_certificate or user.client_certificate_data
    faults = {
        "the context's cluster has no server": not cluster.server,
        "certificate-authority and certificate-authority-data are both given": cluster.certificate_authority
        and cluster.certificate_authority_data,
        "insecure-skip-tls-verify is given with a certificate authority": has_authority
        and cluster.insecure_skip_tls_verify,
        "client-certificate and client-certificate-data are both given": user.client_certificate
        and user.client_certificate_data,
        "client-key and client-key-data are both given": has_certificate and user.client_key and user.client_key_data,
        "the client certificate has no client-key": has_certificate and not (user.client_key or user.client_key_data),
        "a token and a username are both given": (user.token or user.token_file) and (user.username or user.password),
        "exec and auth-provider are both given": user.plugin and user.auth_provider,
        "as-uid, as-groups and as-user-extra need `as`": (user.as_uid or user.as_groups or user.as_user_extra)
        and not user.as_user,
    }
    if fault := next((text for text, applies in faults.items() if applies), None):
        raise InputError(fault)


def existing(paths: str) -> list[Path]:
    """Return the files that exist, of a list such as $KUBECONFIG.

    A value that is no path is not repeated: it may be a whole kubeconfig.
    """
    names = paths.split(os.pathsep)
    if "\n" in paths or paths.startswith("{") or any(len(part) > _LONGEST_NAME for part in re.split("[/:]", paths)):
        raise InputError("--kubeconfig and KUBECONFIG take the path of a file, and not its content")
    candidates = [Path(paths)] if os.access(paths, os.F_OK) else [Path(name).expanduser() for name in names if name]
    return [path for path in dict.fromkeys(candidates) if os.access(path, os.F_OK)]


class Kubeconfig:
    """The first file to name a cluster, user, context or current context wins."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.contexts: dict[str, _NamedContext] = {}
        self._clusters: dict[str, Cluster] = {}
        self._users: dict[str, User] = {}
        self._user_files: dict[str, Path] = {}
        self._current = ""
        for path in paths:
            found, folder = _read(path), path.absolute().parent
            self._current = self._current or found.current_context
            for named_entry in found.contexts:
                self.contexts.setdefault(named_entry.name, named_entry.context)
            for named_entry in found.clusters:
                self._clusters.setdefault(
                    named_entry.name, _with_paths(named_entry.cluster, folder, "certificate_authority")
                )
            for named_entry in found.users:
                user = _with_paths(named_entry.user, folder, "client_certificate", "client_key", "token_file")
                if user.plugin and os.sep in user.plugin.command:
                    user = replace(user, plugin=replace(user.plugin, command=str(folder / user.plugin.command)))
                self._users.setdefault(named_entry.name, user)
                self._user_files.setdefault(named_entry.name, path.absolute())

    @property
    def is_empty(self) -> bool:
        return not (self.contexts or self._clusters or self._users or self._current)

    def context(self, name: str | None) -> Context:
        if self.is_empty:
            raise InputError("it is empty")
        if not (name := name or self._current):
            raise InputError("it has no current-context; choose one with --context")
        if name not in self.contexts:
            raise InputError(f"it has no context {shown(name)}")
        context = self.contexts[name]
        if context.cluster not in self._clusters:
            raise InputError(f"it has no cluster {shown(context.cluster)}")
        cluster, user = self._clusters[context.cluster], self._users.get(context.user, User())
        if context.user and context.user not in self._users and cluster.server.startswith("https:"):
            raise InputError(f"it has no user {shown(context.user)}")
        _check(cluster, user)
        file = self._user_files.get(context.user)
        return Context(name, cluster, user, context.namespace, (file, context.user) if file else None)
