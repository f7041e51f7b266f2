"""A cluster's version and feature gates, and which features follow from them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from exporter.model.features import NEWEST_MINOR, Feature

_SYNTAX = re.compile(r"v?1\.(\d{1,4})(?:\.(\d{1,4}))?(?!\d)", re.ASCII)


@dataclass(frozen=True)
class Version:
    """One that is unknown, as with plain files, behaves like 1.34.3."""

    text: str = ""
    minor: int = 34
    patch: int | None = 3
    emulated_minor: int | None = None
    gates: frozenset[tuple[str, bool]] = frozenset()  # as the user states them

    @classmethod
    def parse(cls, text: str, emulated: str = "") -> Version:
        if not (match := _SYNTAX.match(text)):
            return cls()
        minor, as_if = int(match[1]), _SYNTAX.match(emulated)
        emulated_minor = int(as_if[1]) if as_if and int(as_if[1]) != minor else None
        return cls(text, minor, None if match[2] is None else int(match[2]), emulated_minor)

    def __str__(self) -> str:
        return f"{self.text or f'1.{self.minor}'}{f', emulating {self.emulated}' if self.emulated else ''}"

    @property
    def is_known(self) -> bool:
        return bool(self.text)

    @property
    def emulated(self) -> str:
        return "" if self.emulated_minor is None else f"1.{self.emulated_minor}"

    def over(self, reported: Version) -> Version:
        """What the user states outranks what the cluster or a file reports."""
        return self if self.is_known else replace(reported, gates=self.gates)

    def _stated(self, feature: Feature) -> bool | None:
        if (feature.name, True) in self.gates:
            return True
        return False if (feature.name, False) in self.gates else None

    def has(self, feature: Feature) -> bool:
        if self.gates and (stated := self._stated(feature)) is not None:
            return stated
        minor = (feature.is_gate and self.emulated_minor) or self.minor
        return feature.since is not None and feature.since <= minor < (feature.until or minor + 1)

    def allows(self, gate: Feature) -> bool:
        """Say whether a gate that guards fields may be on.

        The API server drops them while it is off, so having them shows it is on.
        """
        return self._stated(gate) is not False

    def is_undecided(self, fault: Feature) -> bool:
        """Whether this patch release may have a fix that we do not know of."""
        if fault.confirmed is None or not self.has(fault) or self._stated(fault) is not None:
            return False
        return self.patch is None or self.patch > fault.confirmed.get(self.minor, -1)

    def doubt_about(self, fault: Feature, what: str) -> str:
        return f"Kubernetes {self} may or may not {what}; say which with --feature-gates={fault.name}=true or false"

    @property
    def warning(self) -> str:
        if self.minor <= NEWEST_MINOR:
            return ""
        return f"Kubernetes {self.text} is newer than 1.{NEWEST_MINOR}, whose rules are used; upgrade the exporter"
