from collections.abc import Iterator

import pytest

from tests.conformance.oracle import API_SERVER_FLAGS
from tests.support.controlplane import ControlPlane


@pytest.fixture(scope="package")
def worker_oracle_plane() -> Iterator[ControlPlane]:
    with ControlPlane(flags=API_SERVER_FLAGS) as plane:
        yield plane


@pytest.fixture
def oracle_plane(worker_oracle_plane: ControlPlane) -> Iterator[ControlPlane]:
    """An empty control plane, set up as the oracle needs."""
    yield worker_oracle_plane
    worker_oracle_plane.wipe()
