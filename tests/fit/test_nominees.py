"""Which pending pods hold room."""

from pathlib import Path

import pytest

from tests.support.checking import check
from tests.support.manifests import read_objects, write_objects

CASE = Path(__file__).parents[1] / "cases" / "occupancy-nominated-holds"


@pytest.mark.parametrize(("scheduler", "count"), [("default-scheduler", "2"), ("other", "6")])
def test_only_the_default_schedulers_nominees_hold_room(tmp_path, scheduler, count):
    objects = read_objects(CASE / "cluster.yaml")
    next(each for each in objects if each["metadata"]["name"] == "nominee")["spec"]["schedulerName"] = scheduler
    cluster = write_objects(tmp_path / "cluster.yaml", objects)
    assert check("--from", cluster, "--podspec", CASE / "pod.yaml").stdout.strip() == count
