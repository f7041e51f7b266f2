"""Reads the file that --node-types names."""

from collections.abc import Iterator

from exporter.files.archives import File, UnreadableError, files_in
from exporter.files.documents import MAX_PODSPEC_BYTES
from exporter.files.text import Text
from exporter.model.errors import InputError, shown
from exporter.model.node_types import NodeType, NodeTypes
from exporter.schema.node_types import read_node_type
from exporter.schema.parts import ITEMS, ListItem

MAX_NODE_TYPES = 2_000


def _refuse_repeat(line: int, key: str) -> None:
    raise InputError(f"line {line}: key {shown(key)} appears twice; is a - missing between two entries?")


def _entries(file: File) -> Iterator[object]:
    for part in Text(file.chunks).parts({ITEMS}, _refuse_repeat):
        if isinstance(part, ListItem):
            yield part.value
        elif part.value is not None and not (isinstance(part.value, dict) and ITEMS in part.value):
            raise InputError("expected a list with an entry for each type: - {name: m.large, cpu: 2, memory: 8Gi}")


def _add_entries(file: File, node_types: dict[str, NodeType]) -> None:
    for number, entry in enumerate(_entries(file), 1):
        if len(node_types) == MAX_NODE_TYPES:
            raise InputError(f"there are more than {MAX_NODE_TYPES:,} node types")
        name = entry.get("name") if isinstance(entry, dict) else None
        where = f"entry {number} ({shown(name)})" if isinstance(name, str) else f"entry {number}"
        try:
            node_type = read_node_type(entry)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        if node_types.setdefault(node_type.name, node_type) is not node_type:
            raise InputError(f"{where}: name: an earlier entry has the same name")


def read_node_types(path: str) -> NodeTypes:
    node_types: dict[str, NodeType] = {}
    for file in files_in(path, MAX_PODSPEC_BYTES):
        try:
            _add_entries(file, node_types)
        except UnreadableError:
            raise
        except ValueError as error:
            raise InputError(f"{file.name}: {error}") from error
    if not node_types:
        raise InputError(f"{path}: the file lists no node type")
    return node_types
