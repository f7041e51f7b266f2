"""The judge itself is checked, against answers that were recorded without it."""

import pytest

from tests.conformance import oracle
from tests.conformance.case import RECORDED, Case, read_expected

# One for each way in which a count can end, or in which the oracle could disturb the cluster.
NAMES = [
    "admission-limitrange-refuses",
    "occupancy-before-preemption",
    "occupancy-nominated-holds",
    "occupancy-phases",
    "quota-ties-with-nodes",
    "resources-resize",
    "volumes-claim-missing",
    "volumes-csi-attach-limit",
]


@pytest.mark.parametrize("name", NAMES)
def test_the_oracle_repeats_a_recorded_answer(oracle_plane, name):
    case, expected = Case.read(RECORDED / name), read_expected(RECORDED / name)
    oracle.load(oracle_plane, case.cluster)
    verdict = oracle.ask(oracle_plane, case.pod)
    assert (verdict.total, verdict.nodes, verdict.message) == (
        expected["total"],
        expected["nodes"],
        expected["message"],
    )
