from tests.questions.conftest import ask
from tests.scenarios.conftest import plan

__all__ = ["ask", "plan"]
