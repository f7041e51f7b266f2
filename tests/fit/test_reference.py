"""The reference is itself held to the real scheduler's recorded answers."""

import random

import pytest

from tests.conformance.case import Case, read_expected, recorded_folders
from tests.support.generated.reference.cluster import Cluster
from tests.support.generated.reference.orders import fill, rankings
from tests.support.generated.reference.scheduler import message


def is_in_scope(case):
    """The reference leaves out admission, pod-level resources, resizes, devices, profiles and later versions."""
    if case.scheduler or case.kubernetes:
        return False
    pods = [case.pod, *(each for each in case.cluster if each["kind"] == "Pod")]
    return not any(
        each["kind"] in ("LimitRange", "ResourceQuota", "RuntimeClass", "DeviceClass") for each in case.cluster
    ) and not any("resources" in pod["spec"] or "containerStatuses" in pod.get("status", {}) for pod in pods)


def with_namespace(manifest):
    if manifest["kind"] in ("Pod", "PersistentVolumeClaim"):
        manifest["metadata"].setdefault("namespace", "default")
    return manifest


FOLDERS = [each for each in recorded_folders() if read_expected(each)["unique"] and is_in_scope(Case.read(each))]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_reference_gives_the_recorded_answer(folder):
    case, expected = Case.read(folder), read_expected(folder)
    cluster = Cluster(map(with_namespace, case.cluster))
    pod = cluster.pod(case.pod)

    full, split = fill(cluster, pod, rankings(cluster, random.Random(0))[1])

    assert sum(split.values()) == expected["total"]
    if expected["nodes"] is not None:
        assert split == expected["nodes"]
        assert message(full, pod) in [expected["message"], *expected.get("other_messages", [])]
