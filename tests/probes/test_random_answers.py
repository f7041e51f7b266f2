"""What must hold of an answer's other figures, and of two answers to the same question."""

import copy
import random
from collections import Counter

from tests.conformance.generator import generate
from tests.conformance.generator.draft import RACK, ZONE, container
from tests.support.generated import cases
from tests.support.generated.product import by_node, evaluate, everything_about, snapshot_of
from tests.support.generated.reference.cluster import Cluster
from tests.support.generated.reference.scheduler import is_full, reasons
from tests.support.generated.seeds import batches, naming


def any_case(seed):
    return (generate, cases.mixed, cases.entangled)[seed % 3](seed)


def with_keys_reversed(data):
    if isinstance(data, dict):
        return {key: with_keys_reversed(value) for key, value in reversed(data.items())}
    return data


@batches(400)
def test_the_answer_does_not_depend_on_the_order_of_objects_or_on_earlier_questions(seeds):
    for seed in seeds:
        with naming(seed):
            case = any_case(seed)
            expected = everything_about(evaluate(snapshot_of(case.cluster), case.pod, group_by=(ZONE,)))
            shuffled = random.Random(seed).sample(case.cluster, len(case.cluster))
            snapshot = snapshot_of(map(with_keys_reversed, shuffled))
            everything_about(evaluate(snapshot, any_case(seed + 1).pod))

            for _ in range(2):
                assert everything_about(evaluate(snapshot, case.pod, group_by=(ZONE,))) == expected


@batches(300)
def test_groups_add_up_their_nodes(seeds):
    for seed in seeds:
        with naming(seed):
            case = any_case(seed)
            snapshot = snapshot_of(case.cluster)
            answer = evaluate(snapshot, case.pod, group_by=(ZONE, RACK, "nobody/has-this")).answer
            split = by_node(snapshot, answer.copies)

            assert len(answer.domains) == 3
            for key, domains in answer.domains.items():
                expected = Counter()
                for node in (each["metadata"] for each in case.cluster if each["kind"] == "Node"):
                    expected[node["labels"].get(key, "")] += split.get(node["name"], 0)
                assert domains == dict(expected)
                assert sum(domains.values()) == answer.fitting


def asking(manifest, requests):
    """The same pod, with these effective requests."""
    manifest = copy.deepcopy(manifest)
    spec = manifest["spec"]
    for each in spec["containers"] + spec.get("initContainers", []):
        each["resources"] = {}
    amounts = {name: f"{amount}m" if name == "cpu" else str(amount) for name, amount in requests.items()}
    spec["containers"].append(container("asker", requests=amounts))
    return manifest


@batches(500)
def test_the_largest_request_fits_and_one_unit_more_does_not(seeds):
    for seed in seeds:
        with naming(seed):
            case = (cases.mixed, cases.mixed, cases.entangled)[seed % 3](seed)
            answer = evaluate(snapshot_of(case.cluster), case.pod).answer
            cluster = Cluster(case.cluster)

            assert answer.largest.keys() <= {"cpu", "memory", *answer.requests}
            for name in {"cpu", "memory", *answer.requests} - answer.largest.keys():
                assert is_full(cluster, cluster.pod(asking(case.pod, answer.requests | {name: 0}))), name
            for name, most in answer.largest.items():
                fitting, larger = (asking(case.pod, answer.requests | {name: each}) for each in (most, most + 1))
                assert not is_full(cluster, cluster.pod(fitting)), name
                assert is_full(cluster, cluster.pod(larger)), name


def first_of(texts):
    """The scheduler checks pod slots, cpu, memory and then other resources; the reference goes by the pod's order."""
    order = ["Too many pods", "Insufficient cpu", "Insufficient memory", "Insufficient ephemeral-storage"]
    if not texts or not texts[0].startswith(("Too many", "Insufficient")):
        return texts[0] if texts else None
    return min(texts, key=lambda text: (order.index(text) if text in order else len(order), text))


@batches(300)
def test_every_node_has_the_reason_that_the_reference_gives_first(seeds):
    for seed in seeds:
        with naming(seed):
            case = (cases.mixed, cases.entangled)[seed % 2](seed)
            evaluation, cluster = evaluate(snapshot_of(case.cluster), case.pod), Cluster(case.cluster)
            answer, fit, pod = evaluation.answer, evaluation.fit, cluster.pod(case.pod)
            labels = {each.reason.text: (each.reason.label, each.reason.resource) for each in fit.refusals_now}
            labels[None] = ("HasRoom", "")

            expected = Counter(labels[first_of(reasons(cluster, pod, name))] for name in cluster.nodes)
            assert +Counter(answer.nodes_now) == expected
            assert set(answer.node_limits.by_node()) <= answer.rejected.keys()
            assert len(answer.node_labels) == len(answer.node_limits.codes) == len(cluster.nodes)
