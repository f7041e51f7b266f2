"""A bound on the work that one pod's claims may cause."""

MAX_STEPS = 6_000_000  # of about a microsecond


class TooCostlyError(Exception):
    """The device search has used up its steps. Whatever has not been worked out counts as no room."""


class Effort:
    def __init__(self, steps: int = MAX_STEPS) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooCostlyError
