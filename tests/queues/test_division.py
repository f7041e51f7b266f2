"""Counting jobs by division gives what placing their pods one by one gives."""

import pytest

from exporter.probes.job_runs import _Division
from tests.conformance.queues.generator import generate


@pytest.mark.parametrize("seed", range(40))
def test_division_agrees_with_a_trial(ask, monkeypatch, seed):
    case = generate(seed)
    divided = ask.json(case.cluster, case.job)
    monkeypatch.setattr(_Division, "applies_to", lambda *_: False)
    placed = ask.json(case.cluster, case.job)
    figures = ("admittedJobs", "runnableJobs", "replicas")
    assert [placed[name] for name in figures] == [divided[name] for name in figures]
