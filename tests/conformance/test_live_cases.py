"""The recorded cases again, through a real API server: `check` live, and `check --from` what `snapshot` wrote."""

import pytest

from tests.conformance import product
from tests.conformance.case import Case, read_expected, recorded_folders, without_copy_name


@pytest.mark.parametrize("folder", recorded_folders(), ids=lambda folder: folder.name)
def test_the_cluster_and_its_snapshot_give_the_recorded_answer(control_plane, tmp_path, folder):
    case, expected = Case.read(folder), read_expected(folder)
    control_plane.api.load(case.cluster)
    live = product.check(case.pod, "--kubeconfig", control_plane.kubeconfig)
    product.run("snapshot", "--kubeconfig", control_plane.kubeconfig, "--output", tmp_path / "snapshot.json")

    assert product.check(case.pod, "--from", tmp_path / "snapshot.json") == live
    assert live.exact == expected["unique"]
    if expected["unique"]:
        assert live.total == expected["total"]
        messages = [expected["message"], *expected.get("other_messages", [])]
        assert without_copy_name(live.message) in map(without_copy_name, messages)
    else:
        assert live.total in expected["seen"] + expected["seen_in_other_orders"]
    if expected["nodes"] is not None:
        assert live.nodes == expected["nodes"]
