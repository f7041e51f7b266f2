"""What all object views share, and how they are decoded and packed."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import field

from exporter.model.quantity import parse_stored_quantity

T = TypeVar("T")
Labels = dict[str, str]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
# What a user writes is held to a limit: 32 bits for a number, as in most of the API, unless its type gives another.
Int64 = Annotated[int, msgspec.Meta(extra={"limit": 2**63})]
LabelValues = Annotated[tuple[str, ...], msgspec.Meta(extra={"limit": 5_000})]
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"


class View(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Part of an API object. Fields not declared are skipped while decoding, which is what keeps reading cheap."""


class Annotations(View, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str | None = field(default=None, name="volume.kubernetes.io/selected-node")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    default_class: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    beta_default_class: str = field(default="", name="storageclass.beta.kubernetes.io/is-default-class")
    migrated_plugins: str = field(default="", name="storage.alpha.kubernetes.io/migrated-plugins")
    # Of pods that a queue admits, or that are placed as a gang.
    volcano_group: str = field(default="", name="scheduling.k8s.io/group-name")
    volcano_queue: str = field(default="", name=VOLCANO_QUEUE)
    group_size: str = field(default="", name="kueue.x-k8s.io/pod-group-total-count")
    required_topology: str = field(default="", name="kueue.x-k8s.io/podset-required-topology")
    preferred_topology: str = field(default="", name="kueue.x-k8s.io/podset-preferred-topology")
    unconstrained_topology: str = field(default="", name="kueue.x-k8s.io/podset-unconstrained-topology")
    slice_topology: str = field(default="", name="kueue.x-k8s.io/podset-slice-required-topology")
    pod_set_group: str = field(default="", name="kueue.x-k8s.io/podset-group-name")


class Owner(View, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False
    api_version: str = ""

    @property
    def foreign_group(self) -> str:
        """The owner's API group if that is another project's; empty for Kubernetes' own workloads."""
        group = self.api_version.rpartition("/")[0]
        return group if "." in group else ""


class Meta(View, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: Labels = {}
    annotations: Annotations = Annotations()
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: str | None = None

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def owner(self) -> Owner | None:
        """The object's controller, or else its first owner."""
        return self.controller or next(iter(self.owner_references), None)


class Object(View, frozen=True):
    metadata: Meta = Meta()


def _decode_custom(_type: type, value: object) -> object:
    return parse_stored_quantity(value)  # Quantity is the only type that msgspec does not know


@cache
def _json_decoder(view: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(view, dec_hook=_decode_custom)


@cache
def _unpacker(view: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(view, dec_hook=_decode_custom)


def from_json(data: bytes | bytearray, view: type[T]) -> T:
    decoded: T = _json_decoder(view).decode(data)  # type: ignore[arg-type]  # mypy takes classes for unhashable
    return decoded


def unpack(packed: bytes, view: type[T]) -> T:
    decoded: T = _unpacker(view).decode(packed)  # type: ignore[arg-type]
    return decoded


def convert(data: object, view: type[T]) -> T:
    return msgspec.convert(data, view, dec_hook=_decode_custom)


def to_plain(view: object) -> Any:
    return msgspec.to_builtins(view, enc_hook=str)


# Packed views are several times smaller than live ones, and can be hashed and compared as bytes.
pack = msgspec.msgpack.Encoder(enc_hook=str).encode
