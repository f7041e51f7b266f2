"""A question and its answer, and the folder that tests/cases/README.md describes."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tests.support.manifests import Object, read_objects, write_objects

RECORDED = Path(__file__).parents[1] / "cases"


@dataclass(frozen=True)
class Case:
    name: str
    cluster: list[Object]
    pod: Object
    rules: tuple[str, ...] = ()  # what the generator mixed into it

    @classmethod
    def read(cls, folder: Path) -> Self:
        [pod] = read_objects(folder / "pod.yaml")
        return cls(folder.name, read_objects(folder / "cluster.yaml"), pod)

    def write(self, folder: Path, expected: dict[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_objects(folder / "cluster.yaml", self.cluster)
        write_objects(folder / "pod.yaml", [self.pod])
        (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


def read_expected(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "expected.json").read_text())


def recorded_folders() -> list[Path]:
    return sorted(path.parent for path in RECORDED.glob("*/expected.json"))


def without_copy_name(message: str) -> str:
    """Drops the start of a refusal by admission, which names one copy or its claim."""
    return re.sub(r'^\w+ "[^"]*" is forbidden: ', "", message)
