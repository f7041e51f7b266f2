"""What users stored with a release still opens, whole. Each folder is named after the commit that wrote it."""

import json
from collections import Counter
from pathlib import Path

import pytest

from exporter.files.loading import load_files
from exporter.model.kinds import NODES, PODS
from tests.end_to_end.live.cluster import Cluster
from tests.support.manifests import read_objects
from tests.support.waiting import wait_until

RELEASES = [Path(__file__).with_name(commit) for commit in ("6fb931b", "2a05e08")]
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def test_every_object_of_a_snapshot_is_read(release):
    written = Counter(item["kind"] for item in json.loads((release / "snapshot.json").read_text())["items"])
    state = load_files([str(release / "snapshot.json")]).state
    read = {kind.name: count for kind in (NODES, *state.snapshot().catalogs) if (count := state.count(kind))}
    read[PODS.name] = len(list(filter(None, state.snapshot().pods.table.keys)))
    assert read == {kind: count for kind, count in written.items() if kind != "Service"}  # few profiles read those


def test_the_snapshot_and_the_objects_give_the_answers_that_they_gave(release, start_exporter, tmp_path):
    """Those releases deleted the nodes of a loss, which `lostNodes` now asks for. The stored spec must open too."""
    expected, objects = set((release / "answers.txt").read_text().splitlines()), read_objects(release / "objects.yaml")
    for loss in [each for each in objects if "lose" in each["spec"]]:
        objects.append(loss | {"metadata": {"name": f"{loss['metadata']['name']}-as-stored"}})
        loss["spec"] = loss["spec"] | {"lostNodes": "Deleted"}
        expected.add(f'capacity_scenario_ready{{scenario="{objects[-1]["metadata"]["name"]}"}} 1.0')
    (upgraded := tmp_path / "objects.json").write_text(json.dumps({"kind": "List", "items": objects}))
    exporter = start_exporter("--from", release / "snapshot.json", upgraded)

    def missing():
        return expected.difference(exporter.metrics().text.splitlines())

    wait_until(lambda: not missing(), lambda: f"the series {sorted(missing())}")


def test_todays_crds_keep_every_field_of_the_objects(release, control_plane):
    api, objects = Cluster(control_plane).api, read_objects(release / "objects.yaml")
    api.load(objects)
    for written in objects:
        meta = written["metadata"]
        stored = api.get(written["kind"], meta["name"], meta.get("namespace", "default"))
        assert written["spec"].items() <= stored["spec"].items()
