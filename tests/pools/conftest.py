import pytest

from tests.pools.asking import Scaler
from tests.scenarios.planning import Planner


@pytest.fixture
def ask(tmp_path):
    return Scaler(tmp_path)


@pytest.fixture
def plan(tmp_path):
    return Planner(tmp_path)
