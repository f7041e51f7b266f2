"""All of a cluster's pools, from every source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.pools.cluster_autoscaler import cluster_autoscaler_pools
from exporter.pools.cluster_limits import ClusterLimits
from exporter.pools.declared import Declaration
from exporter.pools.karpenter.node_pools import karpenter_pools
from exporter.pools.pool import CAPACITY_POOL, CLUSTER_AUTOSCALER, KARPENTER, Pool, PoolState

_SOURCES = {
    kinds.CAPACITY_POOLS: CAPACITY_POOL,
    kinds.NODE_POOLS: KARPENTER,
    kinds.AUTOSCALER_STATUS: CLUSTER_AUTOSCALER,
}
_FLAGS_NOT_KNOWN = (
    "Cluster Autoscaler's flags could not be read from its pod, so a cluster-wide limit may be missed; "
    "repeat its limits as flags, or set --max-nodes-total=0 if it has none"
)


def _is_under(pool: Pool, declaration: Declaration) -> bool:
    has_nodes = bool(declaration.selected[pool.members].any())
    return has_nodes or any(declaration.selector.matches(template.node.metadata.labels) for template in pool.templates)


def _with_declared(pools: list[Pool], declaration: Declaration, snapshot: Snapshot) -> list[Pool]:
    """One that selects another pool's nodes caps them. As a pool of its own it would count their growth twice."""
    members = declaration.members
    if members is None or not (covered := [pool for pool in pools if _is_under(pool, declaration)]):
        return [*pools, declaration.as_pool(snapshot)]
    ordered = tuple(one for pool in covered for one in pool.ordered)
    limits = declaration.limits(members, ordered, declaration.selector)
    capped = [replace(pool, limits=(*pool.limits, *limits), caveat="") if pool in covered else pool for pool in pools]
    as_shown = tuple(replace(limit, selector=None) for limit in limits)
    return [*capped, Pool(declaration.name, CAPACITY_POOL, members=members, limits=as_shown)]


def _narrowest_first(declaration: Declaration) -> tuple[int, int]:
    members = declaration.members
    return 0 if members is None else len(members), -len(declaration.spec.node_selector or ())


def _discovered_and_declared(snapshot: Snapshot) -> list[Pool]:
    declarations = [Declaration.of(custom_object, snapshot.nodes) for custom_object in snapshot[kinds.CAPACITY_POOLS]]
    by_group = {declaration.spec.group: declaration for declaration in reversed(declarations) if declaration.spec.group}
    pools = [*karpenter_pools(snapshot, by_group), *cluster_autoscaler_pools(snapshot, by_group)]
    names = {pool.name for pool in pools}
    for declaration in (declared for declared in declarations if declared.spec.group and declared.name not in names):
        problem = (
            f"no pool named {shown(declaration.spec.group)} was discovered; correct its spec.group, or leave that out"
        )
        if (first := by_group[declaration.spec.group]) is not declaration:
            problem = f"the CapacityPool {first.name} already describes the same node group"
        pools.append(Pool(declaration.name, CAPACITY_POOL).unknown(declaration.problem or problem))
    for declaration in sorted((declared for declared in declarations if not declared.spec.group), key=_narrowest_first):
        pools = _with_declared(pools, declaration, snapshot)
    return pools


def _under_cluster_limits(pools: list[Pool], snapshot: Snapshot) -> Iterator[Pool]:
    """Put pools under Cluster Autoscaler's overall limits. Karpenter has none, and no priority cutoff."""
    sources, overall = snapshot.pool_sources, ClusterLimits(snapshot)
    limits = tuple(overall.after([one for listed in pools for one in listed.ordered]))
    for pool in pools:
        if pool.source != KARPENTER:
            pool = replace(pool, limits=pool.limits + limits, priority_cutoff=overall.priority_cutoff)
            if pool.source == CLUSTER_AUTOSCALER and not (pool.is_hosted or overall.are_known):
                pool = replace(pool, is_estimate=True, caveat=pool.caveat or _FLAGS_NOT_KNOWN)
            if pool.if_uncapped and not any(
                limit.covers(one.node) for limit in pool.limits[1:] for one in pool.templates
            ):
                pool = pool.unknown(pool.if_uncapped)
            if pool.templates and sources.is_incomplete(kinds.CAPACITY_QUOTAS):
                pool = pool.unknown(f"{kinds.CAPACITY_QUOTAS.resource} may limit the pool, but cannot be read")
            if pool.state is PoolState.GROWING and sources.is_incomplete(kinds.CLUSTER_AUTOSCALERS):
                caveat = (
                    "OpenShift's ClusterAutoscaler cannot be read; grant access to it, or repeat its limits as flags"
                )
                pool = replace(pool, is_estimate=True, caveat=caveat)
        yield pool


def _with_distinct_names(pools: list[Pool]) -> Iterator[Pool]:
    """Give each pool a name of its own. Two series with the same labels would spoil the whole scrape."""
    seen: Counter[tuple[str, str]] = Counter()
    for pool in pools:
        seen[key := (pool.name, pool.source)] += 1
        yield replace(pool, name=f"{pool.name} ({seen[key]})") if seen[key] > 1 else pool


def visible_pools(snapshot: Snapshot) -> list[Pool]:
    """Return the pools of which the cluster shows a sign."""
    faults = snapshot.pool_sources.faults
    pools = list(_under_cluster_limits(found, snapshot)) if (found := _discovered_and_declared(snapshot)) else []
    pools += [
        Pool(kind.resource, source).unknown(f"an object could not be decoded: {faults[kind][:500]}".removesuffix(": "))
        for kind, source in _SOURCES.items()
        if kind in faults
    ]
    return list(_with_distinct_names(sorted(pools, key=lambda pool: (pool.name, pool.source))))


def refused_pools(snapshot: Snapshot) -> list[Pool]:
    """Return stand-ins for the sources that may not be read. There may be no pool behind them at all."""
    name = snapshot.config.autoscaler.status_config_map
    return [
        Pool(name, source).unknown(
            "the exporter is not allowed to read Cluster Autoscaler's status ConfigMap; grant access to it, "
            "or set --status-config-map-name=''"
        )
        if kind is kinds.AUTOSCALER_STATUS
        else Pool(kind.resource, source).unknown(
            f"the exporter is not allowed to read {kind.resource}; grant list and watch on them"
        )
        for kind, source in _SOURCES.items()
        if kind in snapshot.pool_sources.unreadable and (name or kind is not kinds.AUTOSCALER_STATUS)
    ]
