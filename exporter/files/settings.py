"""Reads the file that --config names."""

from typing import Any

from exporter.files.archives import UnreadableError, files_in
from exporter.files.text import Text
from exporter.model.errors import InputError, shown

MAX_SETTINGS_BYTES = 1024**2


def _refuse_repeat(line: int, key: str) -> None:
    raise InputError(f"line {line}: {shown(key)} appears twice; to give several values, write a list")


def read_settings(path: str) -> dict[str, Any]:
    """Return the file's one map, whose keys have not been checked. An empty file sets nothing."""
    try:
        parts = (
            part for file in files_in(path, MAX_SETTINGS_BYTES) for part in Text(file.chunks).parts((), _refuse_repeat)
        )
        documents = [part.value for part in parts if part.value is not None]
    except UnreadableError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    match documents:
        case []:
            return {}
        case [dict() as settings]:
            return settings
    raise InputError(f"{path}: expected one map from the names of options to their values, such as 'interval: 30'")
