"""The recorded cases again, through a real API server: `check` live, and `check --from` what `snapshot` wrote."""

from dataclasses import replace

import pytest

from tests.conformance import product
from tests.conformance.case import Case, is_recorded_message, read_expected, recorded_folders
from tests.conformance.generator.devices import GATES
from tests.support.controlplane import ControlPlane

# An API server of the tests' version would drop the newer fields of the others.
FOLDERS = [each for each in recorded_folders() if "kubernetes" not in read_expected(each)]


@pytest.fixture(scope="module")
def gated_plane():
    with ControlPlane(gates=GATES) as plane:
        yield plane


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_cluster_and_its_snapshot_give_the_recorded_answer(request, tmp_path, folder):
    """A live object that has a gated field shows that its gate is on, so the gates need not be named."""
    case, expected = Case.read(folder), read_expected(folder)
    control_plane = request.getfixturevalue("gated_plane" if case.gates else "control_plane")
    request.addfinalizer(control_plane.wipe)
    flags = replace(case, gates=()).flags(folder)
    control_plane.api.load(case.cluster)
    live = product.check(case.pod, "--kubeconfig", control_plane.kubeconfig, *flags)
    product.run("snapshot", "--kubeconfig", control_plane.kubeconfig, "--output", tmp_path / "snapshot.json")

    assert product.check(case.pod, "--from", tmp_path / "snapshot.json", *flags) == live
    assert live.exact == expected["unique"]
    if expected["unique"]:
        assert live.total == expected["total"]
        assert is_recorded_message(live.message, expected), live.message
    else:
        assert live.total in expected["seen"] + expected["seen_in_other_orders"]
    if expected["nodes"] is not None:
        assert live.nodes == expected["nodes"]
