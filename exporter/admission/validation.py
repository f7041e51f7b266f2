"""The API server's checks that a valid template can fail as a pod, since defaults can break or mend them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from exporter.admission.diagnostics import RefusedError, aggregate
from exporter.admission.label_keys import label_key_errors
from exporter.model.meta import Meta
from exporter.model.pod import Container, Requirements, TemplateSpec
from exporter.model.requests import must_equal_limit, of_containers
from exporter.model.version import Version


def _requirement_errors(stated: Requirements, path: str) -> Iterator[str]:
    for name, request in stated.requests.items():
        limit = stated.limits.get(name)
        fixed = must_equal_limit(name)
        invalid = f'{path}.requests: Invalid value: "{request}"'
        if limit is None:
            if fixed:
                yield f"{path}.limits: Required value: Limit must be set for non overcommitable resources"
        elif fixed and request != limit:
            yield f"{invalid}: must be equal to {name} limit of {limit}"
        elif request > limit:
            yield f"{invalid}: must be less than or equal to {name} limit of {limit}"
    names = stated.requests.keys() | stated.limits.keys()
    if any(name.startswith("hugepages-") for name in names) and not names & {"cpu", "memory"}:
        yield f"{path}: Forbidden: HugePages require cpu or memory"


def _resource_errors(spec: TemplateSpec) -> Iterator[str]:
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            yield from _requirement_errors(container.resources, f"spec.{field}[{index}].resources")
    pod = spec.resources
    if not (pod.requests or pod.limits):
        return
    yield from _requirement_errors(pod, "spec.resources")
    for name, combined in of_containers(spec, "requests").items():
        if pod.requests.get(name, combined) < combined:
            yield (
                f'spec.resources.requests[{name}]: Invalid value: "{pod.requests[name]}": '
                f"must be greater than or equal to aggregate container requests of {combined}"
            )
    for index, container in enumerate(spec.containers):
        for name, limit in container.resources.limits.items():
            if pod.limits.get(name, limit) < limit:
                yield (
                    f'spec.resources.containers[{index}][{name}].limits: Invalid value: "{limit}": '
                    f"must be less than or equal to pod limits of {pod.limits[name]}"
                )


def _port_errors(together: Iterable[tuple[int, Container]], field: str) -> Iterator[str]:
    held = set()
    for index, container in together:
        for position, port in enumerate(container.ports):
            key = f"{port.protocol or 'TCP'}/{port.host_ip}/{port.host_port}"
            if port.host_port and key in held:
                yield f'spec.{field}[{index}].ports[{position}].hostPort: Duplicate value: "{key}"'
            held.add(key)


def validate(meta: Meta, spec: TemplateSpec, version: Version, more_errors: Iterable[str]) -> None:
    errors = [*_resource_errors(spec), *_port_errors(enumerate(spec.containers), "containers")]
    for numbered in enumerate(spec.init_containers):
        errors += _port_errors([numbered], "initContainers")
    errors += [*label_key_errors(spec, meta.labels, version), *more_errors]
    if errors:
        raise RefusedError(f'Pod "{meta.name}" is invalid: {aggregate(errors)}', by="Validation")
