"""A state is a function of the objects that exist now, however they came and went."""

import copy
import gc
import random
import tracemalloc

import pytest

from exporter.cluster.state import ClusterState
from exporter.model.kinds import NODES, PODS
from tests.conformance.generator import generate
from tests.conformance.generator.draft import ZONE
from tests.conformance.generator.placement import REQUIRED
from tests.support.generated import cases
from tests.support.generated.product import KINDS, evaluate, everything_about, failovers, snapshot_of, view_of
from tests.support.generated.seeds import batches, naming


def key_of(manifest):
    return manifest["kind"], manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]


class History:
    """Applies random events to a state and to a plain dictionary. Cases share names, so names get reused."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        drawn = [family(seed) for family in (generate, cases.mixed, cases.lived_in)]
        self.questions = [case.pod for case in drawn]
        self.versions = [each for case in drawn for each in case.cluster]
        self.state = ClusterState()
        self.objects = {}

    def step(self):
        events = (self._put, self._change_pod, self._delete, self._relist, self._garble)
        self.random.choices(events, (20, 8, 5, 1, 0.3))[0]()

    def _put(self, manifest=None):
        manifest = manifest or self.random.choice(self.versions)
        self.objects[key_of(manifest)] = manifest
        self.state.put(KINDS[manifest["kind"]], view_of(manifest))

    def _change_pod(self):
        pod = copy.deepcopy(self.random.choice([each for each in self.versions if each["kind"] == "Pod"] or [None]))
        if pod:
            part, change = self.random.choice(
                [
                    ("status", {"phase": "Succeeded"}),
                    ("status", {"nominatedNodeName": "n2"}),
                    ("metadata", {"deletionTimestamp": "2099-01-01T00:00:00Z"}),
                    ("metadata", {"labels": {"app": "web", "version": "v2"}}),
                    ("spec", {"nodeName": self.random.choice(["", "n1", "n3"])}),
                    ("spec", {"volumes": []}),
                ]
            )
            pod[part] |= change
            self._put(pod)

    def _delete(self):
        kind, namespace, name = key = key_of(self.random.choice(self.versions))
        self.objects.pop(key, None)
        self.state.remove(KINDS[kind], namespace, name)

    def _garble(self):
        """An object that could not be decoded is mended by its next event."""
        manifest = self.random.choice(self.versions)
        kind, namespace, name = key_of(manifest)
        self.state.put_undecodable(KINDS[kind], namespace, name)
        self._put(manifest)

    def _relist(self):
        kind = self.random.choice(self.versions)["kind"]
        listed = {key_of(each): each for each in self.versions if each["kind"] == kind and self.random.random() < 0.7}
        store = self.state.successor(KINDS[kind])
        for each in listed.values():
            store.put(view_of(each))
        if self.random.random() < 0.3:
            self.state.mark_unreadable(KINDS[kind])
        self.state.replace(KINDS[kind], store)
        self.objects = {key: each for key, each in self.objects.items() if key[0] != kind} | listed

    def answers(self, snapshot):
        evaluations = [evaluate(snapshot, pod, group_by=(ZONE,), survive=(ZONE,)) for pod in self.questions]
        return list(map(everything_about, evaluations)), list(map(failovers, evaluations))


@pytest.mark.usefixtures("few_orders")
@batches(30, size=15)
def test_any_history_gives_the_state_built_from_scratch_and_old_snapshots_stand(seeds):
    for seed in seeds:
        with naming(seed):
            history = History(seed)
            kept = []
            for steps in (60, 1, 60, 3, 1):
                for _ in range(steps):
                    history.step()
                snapshot, objects = history.state.snapshot(), sorted(history.objects.values(), key=key_of)
                expected = history.answers(snapshot_of(objects))
                for name in KINDS.keys() - {"Pod"}:  # of pods, only those that hold room are kept
                    assert history.state.count(KINDS[name]) == sum(each["kind"] == name for each in objects)
                kept.append((snapshot, expected))
                if history.random.random() < 0.6:  # the others are first read once they are old
                    assert history.answers(snapshot) == expected

            for snapshot, expected in kept:
                assert history.answers(snapshot) == expected


def unique_pod(number):
    """Shares nothing with any other: not its node, namespace, labels, shape or claim."""
    word = f"x{number}"
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {word: word}}}
    spec = {
        "nodeName": word,
        "containers": [{"name": word, "resources": {"requests": {"cpu": "1"}}}],
        "affinity": {"podAntiAffinity": {REQUIRED: [term]}},
        "volumes": [{"name": word, "persistentVolumeClaim": {"claimName": word}}],
    }
    return {"kind": "Pod", "metadata": {"name": word, "namespace": word, "labels": {word: word}}, "spec": spec}


def test_objects_that_have_gone_leave_nothing_behind():
    state, question = ClusterState(), cases.mixed(0).pod

    def churn(numbers):
        for number in numbers:
            pod, name = unique_pod(number), f"x{number}"
            others = [
                {"kind": "Node", "metadata": {"name": name, "labels": {name: name}}},
                {"kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": name}},
            ]
            for each in pod, pod | {"spec": unique_pod(-number)["spec"]}, *others:
                state.put(KINDS[each["kind"]], view_of(each))
            if number % 10 == 0:
                everything_about(evaluate(state.snapshot(), question))
            for kind, namespace, _ in map(key_of, (pod, *others)):
                state.remove(KINDS[kind], namespace, name)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled, later = churn(range(1, 501)), churn(range(501, 2501))
    finally:
        tracemalloc.stop()

    assert state.count(PODS) == state.count(NODES) == 0
    assert later - settled < 2000 * 8  # less than one pointer for each pod that came and went
