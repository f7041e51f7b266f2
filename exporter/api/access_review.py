"""Asks the API server whether the bearer of a token may read the exporter."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

import msgspec

from exporter.api.connection import ApiError, Connection

# For every route. A route's own path would not do: any account may get /api/*, for discovery.
REVIEWED_PATH = "/metrics"
_SECONDS = 5


class Decision(Enum):
    ALLOWED = auto()
    UNAUTHENTICATED = auto()
    FORBIDDEN = auto()


class _UserInfo(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class _ReviewStatus(msgspec.Struct):
    authenticated: bool = False
    user: _UserInfo = msgspec.field(default_factory=_UserInfo)
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _ReviewStatus = msgspec.field(default_factory=_ReviewStatus)


def _create(connection: Connection, group: str, kind: str, spec: dict[str, Any]) -> _ReviewStatus:
    body = {"apiVersion": f"{group}/v1", "kind": kind, "spec": spec}
    try:
        path = f"/apis/{group}/v1/{kind.lower()}s"
        return connection.fetch(_Review, path, method="POST", body=body, timeout=_SECONDS).status
    except ApiError as error:  # without the server's words, which may quote the token
        problem = f"HTTP {error.status}" if error.status else "no answer from the API server"
        advice = "; grant create on them, as the chart does with auth.enabled" if error.status == 403 else ""
        raise ApiError(f"cannot create {kind.lower()}s.{group}: {problem}{advice}", error.status) from None


def review(connection: Connection, token: str) -> Decision:
    """Ask the API server whether a token may read the exporter. Raises ApiError where the API server cannot say."""
    status = _create(connection, "authentication.k8s.io", "TokenReview", {"token": token})
    if not status.authenticated:
        return Decision.UNAUTHENTICATED
    user = status.user
    spec = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    attributes = {"nonResourceAttributes": {"path": REVIEWED_PATH, "verb": "get"}}
    is_allowed = _create(connection, "authorization.k8s.io", "SubjectAccessReview", spec | attributes).allowed
    return Decision.ALLOWED if is_allowed else Decision.FORBIDDEN
