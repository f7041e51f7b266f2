"""Paged lists, and the decoding of single objects in them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from typing import Any, NamedTuple, cast

import msgspec

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError, Connection, decode
from exporter.api.discovery import Discovery
from exporter.cluster.state import Store
from exporter.model.config import AutoscalerConfig
from exporter.model.kinds import (
    AUTOSCALER_STATUS,
    CLUSTER_API_KINDS,
    CLUSTER_AUTOSCALERS,
    OPENSHIFT_NAMESPACE,
    PROBES,
    QUEUE_KINDS,
    Kind,
)
from exporter.model.meta import Object
from exporter.model.version import Version
from exporter.model.workload_kinds import FurtherKind, is_read_on_demand, missing_right
from exporter.model.workloads import Workload
from exporter.workloads.adapters import needs_template_digest
from exporter.workloads.decoding import further_workload
from exporter.workloads.template_digest import with_template_digest

MAX_PAGE_ITEMS = 500
_PAGE_BYTES = 3 * 1024**2  # aimed at
MAX_PAGE_BYTES = 2 * _PAGE_BYTES
_CHUNK_BYTES = 256 * 1024
_ATTEMPTS_PER_PAGE = 8
_WITHOUT_CLUSTER_RIGHTS = (
    "If you have access to only one namespace, "
    "read the Events that `serve --discover` posts on a workload that is short "
    "(`kubectl events --for deployment/NAME`), or give --from a snapshot that the cluster's administrators publish "
    "(deploy/examples/published-snapshot.yaml). See docs/releases.md#with-only-a-namespaces-rights"
)


class Identity(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class Identified(msgspec.Struct, gc=False):
    metadata: Identity = msgspec.field(default_factory=Identity)


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str
    token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class Undecodable(NamedTuple):
    namespace: str
    name: str
    problem: str


class _ServerVersion(msgspec.Struct, rename="camel"):
    git_version: str = ""
    emulation_minor: str = ""


def selector_query(kind: Kind[Any]) -> dict[str, object]:
    return {"fieldSelector": kind.field_selector} if kind.field_selector else {}


def _read_page(connection: Connection, kind: Kind[Any], query: dict[str, Any]) -> bytearray | None:
    """Read one page. Return None for a page that is too large to hold and can be asked for in smaller parts."""
    backoff, is_divisible = Backoff(), query["limit"] > 1
    while True:
        try:
            with connection.open(kind.path(), query, gzip=True) as response:
                data = bytearray()  # one large read would hold the page several times over
                for chunk in response.stream(_CHUNK_BYTES, decode_content=True):
                    data += chunk
                    if is_divisible and len(data) > MAX_PAGE_BYTES:
                        return None
                return data
        except ApiError as error:
            # Only a later page is worth retrying here: starting over would throw away the pages before it.
            if "continue" not in query or not error.may_pass or backoff.failures + 1 >= _ATTEMPTS_PER_PAGE:
                raise
            time.sleep(backoff.next_delay(error.retry_after))


def pages(connection: Connection, kind: Kind[Any]) -> Iterator[Page]:
    """Yield the pages of one consistent list. An expired continue token raises with status 410: the caller starts over.

    A page's limit counts objects, and an object can be a megabyte. So the limit follows the size of the last page.
    """
    query: dict[str, Any] = selector_query(kind) | {"limit": MAX_PAGE_ITEMS}
    while True:
        data = _read_page(connection, kind, query)
        if data is None:
            query["limit"] = max(1, query["limit"] // 8)
            continue
        page = decode(data, Page)
        yield page
        if not page.metadata.token:
            return
        query["continue"] = page.metadata.token
        if page.items:  # a field selector can leave a page empty
            query["limit"] = max(1, min(len(page.items) * _PAGE_BYTES // len(data), MAX_PAGE_ITEMS))


def latest_resource_version(connection: Connection, kind: Kind[Any]) -> str:
    return connection.fetch(Page, kind.path(), selector_query(kind) | {"limit": 1}).metadata.resource_version


def identity_of(raw: bytes) -> Identity:
    try:
        return decode(raw, Identified).metadata
    except ApiError:
        return Identity()


def decode_object(raw: Any, kind: Kind[Any], *, digest: bool = False) -> Object | Undecodable:
    try:
        is_foreign = is_read_on_demand(kind)
        obj: Object = further_workload(kind, decode(raw, dict[str, Any])) if is_foreign else decode(raw, kind.view)
        if digest and needs_template_digest(kind, obj):
            obj = with_template_digest(cast(Workload, obj), decode(raw, dict[str, Any]))
    except ApiError as error:
        identity = identity_of(raw)
        return Undecodable(identity.namespace, identity.name, str(error.__cause__))
    return obj


def store_page(page: Page, kind: Kind[Any], store: Store, *, digest: bool = False) -> list[Undecodable]:
    """Returns the objects that could only be marked as undecodable."""
    undecodable = []
    for raw in page.items or ():
        obj = decode_object(raw, kind, digest=digest)
        if isinstance(obj, Undecodable):
            undecodable.append(obj)
            store.put_undecodable(obj.namespace, obj.name, f"{obj.name}: {obj.problem}")
        else:
            store.put(obj)
    return undecodable


def server_version(connection: Connection) -> Version:
    try:
        said = connection.fetch(_ServerVersion, "/version")
        return Version.parse(said.git_version, f"1.{said.emulation_minor}")
    except ApiError as error:
        if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            return Version()
        raise


def _is_served(discovery: Discovery, kind: Kind[Any]) -> bool:
    return any(resource.name == kind.plural for resource in discovery.resources(kind.api_version))


def located(discovery: Discovery, kind: Kind[Any], config: AutoscalerConfig) -> Kind[Any] | None:
    """The kind with the version, namespace and selector to ask this cluster for. None if it has no such kind."""
    if kind is AUTOSCALER_STATUS:
        if not config.status_config_map:
            return None
        namespace = config.namespace or (
            OPENSHIFT_NAMESPACE if _is_served(discovery, CLUSTER_AUTOSCALERS) else "kube-system"
        )
        return replace(kind, namespace=namespace, field_selector=f"metadata.name={config.status_config_map}")
    if isinstance(kind, FurtherKind):
        return discovery.served_as(kind)
    if not kind.add_on:
        return kind
    if kind in CLUSTER_API_KINDS:
        kind = replace(kind, namespace=config.machine_namespace)
    older = (replace(kind, api_version=f"{kind.group}/{version}") for version in kind.older_versions)
    return next((version for version in (kind, *older) if _is_served(discovery, version)), None)


def served_queue_kinds(discovery: Discovery) -> list[Kind[Any]]:
    """Return the kinds of the queues and gang schedulers that are installed. It takes one request."""
    try:
        return list(filter(discovery.serves_group_of, QUEUE_KINDS))
    except ApiError as error:
        if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):  # as `Discovery.resources` takes them
            return []
        raise


def advice(error: ApiError, kind: Kind[Any], *, is_for_command: bool = False) -> str:
    """One line that says what to do. Unlike whoever runs the exporter, a command's user may be unable to get rights."""
    if error.status == HTTPStatus.FORBIDDEN and is_for_command and kind.essential:
        return (
            f"not allowed to read {kind.resource}: this command requires permission to list them cluster-wide. "
            f"{_WITHOUT_CLUSTER_RIGHTS}"
        )
    if error.status == HTTPStatus.FORBIDDEN and isinstance(kind, FurtherKind):
        return missing_right(kind)
    if error.status == HTTPStatus.FORBIDDEN and kind in QUEUE_KINDS:
        return f"not allowed to read {kind.resource}: grant list and watch on them, as the chart's rbac.queues does"
    if error.status == HTTPStatus.FORBIDDEN:
        return (
            f"not allowed to read {kind.resource}: grant list and watch on them cluster-wide, as deploy/rbac.yaml does"
        )
    if error.status == HTTPStatus.NOT_FOUND and kind is PROBES:
        return "the CapacityProbe CRD is not installed: run `kubectl apply -f deploy/crd.yaml`"
    if error.status == HTTPStatus.UNAUTHORIZED:
        return f"the API server rejects the credentials: renew them ({error})"
    return f"cannot read {kind.resource}: {error}"
