"""The pods of lost nodes go only where the reference would put them, and those left over have nowhere to go."""

import copy
import random
from collections import Counter

import numpy as np
import pytest

from exporter.pools.pools import pools_of
from exporter.trials.losses import DomainLosses
from exporter.whatif import placer
from exporter.whatif.steps import finish
from tests.conformance.generator.draft import HOST, RACK, ZONE
from tests.support.generated import cases
from tests.support.generated.product import evaluate, failovers, snapshot_of
from tests.support.generated.reference.cluster import Cluster
from tests.support.generated.reference.orders import fill, ways_to
from tests.support.generated.reference.pods import dig
from tests.support.generated.reference.scheduler import is_full
from tests.support.generated.seeds import batches, naming


def is_replaced(pod):
    meta = pod["metadata"]
    return (
        [owner["kind"] for owner in meta.get("ownerReferences", [])] in (["ReplicaSet"], ["StatefulSet"])
        and "deletionTimestamp" not in meta
        and pod["status"]["phase"] == "Running"
    )


def without_preemption(objects):
    """The reference has none. A trial takes a nominated pod to be bound already."""
    for pod in (each for each in objects if each["kind"] == "Pod"):
        pod["spec"]["preemptionPolicy"] = "Never"
        if nominated := pod["status"].get("nominatedNodeName"):
            pod["spec"]["nodeName"], pod["status"] = nominated, {"phase": "Running"}


def identity(pod):
    """Pods that agree in this are interchangeable."""
    claims = [dig(each, "persistentVolumeClaim", "claimName") for each in pod["spec"].get("volumes", [])]
    return pod["metadata"]["labels"]["workload"], *filter(None, claims)


def moves_of(snapshot, loss):
    """How many pods of each identity went to each node."""
    table, before, after = snapshot.pods.table, snapshot.pods.node, loss.after.pods.node
    moves = Counter()
    was_lost = np.append(loss.after.nodes.rows(snapshot.nodes.names) < 0, False)[before]
    for row in np.flatnonzero(was_lost & (after >= 0)).tolist():
        claims = [each.persistent_volume_claim for each in table.volumes_of(row) if not each.ephemeral]
        names = [claim.claim_name for claim in claims if claim]
        moves[(table.labels_of(row)[1]["workload"], *names), loss.after.nodes.names[after[row]]] += 1
    return moves


def domains_of(objects, key):
    domains = {}
    for meta in (each["metadata"] for each in objects if each["kind"] == "Node"):
        if key in meta["labels"]:
            domains.setdefault(meta["labels"][key], set()).add(meta["name"])
    return domains


def check_loss(objects, snapshot, loss, names):
    """Returns the reference's cluster after the loss, and how many pods have no place in it."""
    moves = moves_of(snapshot, loss)
    cluster = Cluster(each for each in objects if each["kind"] != "Node" or each["metadata"]["name"] not in names)
    lost = [each for each in objects if each["kind"] == "Pod" and each["spec"].get("nodeName") in names]
    displaced = Counter(identity(each) for each in lost if is_replaced(each))
    pods = {}
    for each in copy.deepcopy(list(filter(is_replaced, lost))):
        each["metadata"]["name"] += "-again"
        pods[identity(each)] = cluster.pod(each)
    placed = Counter()
    for (who, _), count in moves.items():
        placed[who] += count

    assert placed <= displaced
    assert not names & {node for _, node in moves}
    assert loss.unplaced + loss.tied == (displaced - placed).total()
    wanted = {(pods[who], node): count for (who, node), count in moves.items()}
    after = next(ways_to(cluster, wanted), None)
    assert after, f"no valid order gives {dict(moves)}"
    for who in displaced - placed:
        assert is_full(after, pods[who]), f"{who} was left out, but has a place"
    return after, loss.unplaced + loss.tied


@pytest.mark.parametrize("family", [cases.lived_in, cases.all_spread])
@pytest.mark.parametrize("in_bulk", [False, True])
@pytest.mark.usefixtures("few_orders")
@batches(100, size=50)
def test_every_placement_is_valid_and_the_worst_domain_is_reported(seeds, family, in_bulk, monkeypatch):
    if in_bulk:
        monkeypatch.setattr(placer, "MOST_ONE_BY_ONE", 0)
        monkeypatch.setattr(placer, "_PIECES", 1)
    for seed in seeds:
        with naming(seed):
            case = family(seed)
            without_preemption(case.cluster)
            key = (ZONE, ZONE, RACK, HOST)[seed % 4]
            snapshot = snapshot_of(case.cluster)
            losses = DomainLosses(snapshot, key, (), pools_of(snapshot))
            outcomes = {}
            for domain, names in domains_of(case.cluster, key).items():
                loss = finish(losses.after_losing(domain))
                after, unplaced = check_loss(case.cluster, snapshot, loss, names)
                _, copies = fill(after, after.pod(case.pod), lambda _, after=after: after.nodes)
                outcomes[domain] = sum(copies.values()), unplaced

            failover = failovers(evaluate(snapshot, case.pod, survive=(key,)))[key]

            assert (failover.instances, failover.unplaced) == outcomes[failover.domain]
            assert outcomes[failover.domain] == min(outcomes.values(), key=lambda each: (each[0], -each[1]))
            assert failover.tried == failover.domains == len(outcomes)


@pytest.mark.usefixtures("few_orders")
@batches(100)
def test_the_outcome_does_not_depend_on_the_order_of_objects_and_leaves_the_snapshot_alone(seeds):
    for seed in seeds:
        with naming(seed):
            case = cases.lived_in(seed)
            outcomes = []
            for objects in case.cluster, random.Random(seed).sample(case.cluster, len(case.cluster)):
                snapshot = snapshot_of(objects)
                answer = evaluate(snapshot, case.pod).answer
                loss = finish(
                    DomainLosses(snapshot, ZONE, (), pools_of(snapshot)).after_losing(
                        snapshot.nodes.topology(ZONE).names[0]
                    )
                )
                outcomes.append((moves_of(snapshot, loss), failovers(evaluate(snapshot, case.pod, survive=(ZONE,)))))
                assert evaluate(snapshot, case.pod).answer.copies.tolist() == answer.copies.tolist()

            assert outcomes[0] == outcomes[1]
