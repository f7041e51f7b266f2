"""Generated clusters with pools. The nodes that each pool allows are really added, and the real scheduler fills them.

No autoscaler runs: which nodes a pool allows, and what they are like, is worked out here from what was generated.
"""

import copy
import json
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.conformance import oracle, product
from tests.conformance.case import Case
from tests.conformance.generator import generate
from tests.support.controlplane import ControlPlane
from tests.support.manifests import Object, write_objects
from tests.support.objects import HOST, ZONE, owned_by, running
from tests.support.pools import (
    GROUP,
    INSTANCE_TYPE,
    NODE_POOL,
    agent,
    capacity_pool,
    group,
    node_pool,
    requirement,
    status,
)

_AGENT_CPU = "50m"


@dataclass(frozen=True)
class Pool:
    member: Object
    further_nodes: int

    @property
    def name(self) -> str:
        return f"of-{self.member['metadata']['name']}"


@dataclass(frozen=True)
class PoolCase:
    base: Case
    pools: list[Pool]
    sources: list[Object]  # what the autoscalers would publish

    @property
    def name(self) -> str:
        return f"pools-{self.base.name}"

    @property
    def rules(self) -> tuple[str, ...]:
        return self.base.rules


def _is_passing(taint: Object) -> bool:
    return taint["key"].startswith("node.kubernetes.io/")


def _node_pool_of(name: str, member: Object, most: int) -> Object:
    labels = member["metadata"]["labels"]
    labels |= {NODE_POOL: name, INSTANCE_TYPE: labels.get(INSTANCE_TYPE, "only")}
    pinned = [requirement(key, labels[key]) for key in (INSTANCE_TYPE, ZONE) if key in labels]
    own = {key: value for key, value in labels.items() if value != member["metadata"]["name"] and key != HOST}
    taints = [each for each in member.get("spec", {}).get("taints", ()) if not _is_passing(each)]
    return node_pool(name, {"nodes": most}, *pinned, labels=own, taints=taints)


def generate_pools(seed: int) -> PoolCase:
    """One to three of a generated cluster's nodes each become a pool, of any source."""
    base, chance = generate(seed), random.Random(f"pools {seed}")
    nodes = [each for each in base.cluster if each["kind"] == "Node"]
    pools, sources, groups = [], [agent(_AGENT_CPU)], []
    for member in chance.sample(nodes, min(len(nodes), chance.randint(1, 3))):
        pool, labels = Pool(member, chance.choice((0, 1, 1, 2, 3))), member["metadata"].setdefault("labels", {})
        most, source = 1 + pool.further_nodes, chance.choice(("declared", "status", "karpenter"))
        if source == "karpenter" and ZONE in labels:
            sources.append(_node_pool_of(pool.name, member, most))
        elif source == "declared":
            labels["declared-pool"] = pool.name
            sources.append(capacity_pool(pool.name, nodeSelector={"declared-pool": pool.name}, limits={"nodes": most}))
        else:
            labels[GROUP] = pool.name
            groups.append(group(pool.name, 1, most))
        pools.append(pool)
    return PoolCase(base, pools, [*sources, *[status(*groups)] * bool(groups)])


def _new_node(pool: Pool, number: int, cluster: list[Object]) -> list[Object]:
    """With its CSINode, and the pods that would start on it."""
    old, name = pool.member["metadata"], f"{pool.name}-{number}"
    own = (old["name"], old["labels"].get(HOST))
    labels = {key: name if value in own else value for key, value in old["labels"].items()}
    taints = [each for each in pool.member.get("spec", {}).get("taints", ()) if not _is_passing(each)]
    made = [pool.member | {"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}}]
    csi_nodes = (each for each in cluster if (each["kind"], each["metadata"]["name"]) == ("CSINode", old["name"]))
    made += (each | {"metadata": each["metadata"] | {"name": name}} for each in csi_nodes)
    meta = {"namespace": "kube-system"} | owned_by("DaemonSet", "agent")
    return copy.deepcopy([*made, running(f"agent-{name}", name, _AGENT_CPU, {"app": "agent"}, meta=meta)])


@dataclass(frozen=True)
class PoolTrial:
    case: PoolCase
    answer: Object  # the status of `check -o json`
    real: int | None  # None where a Pending pod moved, which the oracle cannot follow

    @property
    def basis(self) -> str:
        return self.answer["scaleBasis"]

    @property
    def ours(self) -> int:
        return self.answer["scalableInstances"] or 0

    def disagreements(self) -> list[str]:
        is_too_high = self.basis == "Limit" and self.real is not None and self.ours > self.real
        return [f"scalableInstances: {self.ours}, but the grown cluster takes {self.real}"] if is_too_high else []

    def save(self, folder: Path) -> None:
        self.case.base.write(folder, {"ours": self.ours, "basis": self.basis, "real": self.real})
        write_objects(folder / "pools.yaml", self.case.sources)


def _ask_product(plane: ControlPlane, case: PoolCase) -> Object:
    with tempfile.TemporaryDirectory() as name:
        saved, pod, sources = (Path(name) / each for each in ("snapshot.json", "pod.yaml", "pools.yaml"))
        product.run("snapshot", "--kubeconfig", plane.kubeconfig, "-o", saved)
        files = write_objects(sources, case.sources), saved
        flags = "--max-status-age=0", "--podspec", write_objects(pod, [case.base.pod]), "-o", "json"
        return json.loads(product.run("check", "--from", *files, *flags))["status"]


def try_pools(plane: ControlPlane, case: PoolCase) -> PoolTrial:
    """An autoscaler adds no node that cannot take the pod, and under a spread such a node would do harm.

    So for an estimate, only the pools grow that the answer lists as taking it. For a `Limit`, all do.
    """
    try:
        oracle.load(plane, case.base.cluster)
        answer = _ask_product(plane, case)
        taking = {each["name"] for each in answer["pools"] if each["takesPod"]}
        for pool in (each for each in case.pools if answer["scaleBasis"] == "Limit" or each.name in taking):
            for number in range(pool.further_nodes):
                plane.api.load(_new_node(pool, number, case.base.cluster))
        try:
            return PoolTrial(case, answer, oracle.ask(plane, case.base.pod).total)
        except oracle.ClusterChangedError:
            return PoolTrial(case, answer, None)
    finally:
        plane.wipe()


def summarise_pools(trials: list[PoolTrial]) -> str:
    lines = [f"{'Basis':<10}{'Cases':>7}{'Grew':>7}{'Equal':>7}{'Lower':>7}{'Higher':>7}"]
    compared = [each for each in trials if each.real is not None]
    for basis in sorted({each.basis for each in compared}):
        alike = [each for each in compared if each.basis == basis]
        signs = Counter((each.ours > each.real) - (each.ours < each.real) for each in alike)
        grew = sum(each.real > each.answer["schedulableInstances"] for each in alike)
        lines.append(f"{basis:<10}{len(alike):>7}{grew:>7}{signs[0]:>7}{signs[-1]:>7}{signs[1]:>7}")
    unequal = [
        f"{each.case.name} ({each.basis} {each.ours}, real {each.real})" for each in compared if each.ours != each.real
    ]
    lines += [f"Not equal: {', '.join(unequal)}"] * bool(unequal)
    return "\n".join([*lines, f"{len(trials) - len(compared)} not compared, as a Pending pod moved"])
