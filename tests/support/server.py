"""What the harness's long-running programs have in common."""

from abc import ABC, abstractmethod
from typing import Self


class Server(ABC):
    """A context manager that cleans up after a failed start too, when `with` itself would not."""

    @abstractmethod
    def start(self) -> None:
        """Returns once it answers."""

    @abstractmethod
    def close(self) -> None:
        """Ends its processes and removes its files."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
