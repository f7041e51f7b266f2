"""A few of the cases that `python -m tests.conformance --pools` puts to the real scheduler."""

from tests.conformance.pools import generate_pools, try_pools


def test_the_real_scheduler_fills_the_grown_clusters_as_far_as_was_said(oracle_plane):
    trials = [try_pools(oracle_plane, generate_pools(seed)) for seed in range(12)]
    promised = [each for each in trials if each.basis == "Limit" and each.real is not None]

    assert {each.case.name: each.ours for each in promised} == {each.case.name: each.real for each in promised}
    assert any(each.ours > each.answer["schedulableInstances"] for each in promised)
