"""The fast paths against the reference."""

import random
from collections import Counter

import pytest

from tests.support.generated import cases
from tests.support.generated.product import by_node, evaluate, snapshot_of
from tests.support.generated.reference.cluster import Cluster
from tests.support.generated.reference.orders import fill, rankings, ways_to_split
from tests.support.generated.reference.scheduler import is_full, message
from tests.support.generated.seeds import batches, naming

# The product owns up to these as left out, so it does not claim that any order gives its placement.
_NOT_MODELLED = ("count against a different attach limit", "a shared claim and each pod's own claim may compete")


def check_count(case, seed):
    """Returns what sort of answer it was."""
    snapshot = snapshot_of(case.cluster)
    evaluation = evaluate(snapshot, case.pod)
    if evaluation.admitted.refusal:
        return "refused"
    answer, split = evaluation.answer, by_node(snapshot, evaluation.answer.copies)
    if any(cause in doubt for doubt in answer.doubts for cause in _NOT_MODELLED):
        return "not modelled"
    cluster = Cluster(case.cluster)
    pod = cluster.pod(case.pod)

    assert sum(split.values()) == answer.fitting
    end = next((each for each in ways_to_split(cluster, pod, split) if is_full(each, pod)), None)
    assert end, f"no valid order ends in {split}"
    if not answer.doubts or not cluster.all("StorageClass"):  # else the message can depend on which volumes went first
        assert answer.message == message(end, pod)

    choice = random.Random(seed)
    for limit in {choice.randint(0, answer.fitting), min(1, answer.fitting), max(0, answer.fitting - 1)}:
        first = by_node(snapshot, evaluation.fit.first(limit))
        assert sum(first.values()) == limit
        assert any(ways_to_split(cluster, pod, first)), f"no valid order begins with {first}"

    if answer.doubts:
        for ranking in rankings(cluster, choice):
            assert max(answer.fitting, sum(fill(cluster, pod, ranking)[1].values())) <= answer.at_most
        return "inexact"
    assert answer.at_most == answer.fitting
    for ranking in rankings(cluster, choice):
        full, copies = fill(cluster, pod, ranking)
        assert sum(copies.values()) == answer.fitting, f"another order gives {copies}, not {split}"
        if evaluation.fit.solution.split_is_unique:
            assert (copies, message(full, pod)) == (split, answer.message)
    return "exact" if answer.fitting else "zero"


def check_family(family, seeds):
    sorts = Counter()
    for seed in seeds:
        with naming(seed):
            sorts[check_count(family(seed), seed)] += 1
    if len(seeds) > 1 and sorts["exact"] + sorts["inexact"] < len(seeds) // 3:
        pytest.fail(f"too few cases had room for a copy to prove much: {sorts}")


@batches(900)
def test_mixed_rules(seeds):
    check_family(cases.mixed, seeds)


@batches(500)
def test_several_rules_across_nodes(seeds):
    check_family(cases.entangled, seeds)


@batches(100, size=25)
def test_large_rooms(seeds):
    check_family(cases.roomy, seeds)


@batches(200)
def test_contested_volumes(seeds):
    check_family(cases.short_of_volumes, seeds)
