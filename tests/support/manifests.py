"""Kubernetes objects as plain dictionaries, to and from YAML files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

Object = dict[str, Any]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    """Keeps timestamps as text, as the API takes them."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: loader.construct_scalar(node))


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):
    def ignore_aliases(self, data: object) -> bool:
        return True


def parse_objects(text: str) -> list[Object]:
    """The objects in multi-document YAML, with Lists unpacked."""
    documents = filter(None, yaml.load_all(text, _Loader))
    return [item for document in documents for item in document.get("items", [document])]


def read_objects(*paths: Path) -> list[Object]:
    return [item for path in paths for item in parse_objects(path.read_text())]


def write_objects(path: Path, objects: Iterable[Object]) -> Path:
    path.write_text(yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False))
    return path
