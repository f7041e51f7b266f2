"""The pod that the filters are asked about."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from exporter.model.meta import Labels
from exporter.model.pod import PodSpec
from exporter.model.requests import assumed_requests
from exporter.model.selectors import LabelSelector


@dataclass(frozen=True)
class Candidate:
    """A pod that has passed admission."""

    namespace: str
    labels: Labels
    spec: PodSpec
    requests: dict[str, int]
    owner: str = ""  # KIND/NAME of its controller
    owner_selector: LabelSelector | None = None  # where that is known without looking the owner up
    name: str = ""  # of a Pending pod, whose ResourceClaims have been made already

    @cached_property
    def assumed_requests(self) -> tuple[int, int]:
        return assumed_requests(self.spec)
