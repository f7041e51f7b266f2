"""The pods of lost nodes go only where the reference would put them, and those left over have nowhere to go."""

import copy
import random
from collections import Counter

import numpy as np
import pytest

from exporter.model.pod import DOWN_TAINTS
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


def owner_of(pod):
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])), "")


def is_wanted(pod):
    is_running = pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    return is_running and owner_of(pod) in ("ReplicaSet", "StatefulSet")


def is_evicted(pod):
    tolerations = pod["spec"].get("tolerations", [])
    stays = any(not each.get("key") and each.get("effect", "NoExecute") in ("", "NoExecute") for each in tolerations)
    return not stays and owner_of(pod) not in ("DaemonSet", "Node")


def is_replaced(pod, objects):
    """Not a StatefulSet's pod, nor one whose disk stays attached to the lost node."""
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    claims = (dig(each, "persistentVolumeClaim", "claimName") for each in pod["spec"].get("volumes", []))
    specs = [
        named["PersistentVolume", named["PersistentVolumeClaim", name]["spec"]["volumeName"]]["spec"]
        for name in claims
        if name
    ]
    keeps_disk = any(
        "ReadWriteOncePod" in spec["accessModes"] or ("csi" in spec and spec["accessModes"] == ["ReadWriteOnce"])
        for spec in specs
    )
    return is_wanted(pod) and is_evicted(pod) and owner_of(pod) == "ReplicaSet" and not keeps_disk


def unreachable(objects, names):
    """The objects once these nodes are tainted and take no pod, and their pods are Terminating."""
    for each in copy.deepcopy(objects):
        if each["kind"] == "Node" and each["metadata"]["name"] in names:
            taints = [
                {"key": "node.kubernetes.io/unreachable", "effect": effect} for effect in ("NoSchedule", "NoExecute")
            ]
            each["spec"] = each.get("spec", {}) | {"taints": [*each.get("spec", {}).get("taints", []), *taints]}
            each["status"]["allocatable"]["pods"] = "0"
        elif each["kind"] == "Pod" and each["spec"].get("nodeName") in names and is_evicted(each):
            each["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
        yield each


def without_preemption(objects):
    """The reference has none. A trial takes a nominated pod to be bound already."""
    for pod in (each for each in objects if each["kind"] == "Pod"):
        pod["spec"]["preemptionPolicy"] = "Never"
        if nominated := pod["status"].get("nominatedNodeName"):
            pod["spec"]["nodeName"], pod["status"] = nominated, {"phase": "Running"}


def without_nodes_down(objects):
    """Their pods would move before the loss, which the reference does not do."""
    for node in (each for each in objects if each["kind"] == "Node"):
        for taint in node["spec"].get("taints", []):
            taint["key"] = "example.com/down" if taint["key"] in DOWN_TAINTS else taint["key"]


def identity(pod):
    """Pods that agree in this are interchangeable."""
    claims = [dig(each, "persistentVolumeClaim", "claimName") for each in pod["spec"].get("volumes", [])]
    return pod["metadata"]["labels"]["workload"], *filter(None, claims)


def moves_of(snapshot, loss):
    """How many pods of each identity went to each node."""
    table, before, after = snapshot.pods.table, snapshot.pods.node, loss.after.pods.node[: len(snapshot.pods.node)]
    moves = Counter()
    was_lost = np.append(loss.after.nodes.allocatable("cpu") == 0, False)[before]
    for row in np.flatnonzero(was_lost & (after >= 0) & (after != before)).tolist():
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
    cluster = Cluster(unreachable(objects, names))
    lost = [each for each in objects if each["kind"] == "Pod" and each["spec"].get("nodeName") in names]
    displaced = Counter(identity(each) for each in lost if is_replaced(each, objects))
    pods = {}
    for each in copy.deepcopy([pod for pod in lost if is_replaced(pod, objects)]):
        each["metadata"]["name"] += "-again"
        pods[identity(each)] = cluster.pod(each)
    placed = Counter()
    for (who, _), count in moves.items():
        placed[who] += count

    assert placed <= displaced
    assert not names & {node for _, node in moves}
    assert loss.unplaced + loss.tied == sum(map(is_wanted, lost)) - placed.total()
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
            without_nodes_down(case.cluster)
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
