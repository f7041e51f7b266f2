"""Asks the API server which kinds it has. A list cannot tell: it is forbidden alike whether or not they exist."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from typing import Any

import msgspec

from exporter.api.connection import ApiError, Connection
from exporter.model.kinds import Kind
from exporter.model.workload_kinds import FurtherKind, WorkloadKind, further_kind


class Resource(msgspec.Struct, rename="camel"):
    name: str = ""
    kind: str = ""
    namespaced: bool = False
    short_names: list[str] | None = None


class _Resources(msgspec.Struct):
    resources: list[Resource] | None = None


class _GroupVersion(msgspec.Struct, rename="camel"):
    group_version: str = ""


class _ApiGroup(msgspec.Struct):
    name: str = ""
    versions: list[_GroupVersion] = msgspec.field(default_factory=list)  # the preferred one first


class _ApiGroupList(msgspec.Struct):
    groups: list[_ApiGroup] | None = None


class Discovery:
    """The API server's groups and kinds. It asks each thing once, so make a new one to look again."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._resources: dict[str, list[Resource]] = {}

    def resources(self, api_version: str) -> list[Resource]:
        if api_version not in self._resources:
            path = f"/{'apis' if '/' in api_version else 'api'}/{api_version}"
            try:
                self._resources[api_version] = self.connection.fetch(_Resources, path).resources or []
            except ApiError as error:
                if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                    raise
                self._resources[api_version] = []
        return self._resources[api_version]

    @cached_property
    def _versions(self) -> dict[str, list[str]]:
        self.connection.check_started()  # or the list may lack groups
        groups = self.connection.fetch(_ApiGroupList, "/apis").groups or ()
        return {"": ["v1"]} | {group.name: [version.group_version for version in group.versions] for group in groups}

    def serves_group_of(self, kind: Kind[Any]) -> bool:
        """Say whether the kind's group is served in one of the kind's versions."""
        wanted = {kind.api_version, *(f"{kind.group}/{version}" for version in kind.older_versions)}
        return not wanted.isdisjoint(self._versions.get(kind.group, ()))

    def _namespaced(self, versions: list[str]) -> Iterator[tuple[FurtherKind, Resource]]:
        for version in versions:
            for resource in self.resources(version):
                if resource.namespaced and "/" not in resource.name:
                    yield further_kind(resource.kind, version, resource.name), resource

    def served_as(self, kind: FurtherKind) -> FurtherKind | None:
        """Return the kind with its plural, and in its own version if that is served.

        Only the server's words reach a URL.
        """
        if not kind.api_version:  # it is known only as the owner of pods
            return None
        versions = sorted(self._versions.get(kind.group, ()), key=lambda version: version != kind.api_version)
        return next((found for found, _ in self._namespaced(versions) if found == kind), None)

    def kinds_called(self, word: str, group: str) -> list[WorkloadKind]:
        """Return other projects' kinds that kubectl knows by this word, in this group or in any."""
        found: dict[WorkloadKind, None] = {}
        for name, versions in self._versions.items():
            if "." in name and group in ("", name):
                with suppress(ApiError):  # an aggregated API that is down
                    for kind, resource in self._namespaced(versions):
                        if word in (resource.name, resource.kind.lower(), *(resource.short_names or ())):
                            found.setdefault(kind)
        return list(found)
