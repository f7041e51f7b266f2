"""The claims that a pod needs allocated, with their classes looked up. Pods that ask alike have equal ones."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from exporter.cluster.catalog import Catalog
from exporter.model.devices import DeviceClaim, DeviceClass, DeviceRequest, ExactRequest
from exporter.model.pod import Toleration
from exporter.model.quantity import Quantity

ALL = 0  # as a count


class UnusableClaimError(Exception):
    """The pod waits, whatever room there is."""

    def __init__(self, text: str, missing_class: str = "") -> None:
        super().__init__(text)
        self.missing_class = missing_class


class Claim(NamedTuple):
    name: str  # the ResourceClaim's if it is shared, and otherwise the pod's name for it
    is_shared: bool  # one for all copies, so the first allocates it


class Option(NamedTuple):
    """A request, or one of its alternatives."""

    name: str
    claim: int
    device_class: str
    class_selectors: tuple[str, ...]
    selectors: tuple[str, ...]
    number: int  # of devices, or ALL
    is_admin: bool
    tolerations: tuple[Toleration, ...]
    capacity: tuple[tuple[str, Quantity], ...]
    constraints: tuple[int, ...]


class Constraint(NamedTuple):
    attribute: str
    is_distinct: bool


Request = tuple[int, ...]  # its options, best first


class Wanted(NamedTuple):
    claims: tuple[Claim, ...]
    requests: tuple[Request, ...]
    options: tuple[Option, ...]
    constraints: tuple[Constraint, ...]

    @property
    def asks_for_all(self) -> bool:
        return any(option.number == ALL for option in self.options)

    @property
    def asks_capacity(self) -> bool:
        return any(option.capacity for option in self.options)

    def of_later_copies(self, requests: Iterable[Request]) -> tuple[Request, ...]:
        return tuple(request for request in requests if not self.claims[self.options[request[0]].claim].is_shared)


def _option(
    claim: int,
    request: DeviceRequest,
    exact: ExactRequest,
    constraints: dict[int, tuple[str, ...]],
    classes: Catalog[DeviceClass],
) -> Option:
    name = request.name if request.exactly else f"{request.name}/{exact.name}"
    if not (device_class := classes.get(exact.device_class_name)):
        text = f"request {name}: device class {exact.device_class_name} does not exist"
        raise UnusableClaimError(text, exact.device_class_name)
    return Option(
        name,
        claim,
        exact.device_class_name,
        tuple(selector.cel.expression for selector in device_class.spec.selectors),
        tuple(selector.cel.expression for selector in exact.selectors),
        ALL if exact.takes_all else max(exact.count, 1),
        exact.admin_access,
        exact.tolerations,
        tuple(sorted(exact.capacity.requests.items())),
        tuple(number for number, names in constraints.items() if not names or {name, request.name} & set(names)),
    )


def wanted_for(claims: list[tuple[Claim, DeviceClaim]], classes: Catalog[DeviceClass]) -> Wanted:
    requests: list[Request] = []
    options: list[Option] = []
    constraints: list[Constraint] = []
    for number, (claim, devices) in enumerate(claims):
        own = {len(constraints) + index: constraint.requests for index, constraint in enumerate(devices.constraints)}
        constraints += (
            Constraint(constraint.match_attribute or constraint.distinct_attribute, not constraint.match_attribute)
            for constraint in devices.constraints
        )
        for request in devices.requests:
            if not request.alternatives:
                raise UnusableClaimError(f"claim {claim.name}, request {request.name}: needs exactly or firstAvailable")
            requests.append(tuple(range(len(options), len(options) + len(request.alternatives))))
            options += (_option(number, request, exact_request, own, classes) for exact_request in request.alternatives)
    return Wanted(tuple(claim for claim, _ in claims), tuple(requests), tuple(options), tuple(constraints))
