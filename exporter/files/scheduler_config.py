"""Reads the file that --scheduler-config names."""

from __future__ import annotations

from dataclasses import replace

from exporter.files.documents import MAX_PODSPEC_BYTES, SCHEDULER_CONFIG_KIND, Document, Warn, read_documents
from exporter.model.errors import InputError, shown
from exporter.model.profile import Profile, Schedulers
from exporter.schema.profiles import read_profiles, schedulers_of


def _profiles(document: Document) -> dict[str, Profile]:
    try:
        return read_profiles(document.body)
    except InputError as error:
        raise document.error(error) from error


def schedulers_in_export(document: Document) -> Schedulers:
    """Read kube-scheduler-simulator's schedulerConfig.

    Old ones have settings of the process that are no longer known.
    """
    body = {key: document.body.get(key) for key in ("profiles", "extenders")}
    return schedulers_of(_profiles(replace(document, body=body)), ())


def read_scheduler_config(path: str, warn: Warn) -> dict[str, Profile]:
    documents = list(read_documents(path, MAX_PODSPEC_BYTES, warn))
    found = [document for document in documents if document.kind.lower() == SCHEDULER_CONFIG_KIND.lower()]
    if len(found) != 1:
        kinds = ", ".join(shown(document.kind) for document in documents[:5]) or "nothing"
        raise InputError(f"{path}: expected exactly one {SCHEDULER_CONFIG_KIND}, but found {kinds}")
    return _profiles(found[0])
