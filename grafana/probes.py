"""PromQL about a selection of probes."""

from dataclasses import dataclass

from grafana.panels import Words

IDENTITY = "cluster, probe_namespace, probe"
STATES: Words = [("Exhausted", "red"), ("Low", "orange"), ("No answer", "purple"), ("Full", "yellow"), ("OK", "green")]


@dataclass(frozen=True)
class Probes:
    selector: str

    def metric(self, name: str, *labels: str, modifier: str = "") -> str:
        """A capacity_probe_ metric, by probe and `labels`. Replicas merge with max: a sum would double the room."""
        return f"max by ({', '.join([IDENTITY, *labels])}) (capacity_probe_{name}{{{self.selector}}}{modifier})"

    def largest(self, name: str, *labels: str) -> str:
        """One series a probe: its largest, with the `labels` that name it."""
        return f"topk by ({IDENTITY}) (1, {self.metric(name, *labels)})"

    @property
    def count(self) -> str:
        return self.metric("schedulable_instances")

    def headroom(self, modifier: str = "") -> str:
        """History from before countOn has no headroom series, and its count is its headroom."""
        names = ("headroom_instances", "schedulable_instances", "counts_on")
        headroom, count, counts_on = (self.metric(name, modifier=modifier) for name in names)
        return f"({headroom} or ({count} unless {counts_on}))"

    @property
    def undecided(self) -> str:
        """The probes whose known headroom is absent or too low, while a pool that they count on is unknown."""
        counts_on = Probes(f'{self.selector}, source="Autoscaler"').metric("counts_on")
        at_least = Probes(f'{self.selector}, basis="AtLeast"').metric("scale_limited_by")
        is_decided = f"{self.headroom()} >= ({self.required} or 0 * {counts_on}) or {self.headroom()} == 0"
        return f"({counts_on} and {at_least} unless ({is_decided}))"

    @property
    def required(self) -> str:
        return self.metric("required_instances")

    def spare(self, modifier: str = "") -> str:
        """The headroom less the requirement, if there is one."""
        count = self.headroom(modifier)
        return f"({count} - {self.metric('required_instances', modifier=modifier)} or {count})"

    @property
    def state(self) -> str:
        """An index into STATES, which are worst first."""
        ready = self.metric("ready")
        conditions = [
            f"{self.headroom()} == 0 and {self.required} > 0",
            f"{self.headroom()} < {self.required} unless {self.undecided}",
            f"{ready} == 0 or {self.undecided}",
            f"{self.headroom()} == 0",
            ready,
        ]
        return "\nor ".join(f"({condition}) * 0 + {index}" for index, condition in enumerate(conditions))
