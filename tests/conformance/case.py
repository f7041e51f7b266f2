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
    gates: tuple[str, ...] = ()  # that are turned on
    scheduler: Object | None = None  # its KubeSchedulerConfiguration
    kubernetes: str = ""  # where another version than the tests' own gave the answer

    @classmethod
    def read(cls, folder: Path) -> Self:
        [pod] = read_objects(folder / "pod.yaml")
        expected, config = read_expected(folder), folder / "scheduler.yaml"
        return cls(
            folder.name,
            read_objects(folder / "cluster.yaml"),
            pod,
            gates=tuple(expected.get("gates", ())),
            scheduler=read_objects(config)[0] if config.exists() else None,
            kubernetes=expected.get("kubernetes", ""),
        )

    def flags(self, folder: Path) -> list[str]:
        """Those that describe the control plane. The scheduler's configuration is in the folder, or is put there."""
        flags = [f"--feature-gates={each}=true" for each in self.gates]
        if self.scheduler and not (folder / "scheduler.yaml").exists():
            write_objects(folder / "scheduler.yaml", [self.scheduler])
        flags += [f"--scheduler-config={folder / 'scheduler.yaml'}"] if self.scheduler else []
        return flags + ([f"--kubernetes-version={self.kubernetes}"] if self.kubernetes else [])

    def write(self, folder: Path, expected: dict[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_objects(folder / "cluster.yaml", self.cluster)
        write_objects(folder / "pod.yaml", [self.pod])
        if self.scheduler:
            write_objects(folder / "scheduler.yaml", [self.scheduler])
        expected = expected | ({"gates": list(self.gates)} if self.gates else {})
        (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


def read_expected(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "expected.json").read_text())


def recorded_folders() -> list[Path]:
    return sorted(path.parent for path in RECORDED.glob("*/expected.json"))


def without_copy_name(message: str) -> str:
    """Drops the start of a refusal by admission, which names one copy or its claim."""
    return re.sub(r'^(PodResourceClaim .*? : )?[\w.]+ "[^"]*" is (forbidden|invalid): ', "", message)


def is_same_message(ours: str, theirs: str) -> bool:
    """The scheduler's error names a claim that was made for one copy, and ours names the pod's entry for it."""
    return _plain(ours) == _plain(theirs)


def _plain(message: str) -> str:
    return re.sub(r"plugin: claim [^ ,:]+", "plugin: claim", without_copy_name(message))


def is_recorded_message(ours: str, expected: dict[str, Any]) -> bool:
    return any(is_same_message(ours, each) for each in (expected["message"], *expected.get("other_messages", [])))
