"""How well a source knows the cluster."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import Any, Protocol

from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.model.kinds import WATCHED_KINDS, Kind


@dataclass
class KindHealth:
    synced: bool = False
    unreadable: bool = False
    absent: bool = False  # an add-on that this cluster does not have
    listing_until: float = 0.0  # monotonic: when a list that gets no further page counts as stuck
    out_of_touch_from: float = math.inf  # monotonic
    last_contact: float = 0.0  # wall clock, for the metric
    last_contact_monotonic: float = 0.0
    watch_errors: int = 0
    decode_errors: int = 0

    def touch(self) -> None:
        self.last_contact, self.last_contact_monotonic = time.time(), time.monotonic()
        self.out_of_touch_from = math.inf

    def lose_touch(self, grace: float = 0) -> None:
        self.out_of_touch_from = min(self.out_of_touch_from, time.monotonic() + grace)

    @property
    def is_in_touch(self) -> bool:
        return time.monotonic() < self.out_of_touch_from

    @property
    def is_listing(self) -> bool:
        return time.monotonic() < self.listing_until

    @property
    def is_known(self) -> bool:
        return self.synced or self.unreadable or self.absent

    def is_stale(self, max_staleness: float) -> bool:
        """Say whether the data is too old. An open watch counts as in touch until it outlasts its own timeout."""
        return self.synced and not self.is_in_touch and time.monotonic() - self.last_contact_monotonic > max_staleness


@dataclass
class ApiServer:
    """What the page may say of the API server. An error's text stays in the log, since it could quote anything."""

    address: str
    first_asked_at: float = field(default_factory=time.time)
    failure: int | None = None  # the HTTP status of the last list of probes, if that failed; 0 for no answer


class Source(Protocol):
    state: ClusterState
    health: dict[Kind[Any], KindHealth]
    is_live: bool  # whether a later snapshot can differ

    @property
    def is_synced(self) -> bool: ...

    @property
    def is_stale(self) -> bool: ...

    @property
    def is_relisting(self) -> bool:
        """Whether the pods are being listed again. Until that ends they are held twice, and the snapshot's are old."""

    def snapshot(self) -> Snapshot: ...

    def silent_since(self) -> float | None:
        """Return when the API server last answered, if it does not answer now."""

    def follow(self, kind: Kind[Any]) -> bool:
        """Starts to watch a kind that only some questions need. Returns whether it is listed, or known to be denied."""

    def kind_of_resource(self, resource: str) -> Kind[Any] | None:
        """Return the kind for PLURAL.GROUP. None until it has been looked up.

        Raises InputError while the cluster has no such kind.
        """


class FixedSource:
    """A state read from files, which never changes."""

    is_live = False
    is_synced = True
    is_stale = False
    is_relisting = False

    def __init__(self, state: ClusterState) -> None:
        self.state = state
        unreadable = state.snapshot().unreadable
        self.health = {
            kind: KindHealth(kind not in unreadable, last_contact=time.time())
            for kind in WATCHED_KINDS
            if not kind.add_on or state.count(kind)
        }

    def snapshot(self) -> Snapshot:
        return self.state.snapshot(time.time())

    def silent_since(self) -> float | None:
        return None

    def follow(self, kind: Kind[Any]) -> bool:
        return True

    def kind_of_resource(self, resource: str) -> Kind[Any] | None:
        """Every kind that the files have is there already."""
        return None
