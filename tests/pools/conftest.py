import pytest

from tests.pools.asking import Scaler


@pytest.fixture
def ask(tmp_path):
    return Scaler(tmp_path)
