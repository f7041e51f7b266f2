"""Objects of the kinds that are looked up by name. They are held packed and decoded when asked for."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from exporter.model.kinds import Kind, ObjectT
from exporter.model.meta import Object, pack, unpack
from exporter.model.trim import trimmed

T = TypeVar("T")
P = ParamSpec("P")


def _packed(obj: Object, kind: Kind[Any]) -> bytes:
    return zlib.compress(pack(trimmed(obj))) if kind.is_bulky else pack(trimmed(obj))


class Catalog(Generic[ObjectT]):
    """An immutable set of objects of one kind. Snapshots share it, and its indexes, until the kind changes."""

    def __init__(self, kind: Kind[ObjectT], packed: dict[str, dict[str, bytes]]) -> None:
        self._kind = kind
        self._view = kind.view
        self._packed = packed
        self._derived: dict[object, tuple[tuple[object, ...], Any]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._packed.values()))

    def _unpack(self, packed: bytes, view: type[T]) -> T:
        return unpack(zlib.decompress(packed) if self._kind.is_bulky else packed, view)

    def get(self, name: str, namespace: str = "") -> ObjectT | None:
        packed = self.packed(name, namespace)
        return None if packed is None else self._unpack(packed, self._view)

    def names(self, namespace: str = "") -> list[str]:
        return list(self._packed.get(namespace, ()))

    def qualified_names(self) -> Iterator[tuple[str, str]]:
        return ((namespace, name) for namespace, named in self._packed.items() for name in named)

    def packed(self, name: str, namespace: str) -> bytes | None:
        return self._packed.get(namespace, {}).get(name)

    def packed_objects(self) -> Iterator[tuple[str, str, bytes]]:
        """Each with its namespace and name. Equal bytes are equal objects, so a change shows without decoding."""
        for namespace, named in self._packed.items():
            for name, packed in named.items():
                yield namespace, name, packed

    def in_namespace(self, namespace: str) -> list[ObjectT]:
        return [self._unpack(packed, self._view) for _, packed in sorted(self._packed.get(namespace, {}).items())]

    def __iter__(self) -> Iterator[ObjectT]:
        return self.as_view(self._view)

    def as_view(self, view: type[T]) -> Iterator[T]:
        """Yield the objects through a narrower view, which decodes faster. In name order, as ever."""
        for namespace in sorted(self._packed):
            for _, packed in sorted(self._packed[namespace].items()):
                yield self._unpack(packed, view)

    def with_objects(self, objects: Iterable[Object]) -> Catalog[ObjectT]:
        packed = {namespace: dict(named) for namespace, named in self._packed.items()}
        for obj in objects:
            packed.setdefault(obj.metadata.namespace, {})[obj.metadata.name] = _packed(obj, self._kind)
        return Catalog(self._kind, packed)

    def without(self, names: Container[str], namespace: str = "") -> Catalog[ObjectT]:
        kept = {name: packed for name, packed in self._packed.get(namespace, {}).items() if name not in names}
        return Catalog(self._kind, self._packed | {namespace: kept})

    def derived(self, index: Callable[Concatenate[Catalog[ObjectT], P], T], *inputs: P.args, **_: P.kwargs) -> T:
        """The result of a module-level function of this catalog, computed once, and again when the inputs change."""
        if (known := self._derived.get(index)) is None or known[0] != inputs:
            known = self._derived[index] = inputs, index(self, *inputs, **_)
        result: T = known[1]
        return result


class CatalogStore(Generic[ObjectT]):
    def __init__(self, kind: Kind[ObjectT]) -> None:
        self._kind = kind
        self._packed: dict[str, dict[str, bytes]] = {}
        self._count = 0  # kept apart, so that another thread can read it
        self._frozen: Catalog[ObjectT] | None = None
        self.earlier: CatalogStore[ObjectT] | None = None

    def __len__(self) -> int:
        return self._count

    def put(self, obj: Object) -> None:
        packed = _packed(obj, self._kind)
        if self.earlier is not None:
            held = self.earlier._packed.get(obj.metadata.namespace, {}).get(obj.metadata.name, b"")
            packed = held if held == packed else packed
        named = self._packed.setdefault(obj.metadata.namespace, {})
        if named.get(obj.metadata.name) != packed:
            self._count += obj.metadata.name not in named
            named[obj.metadata.name] = packed
            self._frozen = None

    def remove(self, namespace: str, name: str) -> None:
        named = self._packed.get(namespace, {})
        if named.pop(name, None) is not None:
            self._count -= 1
            self._frozen = None
            if not named:
                del self._packed[namespace]

    def freeze(self) -> Catalog[ObjectT]:
        if self._frozen is None:
            self._frozen = Catalog(self._kind, {namespace: dict(named) for namespace, named in self._packed.items()})
        return self._frozen
