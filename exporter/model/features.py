"""Every behaviour that differs between Kubernetes releases, by name. No other module compares versions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

NEWEST_MINOR = 37  # of those that are modelled

FEATURES: dict[str, Feature] = {}


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    since: int | None  # the first minor release that has it by default; None if none does
    until: int | None = None  # the first that no longer has it
    is_gate: bool = True  # a gate follows the emulated version, and anything else the binary
    # For a fault: by minor release, the last patch that is known to have it. A later one may have the fix.
    confirmed: Mapping[int, int] | None = None

    def __post_init__(self) -> None:
        FEATURES[self.name] = self


def _change(name: str, since: int) -> Feature:
    """One without a gate. The name is our own."""
    return Feature(name, since, is_gate=False)


def _fault(name: str, confirmed: Mapping[int, int], *, fixed_in: int | None = None) -> Feature:
    return Feature(name, min(confirmed), fixed_in, is_gate=False, confirmed=confirmed)


# --- What a running pod holds

# A container holds the largest of its wanted, allocated and actual requests.
CONTAINER_RESIZE = Feature("InPlacePodVerticalScaling", 33)
# A pod holds the largest of its wanted, allocated and actual pod-level requests.
POD_LEVEL_RESIZE = Feature("InPlacePodLevelResourcesVerticalScaling", 36)
# The wanted, allocated and actual requests are compared as totals for the pod, init containers included.
RESIZE_BY_POD_TOTALS = _change("ResizeByPodTotals", 37)
# The overhead in a pod's allocatedResources is added again.
OVERHEAD_COUNTED_TWICE = _fault("OverheadCountedTwice", {36: 3, 37: 0})

# --- Admission and validation

# A pod's spec.resources counts. Older API servers drop it.
POD_LEVEL_RESOURCES = Feature("PodLevelResources", 34)
# The defaults of spec.resources are filled in after LimitRanges and webhooks, and include limits.
POD_LEVEL_DEFAULTS_LAST = Feature("PodLevelResourcesFixDefaulting", 37)
# An empty spec.resources no longer decides the QoS class, and with it a quota's scope.
EMPTY_POD_LEVEL_IGNORED = Feature("PodLevelResourcesFixKubeletQOSClass", 37)
# matchLabelKeys may name a key of the selector, if the pod lacks that label.
SPREAD_KEYS_MERGED = Feature("MatchLabelKeysInPodTopologySpreadSelectorMerge", 34)
# A pod gets its node's zone and region labels. A spread or affinity that selects by those labels is not exact.
POD_TOPOLOGY_LABELS = Feature("PodTopologyLabelsAdmission", 35)
# restartPolicyRules are kept.
CONTAINER_RESTART_RULES = Feature("ContainerRestartRules", 35)
# The action RestartAllContainers is valid in restartPolicyRules.
RESTART_ALL_CONTAINERS = Feature("RestartAllContainersOnContainerExits", 36)
# hostNetwork is valid with hostUsers: false.
USER_NAMESPACE_HOST_NETWORK = Feature("UserNamespacesHostNetworkSupport", None)
# bindMountOptions are kept. They are read for a probe's pod, but not for the pods that a scenario places.
BIND_MOUNT_OPTIONS = Feature("VolumeBindMountOptions", None)
# Tolerations may use Gt and Lt.
TOLERATION_COMPARISONS = Feature("TaintTolerationComparisonOperators", None)

# --- Filters

# A sidecar's host ports count.
SIDECAR_HOST_PORTS = _change("SidecarHostPorts", 34)
# In the pod's own affinity terms, a namespaceSelector of only NotIn and DoesNotExist selects every namespace.
NAMESPACE_SELECTOR_FAULT = _fault("NegativeNamespaceSelectorSelectsAll", {34: 7, 35: 7, 36: 2}, fixed_in=37)
# A node must declare the newer kubelet features that a pod uses.
NODE_DECLARED_FEATURES = Feature("NodeDeclaredFeatures", 36)
# A node needs the CSI driver of each of the pod's volumes.
VOLUME_LIMIT_SCALING = Feature("VolumeLimitScaling", 37)
# A node needs only the CSI drivers that have preventPodSchedulingIfMissing.
CSI_DRIVERS_OPT_IN = _change("CSIDriversOptInToVolumeLimitScaling", 36)
# In-tree Portworx volumes count against the attach limit on every node.
PORTWORX_ALWAYS_MIGRATED = _change("PortworxAlwaysMigrated", 36)

# --- Dynamic resource allocation

# Pods can claim devices.
DRA = Feature("DynamicResourceAllocation", 34)
# Devices can share counters, and each can name its own nodes.
DRA_PARTITIONS = Feature("DRAPartitionableDevices", 36)
# Several claims can share a device, and distinctAttribute is valid.
DRA_CONSUMABLE_CAPACITY = Feature("DRAConsumableCapacity", 36)
# Devices have the taints in their slices.
DRA_TAINTS = Feature("DRADeviceTaints", 36)
# Devices also get taints from DeviceTaintRules.
DRA_TAINT_RULES = Feature("DRADeviceTaintRules", 37)
# A DeviceClass can serve an extended resource.
DRA_EXTENDED_RESOURCES = Feature("DRAExtendedResource", 36)
# Devices with binding conditions can be allocated, after the others.
DRA_BINDING_CONDITIONS = Feature("DRADeviceBindingConditions", 36)
# A pool's slices on other nodes count too, and an incomplete or invalid pool is skipped.
DRA_WHOLE_POOLS = _change("DRAPoolsJudgedOverAllNodes", 35)
# An allocatable of 0 is no device plugin, init containers reuse devices, and quota charges both ways of asking alike.
DRA_EXTENDED_AS_DEVICE_PLUGINS = _change("DRAExtendedResourcesAsDevicePlugins", 35)
# Pools and slices are searched by name, and not at random.
DRA_ORDERED_SEARCH = _change("DRAOrderedSearch", 36)
# Once a slice's first shareable device is full, the others are refused too.
DRA_FIRST_DEVICE_FAULT = _fault("DRACapacityOfFirstDeviceChecked", {34: 9}, fixed_in=35)
# A device that a taint or a constraint refuses keeps its counters for the rest of that search.
DRA_COUNTER_FAULT = _fault("DRACountersOfRefusedDevicesKept", {34: 9, 35: 6, 36: 2}, fixed_in=37)
# distinctAttribute only requires that the attribute is there.
DRA_DISTINCT_FAULT = _fault("DRADistinctAttributeNotCompared", {34: 9}, fixed_in=35)
