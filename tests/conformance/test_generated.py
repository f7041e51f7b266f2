"""A slice of `make conformance` that is small enough for every commit."""

import itertools
from dataclasses import replace

import pytest

from tests.conformance import product
from tests.conformance.case import Case, read_expected
from tests.conformance.generator import RULES, generate
from tests.conformance.generator.large import generate_large
from tests.conformance.oracle import Verdict
from tests.conformance.product import Answer
from tests.conformance.trial import Trial, try_case
from tests.support.manifests import write_objects


def _first_seed_with(rule: str) -> int:
    return next(seed for seed in itertools.count() if rule in generate(seed).rules)


SEEDS = sorted({*range(40), *(_first_seed_with(rule.__name__) for rule in RULES)})


@pytest.mark.parametrize("seed", SEEDS)
def test_an_exact_answer_is_the_schedulers(oracle_plane, seed):
    assert try_case(oracle_plane, generate(seed)).disagreements() == []


def test_most_of_those_answers_are_marked_exact(tmp_path):
    """Only exact answers are compared, so the test above would pass for a product that doubted everything."""
    exact = [
        product.check(case.pod, "--from", write_objects(tmp_path / "cluster.yaml", case.cluster)).exact
        for case in map(generate, SEEDS)
    ]
    assert sum(exact) >= 0.8 * len(exact)


@pytest.mark.parametrize("seed", range(3))
def test_where_order_decides_the_bound_is_above_the_schedulers_total(oracle_plane, seed):
    trial = try_case(oracle_plane, generate_large(seed))

    assert not trial.answer.exact
    assert max(trial.answer.total, trial.verdict.total) <= trial.answer.at_most


@pytest.mark.parametrize(
    ("wrong", "what"),
    [
        ({"total": 3}, "total"),
        ({"nodes": {"n2": 2}}, "split"),
        ({"message": "0/2 nodes are available: 2 Too many pods."}, "message"),
        ({"fail_type": "Forbidden"}, "failType"),
    ],
)
def test_a_wrong_answer_is_noticed_and_saved_as_a_case(tmp_path, wrong, what):
    verdict = Verdict({"n1": 2}, "scheduler", "0/2 nodes are available: 2 Insufficient cpu.")
    right = Answer(2, verdict.nodes, "Unschedulable", verdict.message, True, [], True, 2)
    trial = Trial(generate(0), replace(right, **wrong), verdict, same_wording=True)
    assert [line.partition(":")[0] for line in trial.disagreements()] == [what]
    trial.save(tmp_path)
    assert (Case.read(tmp_path).cluster, read_expected(tmp_path)["total"]) == (trial.case.cluster, 2)


def test_a_seed_always_gives_the_same_case():
    assert [generate(seed) for seed in SEEDS] == [generate(seed) for seed in SEEDS]
