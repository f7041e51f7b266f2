"""Reads the pod sets of a kind that the user has described by the paths of its templates and counts."""

import re
from collections.abc import Iterator

from exporter.model.errors import InputError, shown
from exporter.model.workload_kinds import FurtherKind, PodSetPaths, further_kind
from exporter.schema.plain_data import value_at
from exporter.workloads.reshaping import Body

_FORM = "KIND.GROUP:template=PATH:count=PATH, such as Widget.example.com:template=spec.pod:count=spec.size"
_KIND = re.compile(r"([A-Za-z][A-Za-z0-9]*)\.([a-z0-9-]+(?:\.[a-z0-9-]+)+)")
_PATH = re.compile(r"[\w-]+(?:\[\])?(?:\.[\w-]+(?:\[\])?)*", re.ASCII)
_EACH = "[]"


def _parse(text: str) -> tuple[FurtherKind, PodSetPaths]:
    name, *fields = text.strip().split(":")
    paths = {key: path.lstrip(".") for key, _, path in (field.partition("=") for field in fields)}
    if not (kind := _KIND.fullmatch(name)) or "template" not in paths or paths.keys() - {"template", "count"}:
        raise InputError(f"--custom-kind: expected {_FORM}, not {shown(text)}")
    for path in paths.values():
        if not _PATH.fullmatch(path) or path.count(_EACH) > 1:
            raise InputError(f"--custom-kind: {shown(path)} is not a path such as spec.pod or spec.groups[].template")
    found = PodSetPaths(paths["template"], paths.get("count", ""))
    if _EACH in found.count and found.count.partition(_EACH)[0] != found.template.partition(_EACH)[0]:
        raise InputError(f"--custom-kind: the count {shown(found.count)} is not in the same list as the template")
    return further_kind(kind[1], f"{kind[2]}/v1"), found


def parse_custom_kinds(texts: tuple[str, ...]) -> dict[FurtherKind, tuple[PodSetPaths, ...]]:
    """Parse the values of --custom-kind. Several for one kind give it several pod sets."""
    described: dict[FurtherKind, tuple[PodSetPaths, ...]] = {}
    for kind, paths in map(_parse, texts):
        described[kind] = *described.get(kind, ()), paths
    return described


def _at(data: object, path: str) -> object:
    return value_at(data, path.lstrip(".")) if path else data


def _found(body: Body, paths: PodSetPaths) -> Iterator[tuple[str, object, object]]:
    """Yield the name, template and count of each pod set. A path with [] goes through a list, or a map's values."""
    (outer, is_list, inner), count = paths.template.partition(_EACH), paths.count
    entries = value_at(body, outer)
    by_key = dict(enumerate(entries)) if isinstance(entries, list) else entries if isinstance(entries, dict) else {}
    for key, entry in by_key.items() if is_list else [("", entries)]:
        written = _at(entry, count.partition(_EACH)[2]) if _EACH in count else _at(body, count) if count else None
        name = f"{outer}[{value_at(entry, 'name') or key}]" if is_list else outer
        yield name, _at(entry, inner), int(count) if count.isdecimal() else 1 if written is None else written


def described_spec(body: Body, described: tuple[PodSetPaths, ...]) -> Body:
    """Return the spec with its pod sets. A path may lead to a pod template, or straight to a pod's spec."""
    pod_sets = []
    for name, template, count in (found for paths in described for found in _found(body, paths)):
        if template is None:
            continue
        template = {"spec": template} if value_at(template, "containers") else template
        if not value_at(template, "spec.containers"):
            raise InputError(f"{name}, which --custom-kind names, is not a pod template with containers")
        pod_sets.append({"name": name, "template": template, "count": count})
    if not pod_sets:
        raise InputError(
            f"the object has nothing at {described[0].template}, which --custom-kind names as the pod template"
        )
    return {"podSets": pod_sets}
