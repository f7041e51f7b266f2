"""Reads the file that --scheduler-config names."""

from __future__ import annotations

from exporter.model.errors import InputError, shown
from exporter.model.profile import Profile
from exporter.schema.profiles import read_profiles
from exporter.sources.documents import MAX_PODSPEC_BYTES, read_documents

_KIND = "KubeSchedulerConfiguration"


def read_scheduler_config(path: str) -> dict[str, Profile]:
    documents = list(read_documents(path, MAX_PODSPEC_BYTES))
    found = [each for each in documents if each.kind.lower() == _KIND.lower()]
    if len(found) != 1:
        kinds = ", ".join(shown(each.kind) for each in documents[:5]) or "nothing"
        raise InputError(f"{path}: expected exactly one {_KIND}, but found {kinds}")
    try:
        return read_profiles(found[0].body)
    except InputError as error:
        raise found[0].error(error) from error
