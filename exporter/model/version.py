"""The behaviours that differ between Kubernetes releases."""

from __future__ import annotations

import re
from dataclasses import dataclass

_NEWEST_MINOR = 34


@dataclass(frozen=True)
class Version:
    """A cluster's version. One that is unknown, as with plain files, behaves like the newest modelled."""

    text: str = ""
    minor: int = _NEWEST_MINOR

    @classmethod
    def parse(cls, text: str) -> Version:
        match = re.match(r"v?1\.(\d{1,4})", text)
        return cls(text, int(match[1]) if match else _NEWEST_MINOR)

    @property
    def counts_resizes(self) -> bool:
        return self.minor >= 33

    @property
    def counts_sidecar_ports(self) -> bool:
        return self.minor >= 34

    @property
    def merges_spread_keys(self) -> bool:
        return self.minor >= 34

    @property
    def has_pod_level_resources(self) -> bool:
        return self.minor >= 34
