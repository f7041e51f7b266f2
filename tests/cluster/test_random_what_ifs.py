"""Any sequence of a what-if's moves gives what a state built afresh from the resulting objects gives."""

import copy
import random

import numpy as np
import pytest

from exporter.cluster.state import ClusterState
from exporter.cluster.what_if import WhatIf
from exporter.model.kinds import CSI_NODES, PODS
from exporter.model.trim import trimmed
from tests.conformance.generator.draft import HOST, ZONE
from tests.support.generated import cases
from tests.support.generated.product import KINDS, evaluate, everything_about, failovers, snapshot_of, view_of
from tests.support.generated.seeds import batches, naming

_URGENT = {"kind": "PriorityClass", "metadata": {"name": "test-urgent"}, "value": 10**6}


def name_of(manifest):
    return manifest["metadata"]["name"]


def as_cordoned(node):
    spec, taint = node.get("spec", {}), {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    return node | {"spec": spec | {"unschedulable": True, "taints": [*spec.get("taints", ()), taint]}}


class Moves:
    """Makes random moves on a what-if, and the same changes to plain objects."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        case = self.random.choice((cases.lived_in, cases.lived_in, cases.mixed, cases.entangled))(seed)
        self.nodes = {name_of(each): each for each in case.cluster if each["kind"] == "Node"}
        self.others = [_URGENT, *(each for each in case.cluster if each["kind"] not in ("Node", "Pod"))]
        self.pods = {}  # by row: those that are bound or Pending
        self.nowhere = {}  # by row: those that could be bound
        self.removed = []
        self.cordoned = set()
        state = ClusterState()
        for each in (*self.nodes.values(), *self.others):
            state.put(KINDS[each["kind"]], view_of(each))
        for each in (each for each in case.cluster if each["kind"] == "Pod"):
            if each["spec"].get("nodeName", "") in ("", *self.nodes):
                state.put(PODS, view_of(each))
                if len(state.snapshot().pods.node) > len(self.pods):
                    self.pods[len(self.pods)] = each
        self.origin = state.snapshot()
        self.what_if = WhatIf(self.origin)
        self.models = [*self.nodes.values()], [*self.pods.values(), case.pod]
        self.serial = iter(range(10**6))
        urgent = copy.deepcopy(case.pod)
        urgent["spec"]["priorityClassName"] = name_of(_URGENT)
        self.questions = [case.pod, urgent, *map(self._like, self._some(list(self.pods.values()), 2))]

    def _some(self, items, most):
        return self.random.sample(items, self.random.randint(0, min(most, len(items))))

    def _like(self, pod):
        meta = {
            key: pod["metadata"][key] for key in ("namespace", "labels", "ownerReferences") if key in pod["metadata"]
        }
        spec = {key: value for key, value in pod["spec"].items() if key not in ("nodeName", "priority")}
        return {"kind": "Pod", "metadata": meta | {"name": f"new-{next(self.serial)}"}, "spec": spec}

    def _keep_cordons(self):
        self.nodes |= {name: as_cordoned(self.nodes[name]) for name in self.cordoned}
        self.cordoned = set()

    def add_nodes(self):
        self._keep_cordons()
        added = [self.removed.pop()] if self.removed and self.random.random() < 0.3 else []
        for model in self._some(self.models[0], 2):
            name = f"{self.random.choice('anz')}-{next(self.serial)}"  # before, among or after the others
            labels = model["metadata"]["labels"] | {HOST: name} | self.random.choice([{}, {}, {ZONE: "new"}])
            added.append(model | {"metadata": {"name": name, "labels": labels}})
            for each in [each for each in self.others if each["kind"] == "CSINode" and name_of(each) == name_of(model)]:
                self.others.append(each | {"metadata": each["metadata"] | {"name": name}})
                self.what_if.create(CSI_NODES, [view_of(self.others[-1])])
        self.what_if.add_nodes(map(view_of, added))
        self.nodes |= {name_of(each): each for each in added}

    def append_nodes(self):
        """Rows are then not in name order, so the names come last too."""
        table = self.what_if.snapshot.nodes
        added = []
        for model in self._some(self.models[0], 3):
            name = f"zz-{next(self.serial):04}"
            labels = model["metadata"]["labels"] | {HOST: name} | self.random.choice([{}, {}, {ZONE: "new"}])
            added.append(model | {"metadata": {"name": name, "labels": labels}})
        self.what_if.append_nodes([trimmed(view_of(each)) for each in added])
        kept = sorted(self.random.sample(range(len(added)), self.random.randint(0, len(added))))
        self.what_if.keep_appended(len(table), len(table) + np.array(kept, np.int64))
        self.nodes |= {name_of(added[each]): added[each] for each in kept}

    def remove_nodes(self):
        self._keep_cordons()
        names = self._some(sorted(self.nodes), 2)
        self.what_if.remove_nodes(np.isin(self.what_if.snapshot.nodes.names, names))
        self.removed += map(self.nodes.pop, names)
        self._take_off([row for row, pod in self.pods.items() if pod["spec"].get("nodeName") in names])

    def evict(self):
        rows = self._some(list(self.pods), 4)
        self.what_if.evict(np.array(rows, np.int64))
        self._take_off(rows)

    def _take_off(self, rows):
        for row in rows:
            pod = self.pods.pop(row)
            if row in self.origin.pods.table.pending:  # it loses its node or nomination, and waits again
                self.pods[row] = pod | {"spec": pod["spec"] | {"nodeName": ""}, "status": {"phase": "Pending"}}
            else:
                self.nowhere[row] = pod

    def create_pods(self):
        pods = list(map(self._like, self._some(self.models[1], 3)))
        for each in pods:
            each["metadata"]["labels"] = each["metadata"].get("labels", {}) | self.random.choice([{}, {"new": "yes"}])
            each["spec"]["priority"] = self.random.choice([0, 0, -5, 7])
        self.nowhere |= zip(self.what_if.create_pods(map(view_of, pods)), pods, strict=True)
        self.bind()

    def bind(self):
        pending = {row: pod for row, pod in self.pods.items() if not pod["spec"].get("nodeName")}
        rows = self._some([*self.nowhere, *pending], 4) if self.nodes else []
        names = [self.random.choice(sorted(self.nodes)) for _ in rows]
        self.what_if.bind(rows, self.what_if.snapshot.nodes.rows(names))
        for row, name in zip(rows, names, strict=True):
            pod = self.nowhere.pop(row, None) or pending[row]
            self.pods[row] = pod | {"spec": pod["spec"] | {"nodeName": name}}

    def cordon(self):
        names = self._some(sorted(self.nodes), 2)
        self.what_if.cordon(self.what_if.snapshot.nodes.rows(names))
        self.cordoned = set(names)

    def start_another(self):
        self.what_if = WhatIf(self.what_if.snapshot)

    def move(self):
        moves = (
            self.add_nodes,
            self.append_nodes,
            self.remove_nodes,
            self.evict,
            self.create_pods,
            self.bind,
            self.cordon,
            self.start_another,
        )
        self.random.choices(moves, (2, 2, 2, 2, 2, 4, 2, 1))[0]()

    @property
    def objects(self):
        nodes = (as_cordoned(each) if name in self.cordoned else each for name, each in self.nodes.items())
        return [*nodes, *self.others, *self.pods.values()]

    def answers(self, snapshot, survive=()):
        evaluations = [evaluate(snapshot, pod, group_by=(ZONE,), survive=survive) for pod in self.questions]
        # The figures of a Tight loss are those of some order that fails, and there may be several.
        losses = {key: "Tight" if loss.verdict == "Tight" else loss for key, loss in failovers(evaluations[0]).items()}
        return list(map(everything_about, evaluations)), losses


@pytest.mark.usefixtures("few_orders")
@batches(120, size=30)
def test_any_sequence_of_moves_gives_the_state_built_afresh_and_leaves_its_origin_alone(seeds):
    for seed in seeds:
        with naming(seed):
            moves = Moves(seed)
            at_first = moves.objects
            if moves.random.random() < 0.5:  # with and without sums and indexes to inherit
                moves.answers(moves.origin)
            for _ in range(6):
                for _ in range(moves.random.choice((1, 1, 3))):
                    moves.move()
                survive = moves.random.choice([(), (), (ZONE,), (HOST,)])
                assert moves.answers(moves.what_if.snapshot, survive) == moves.answers(
                    snapshot_of(moves.objects), survive
                )

            assert moves.answers(moves.origin) == moves.answers(snapshot_of(at_first))
