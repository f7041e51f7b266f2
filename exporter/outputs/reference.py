"""Prints the metric reference: `python -m exporter.outputs.reference > docs/metrics.md`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from exporter.outputs.metrics import (
    CLUSTER_METRICS,
    EXPORTER_METRICS,
    POOL_METRICS,
    PROBE_METRICS,
    SCENARIO_METRICS,
    MetricSpec,
)

_PAGE = """# Metrics

<!-- Generated from exporter/outputs/metrics.py by `make generate`. -->

Names and labels are public and stay. `/metrics` serves the results of the last evaluation in the text format; a scrape
never runs a simulation. Zero means full: an unknown answer is an absent series and `capacity_probe_ready 0`.

## Probes

Every series also has the labels `probe_namespace` and `probe`. A [discovered probe](probes.md#discovery) has only those
marked †, and no series for a requirement or a number of Pending pods that is 0. [Concepts](concepts.md) explains
`state`, `cause` and `where`.

{probes}

`reason` is one of `InsufficientResource`, `NodeUnschedulable`, `UntoleratedTaint`, `NodeAffinity`, `HostPortConflict`,
`TopologySpread`, `PodAffinity`, `PodAntiAffinity`, `ExistingPodsAntiAffinity`, `DiskConflict`, `ClaimInUse`,
`ClaimUnavailable`, `VolumeLimit`, `VolumeNodeAffinity`, `VolumeZone`, `NoVolumeToBind`, `InsufficientStorageCapacity`,
`CSIDriverMissing`, `NodeFeatures`, `InsufficientDevices`, `DeviceClassMissing`, `DeviceClaimElsewhere` and
`SchedulerError`. `InsufficientResource` has a `resource`, and "Too many pods" is `resource="pods"`. For
`InsufficientDevices` and `DeviceClassMissing` it is the DeviceClass.
`unit` is `core`, `byte` or `integer`. A node is *eligible* when it passes cordon, taints and node affinity.

Probes are independent, so their counts do not add up. Merge replicas with `max`, never `sum`.

## Scenarios

Every series also has the label `scenario`.

{scenarios}

`workload` is `KIND/NAME` in lower case, or `pods` for those without a controller. `reason` is one of the probes',
or one of those in [scenarios.md](scenarios.md#what-stops-a-workload).

## Pools

Every series also has the labels `pool` and `source`, which is `CapacityPool`, `Karpenter` or `ClusterAutoscaler`. A
cluster with no sign of an autoscaler has none. [autoscalers.md](autoscalers.md) explains the reasons and the basis.

{pools}

## The cluster

{cluster}

`reason` is one of those above, `NoEligibleNodes` in a cluster without nodes, `Unexplained`, or `Other` for a refusal
that is not known. A namespace has at most 16 values of `resource`; the rest are added up under the empty one.

## The exporter

The standard `process_*` metrics are exported too, as read within the last second.

{exporter}
"""


def _table(rows: Iterable[MetricSpec[Any]]) -> str:
    lines = ["| Name | Type | Labels | Meaning |", "|---|---|---|---|"]
    for row in rows:
        labels = ", ".join(f"`{label}`" for label in row.labels)
        name = f"`{row.name}`{' †' * bool(row.if_discovered)}"
        lines.append(f"| {name} | {'counter' if row.is_counter else 'gauge'} | {labels} | {row.help} |")
    return "\n".join(lines)


def reference() -> str:
    return _PAGE.format(
        probes=_table(PROBE_METRICS),
        scenarios=_table(SCENARIO_METRICS),
        pools=_table(POOL_METRICS),
        cluster=_table(CLUSTER_METRICS),
        exporter=_table(EXPORTER_METRICS),
    )


if __name__ == "__main__":
    print(reference(), end="")
