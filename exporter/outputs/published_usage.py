"""The pools' figures as the exporter publishes them: by zone, once for each snapshot, and with bounded series."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import lru_cache

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.pools.usage import ClusterUsage, cluster_usage

log = structlog.get_logger()

MAX_POOL_SERIES = 3_000  # of each metric


def usage_by_zone(snapshot: Snapshot) -> ClusterUsage:
    def computed() -> ClusterUsage:
        try:
            return cluster_usage(snapshot, snapshot.nodes.topology(ZONE))
        except Exception as error:  # it must not take the probes down, even through a fault of ours
            log.exception("adding up the pools failed")
            return ClusterUsage(
                [], [], {}, [f"adding up the pools failed with {type(error).__name__}; see the exporter's log"], []
            )

    return snapshot.pods.memo.get(usage_by_zone, computed)


@lru_cache(maxsize=1)
def with_series(usage: ClusterUsage) -> ClusterUsage:
    """Keep the pools that get series. Pools are kept whole, since a sum over some of their zones would mislead.

    None is kept while pods or nodes are missing, because the pools would look emptier than they are.
    """
    series, kept, left = Counter[str](), set(), 0 if usage.doubts else MAX_POOL_SERIES
    for part in usage.parts:
        series[part.pool] += len(part.resources) or 1
    for pool in sorted(usage.pools, key=lambda pool: -pool.nodes):
        if series[pool.pool] <= left:
            left -= series[pool.pool]
            kept.add(pool.pool)
    pools, parts = ([part for part in listed if part.pool in kept] for listed in (usage.pools, usage.parts))
    return replace(usage, pools=pools, parts=parts)
