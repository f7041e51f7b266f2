import pytest

from tests.questions.asking import Asker


@pytest.fixture
def ask(tmp_path):
    return Asker(tmp_path)
