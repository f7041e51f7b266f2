"""Proves most domains of a large cluster safe to lose, so that only the others need to be played through.

A pod that is placed spoils at most one node for another. So a displaced pod is sure of a place, in any order, if more
nodes would take it than are lost or can be spoilt. A pod that only one node would take is never passed over.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask, sum_by
from exporter.cluster.pods import OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import Topology
from exporter.fit.filters.inter_pod_affinity import existing_anti_affinity_rows
from exporter.fit.rules import Contest, DomainCap, FirstPodAnchor, Spread
from exporter.model.kinds import PVCS, PVS
from exporter.model.meta import pack
from exporter.trials.trial import Trial
from exporter.whatif.batches import Batch, batch_arrays
from exporter.whatif.steps import Progress, Steps


def _spare_nodes(trial: Trial, row: int) -> int:
    """How many nodes would take the pod; 0 where one other pod could shut it out of several."""
    start = trial.start
    spec = start.infos.state(row, trial.snapshot).pod.spec
    if start.infos.unbound_claims(row) or spec.affinity.pod_affinity.required or spec.hard_spread[1:]:
        return 0
    fit, _ = trial.placer.fit(row)
    if start.infos.uses_devices(row) and any(
        isinstance(rule, DomainCap | FirstPodAnchor | Contest) for rule in fit.rules
    ):
        return 0
    keys = {
        *existing_anti_affinity_rows(fit.state),
        *(term.topology_key for term in spec.affinity.pod_anti_affinity.required),
    }
    if not all(fit.state.nodes.topology(key).is_per_node for key in keys):
        return 0
    if not spec.hard_spread:
        return int(np.count_nonzero(fit.room))
    # The emptiest domain always takes the pod, and any may become the emptiest.
    spread = next((rule for rule in fit.rules if isinstance(rule, Spread) and len(rule.counted)), None)
    return int(sum_by(spread.domain, np.minimum(fit.room, 1), len(spread.have))[spread.counted].min()) if spread else 0


def _kinds_of_volumes(snapshot: Snapshot, row: int) -> bytes | None:
    """Return all that the filters read of a pod's volumes, if each is a bound CSI volume that only this pod uses."""
    table, found = snapshot.pods.table, []
    for mounted in table.volumes_of(row):
        if mounted.ephemeral or not mounted.persistent_volume_claim:
            return None
        name, namespace = mounted.persistent_volume_claim.claim_name, table.namespace_of(row)
        claim = snapshot[PVCS].get(name, namespace)
        if not (claim and claim.is_bound and claim.spec.access_modes == ("ReadWriteOnce",)):
            return None
        volume, is_shared = snapshot[PVS].get(claim.spec.volume_name), table.volume_users["claim", namespace, name][1:]
        if not (volume and volume.spec.csi) or is_shared or claim.metadata.deletion_timestamp:
            return None
        found.append((volume.metadata.labels, volume.spec.node_affinity, volume.spec.csi.driver))
    return pack(found)


def _screened_together(trial: Trial, rows: Ints) -> list[tuple[Ints, int]]:
    """Group the pods that the same nodes would take. Each group comes with how many nodes its first pod may gain.

    A pod's own node has its volume attached already, so it may take that pod and no other of the group.
    """
    snapshot, infos, groups, others = trial.start.snapshot, trial.start.infos, dict[Hashable, Batch](), []
    table = snapshot.pods.table
    for row in rows[table.has_volumes[rows]].tolist():
        if kinds := _kinds_of_volumes(snapshot, row):
            workload = infos.depends_on_other_pods.item(row) and (table.label_set.item(row), table.shape.item(row))
            groups.setdefault((table.shape_of(row).size, workload, kinds), []).append(row)
        else:
            others.append(row)
    rest = batch_arrays(snapshot, np.append(rows[~table.has_volumes[rows]], np.array(others, np.int64)))
    return [*((batch, 0) for batch in rest), *((np.array(group), 1) for group in groups.values())]


def _with_doubtful_replacements(trial: Trial, rows: Ints, down: Mask) -> Ints:
    """Return the pods whose replacements may differ from them, may not be created, may not start, or are a gang's."""
    start, table = trial.start, trial.start.table
    doubtful = [start.shared_disks.sharing(rows), rows[np.isin(rows, list(start.demands.replacements))]]
    doubtful += [np.setdiff1d(rows, start.wholes.outside_gangs(rows))] if start.wholes.has_gangs else []
    for owner, own in table.by_owner(rows, "StatefulSet/").items():
        members = start.stateful_sets.members(owner).rows
        doubtful += [own] if (down[members] | ~trial.is_ready(members)).any() else []
    return np.concatenate(doubtful)


def jobs_at_risk(trial: Trial, topology: Topology, rows: Ints) -> Iterator[OwnerKey]:
    """Yield the Jobs that the loss of some domain would fail. That only frees room, so it needs no trial."""
    for job, own in trial.start.table.by_owner(rows, "Job/").items():
        most = int(np.unique(topology.domain[trial.snapshot.pods.node[own]], return_counts=True)[1].max())
        if trial.start.workloads.fails(job, trial.job_evictions[job] + most):
            yield job


def domains_at_risk(
    trial: Trial, topology: Topology, rows: Ints, down: Mask, hold_quota: bool, progress: Progress
) -> Steps[Mask]:
    """Return the domains whose loss is not proven safe.

    `rows` are the pods that need another node when theirs is lost, and `down` those that do not.
    """
    hosts = trial.snapshot.pods.node
    domain = topology.domain[hosts[rows]]
    at_stake = topology.count(hosts[rows]) + topology.count(np.arange(len(topology.domain))) + trial.waiting_on_others
    at_risk: Mask = (at_stake >= len(topology.domain)) & (topology.count(hosts[rows]) > 0)
    at_risk[topology.domain[hosts[_with_doubtful_replacements(trial, rows, down)]]] = True
    if trial.start.quota_costs.apply:
        yield
        at_risk[list(trial.quotas.refusing_groups(rows, domain, are_held=hold_quota))] = True
    alike, unexplained = _screened_together(trial, rows[~at_risk[domain]]), trial.start.unexplained
    for done, (batch, gained) in enumerate(alike):
        progress("Screening workloads", done, len(alike))
        yield
        domains = topology.domain[hosts[batch]]
        is_unexplained = unexplained and not unexplained.keys().isdisjoint(batch.tolist())
        spare = 0 if is_unexplained else _spare_nodes(trial, batch.item(0)) - gained
        at_risk[domains[at_stake[domains] >= spare]] = True
    return at_risk[:NONE]
