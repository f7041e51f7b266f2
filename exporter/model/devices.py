"""Views of the objects of dynamic resource allocation."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import field

from exporter.model.meta import Meta, Object, View
from exporter.model.pod import Present, Taint, Toleration
from exporter.model.quantity import ZERO, Quantity, Resources
from exporter.model.selectors import NodeSelector
from exporter.model.volumes import DatedMeta

MAX_DEVICES_PER_CLAIM = 32
MAX_RESERVATIONS = 256
IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"  # with a class's name, an extended resource that it serves
ADMIN_ACCESS_LABEL = "resource.kubernetes.io/admin-access"


class Cel(View, frozen=True):
    expression: str = ""


class DeviceSelector(View, frozen=True):
    cel: Cel = Cel()


class DeviceClassSpec(View, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True):
    metadata: DatedMeta = DatedMeta()
    spec: DeviceClassSpec = DeviceClassSpec()


class Attribute(View, frozen=True):
    """A device's attribute. With none of these fields it is of a type that we do not know, such as a list."""

    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class ValidRange(View, frozen=True):
    min: Quantity = ZERO
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(View, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange | None = None


class Capacity(View, frozen=True):
    value: Quantity = ZERO
    request_policy: RequestPolicy | None = None

    def consumed_by(self, requested: Quantity | None) -> int | None:
        """Return what a request consumes, in thousandths, rounded up as the policy says.

        None if the policy allows no such request.
        """
        policy = self.request_policy or RequestPolicy()
        if requested is None:
            return (self.value if policy.default is None else policy.default).milli
        if policy.valid_values:
            return next((quantity.milli for quantity in policy.valid_values if requested <= quantity), None)
        if not (valid := policy.valid_range):
            return requested.milli
        amount = max(requested, valid.min).milli
        if valid.step and requested >= valid.min:
            amount = (
                valid.min.whole - (valid.min.whole - requested.whole) // valid.step.whole * valid.step.whole
            ) * 1000
        return None if valid.max is not None and amount > valid.max.milli else amount


class DeviceCounter(View, frozen=True):
    value: Quantity = ZERO


class CounterSet(View, frozen=True):
    name: str = ""
    counters: dict[str, DeviceCounter] = {}


class CounterConsumption(View, frozen=True):
    counter_set: str = ""
    counters: dict[str, DeviceCounter] = {}


class Reach(View, frozen=True):
    """The nodes that can use a slice's devices, or one device."""

    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    @property
    def reach(self) -> Reach:
        return Reach(self.node_name, self.node_selector, self.all_nodes)


class Device(Reach, frozen=True):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    consumes_counters: tuple[CounterConsumption, ...] = ()
    taints: tuple[Taint, ...] = ()
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    node_allocatable_resource_mappings: Present | None = None
    node_allocatable_resources: Present | None = None
    basic: Device | None = None  # v1beta1 has all but the name in here


class ResourcePool(View, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 0


class SliceHead(Reach, frozen=True):
    driver: Annotated[str, msgspec.Meta(pattern="^[^/]*$")] = ""
    pool: ResourcePool = ResourcePool()
    per_device_node_selection: bool = False
    shared_counters: tuple[CounterSet, ...] = ()


class SliceSpec(SliceHead, frozen=True):
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    spec: SliceSpec = SliceSpec()


class TaintedDevices(View, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None  # this and the next are gone from 1.35
    selectors: tuple[DeviceSelector, ...] = ()


class TaintRuleSpec(View, frozen=True):
    device_selector: TaintedDevices | None = None
    taint: Taint = Taint()


class DeviceTaintRule(Object, frozen=True):
    spec: TaintRuleSpec = TaintRuleSpec()


class CapacityRequests(View, frozen=True):
    requests: Resources = {}


class ExactRequest(View, frozen=True):
    name: str = ""  # of an alternative
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: CapacityRequests = CapacityRequests()

    @property
    def takes_all(self) -> bool:
        return self.allocation_mode == "All"


class DeviceRequest(ExactRequest, frozen=True):
    """One request of a claim. In v1beta1 it has the fields of `exactly` itself."""

    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def alternatives(self) -> tuple[ExactRequest, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class DeviceConstraint(View, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(View, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()


class ResourceClaimSpec(View, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(View, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    share_id: str = field(default="", name="shareID")
    consumed_capacity: Resources = {}


class AllocatedDevices(View, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class AllocationResult(View, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None


class Consumer(View, frozen=True):
    resource: str = ""
    name: str = ""


class ResourceClaimStatus(View, frozen=True):
    allocation: AllocationResult | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ClaimAnnotations(View, frozen=True):
    pod_claim_name: str = field(default="", name="resource.kubernetes.io/pod-claim-name")


class ClaimMeta(Meta, frozen=True):
    annotations: ClaimAnnotations = ClaimAnnotations()  # type: ignore[assignment]


class ResourceClaim(Object, frozen=True):
    metadata: ClaimMeta = ClaimMeta()
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class ClaimTemplateSpec(View, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    spec: ClaimTemplateSpec = ClaimTemplateSpec()
