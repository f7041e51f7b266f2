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


# What a running pod holds.
CONTAINER_RESIZE = Feature("InPlacePodVerticalScaling", 33)
POD_LEVEL_RESIZE = Feature("InPlacePodLevelResourcesVerticalScaling", 36)
RESIZE_BY_POD_TOTALS = _change("ResizeByPodTotals", 37)
OVERHEAD_COUNTED_TWICE = _fault("OverheadCountedTwice", {36: 3, 37: 0})

# Admission and validation.
POD_LEVEL_RESOURCES = Feature("PodLevelResources", 34)
POD_LEVEL_DEFAULTS_LAST = Feature("PodLevelResourcesFixDefaulting", 37)
EMPTY_POD_LEVEL_IGNORED = Feature("PodLevelResourcesFixKubeletQOSClass", 37)
SPREAD_KEYS_MERGED = Feature("MatchLabelKeysInPodTopologySpreadSelectorMerge", 34)
POD_TOPOLOGY_LABELS = Feature("PodTopologyLabelsAdmission", 35)
CONTAINER_RESTART_RULES = Feature("ContainerRestartRules", 35)
RESTART_ALL_CONTAINERS = Feature("RestartAllContainersOnContainerExits", 36)
USER_NAMESPACE_HOST_NETWORK = Feature("UserNamespacesHostNetworkSupport", None)
BIND_MOUNT_OPTIONS = Feature("VolumeBindMountOptions", None)
TOLERATION_COMPARISONS = Feature("TaintTolerationComparisonOperators", None)

# Filters.
SIDECAR_HOST_PORTS = _change("SidecarHostPorts", 34)
NAMESPACE_SELECTOR_FAULT = _fault("NegativeNamespaceSelectorSelectsAll", {34: 7, 35: 7, 36: 2}, fixed_in=37)
NODE_DECLARED_FEATURES = Feature("NodeDeclaredFeatures", 36)
VOLUME_LIMIT_SCALING = Feature("VolumeLimitScaling", 37)
CSI_DRIVERS_OPT_IN = _change("CSIDriversOptInToVolumeLimitScaling", 36)
PORTWORX_ALWAYS_MIGRATED = _change("PortworxAlwaysMigrated", 36)

# Dynamic resource allocation.
DRA = Feature("DynamicResourceAllocation", 34)
DRA_PARTITIONS = Feature("DRAPartitionableDevices", 36)
DRA_CONSUMABLE_CAPACITY = Feature("DRAConsumableCapacity", 36)
DRA_TAINTS = Feature("DRADeviceTaints", 36)
DRA_TAINT_RULES = Feature("DRADeviceTaintRules", 37)
DRA_EXTENDED_RESOURCES = Feature("DRAExtendedResource", 36)
DRA_BINDING_CONDITIONS = Feature("DRADeviceBindingConditions", 36)
DRA_WHOLE_POOLS = _change("DRAPoolsJudgedOverAllNodes", 35)
DRA_EXTENDED_AS_DEVICE_PLUGINS = _change("DRAExtendedResourcesAsDevicePlugins", 35)
DRA_ORDERED_SEARCH = _change("DRAOrderedSearch", 36)
DRA_FIRST_DEVICE_FAULT = _fault("DRACapacityOfFirstDeviceChecked", {34: 9}, fixed_in=35)
DRA_COUNTER_FAULT = _fault("DRACountersOfRefusedDevicesKept", {34: 9, 35: 6, 36: 2}, fixed_in=37)
DRA_DISTINCT_FAULT = _fault("DRADistinctAttributeNotCompared", {34: 9}, fixed_in=35)
