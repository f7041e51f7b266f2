"""PromQL about a selection of probes."""

from dataclasses import dataclass

from exporter.probes.verdict import MEANINGS, State
from grafana.panels import Words

IDENTITY = "cluster, probe_namespace, probe"
_MOST_REPLICAS = 5  # with more, a list of the worst probes is shorter
_COLOURS = {
    **dict.fromkeys((State.EXHAUSTED, State.REFUSED), "red"),
    **dict.fromkeys((State.LOW, State.AT_RISK), "orange"),
    **dict.fromkeys((State.NOT_READY, State.UNKNOWN), "purple"),
    State.FULL: "blue",
    State.OK: "green",
}
STATES: Words = [(each.value, _COLOURS[each]) for each in State]
STATE_COLOURS = {name: (name, colour) for name, colour in STATES}
STATES_EXPLAINED = " ".join(f"{state}: {meaning}" for state, meaning in MEANINGS.items())


@dataclass(frozen=True)
class Probes:
    selector: str

    def having(self, matcher: str) -> "Probes":
        return Probes(f"{self.selector}, {matcher}")

    def series(self, name: str) -> str:
        return f"capacity_probe_{name}{{{self.selector}}}"

    def metric(self, name: str, *labels: str) -> str:
        """A capacity_probe_ metric, by probe and `labels`. Replicas merge with max: a sum would double the room."""
        return f"max by ({', '.join([IDENTITY, *labels])}) ({self.series(name)})"

    def largest(self, name: str, *labels: str) -> str:
        """One series a probe: its largest, with the `labels` that name it."""
        return f"topk by ({IDENTITY}) (1, {self.metric(name, *labels)})"

    @property
    def count(self) -> str:
        return self.metric("schedulable_instances")

    @property
    def headroom(self) -> str:
        return self.metric("headroom_instances")

    @property
    def required(self) -> str:
        return self.metric("required_instances")

    @property
    def after_loss(self) -> str:
        """The headroom after the worst of the losses that it must survive."""
        return f"min by ({IDENTITY}) ({self.series('failover_instances')})"

    @property
    def minor(self) -> str:
        """Those that ask for no action, whatever their state."""
        return self.having('severity="info"').metric("info")

    def in_state(self, pattern: str) -> str:
        return self.having(f'state=~"{pattern}"').metric("state")

    @property
    def state(self) -> str:
        """An index into STATES, which are worst first. Of replicas that disagree, the worse counts."""
        indexes = (
            f"""{self.having(f'state="{each}"').series("state")} * {index}""" for index, each in enumerate(State)
        )
        return f"min by ({IDENTITY}) ({' or '.join(indexes)})"

    def worst(self, how_many: int, *labels: str) -> str:
        """The probes that the exporter's page lists first, each once, with these labels of its rank.

        Of replicas that disagree, the worse counts. They are merged last, since merging thousands of series is slow.
        """
        candidates = f"bottomk by ({IDENTITY}) (1, bottomk({_MOST_REPLICAS * how_many}, {self.series('rank')}))"
        return f"bottomk({how_many}, min by ({', '.join([IDENTITY, *labels])}) ({candidates}))"

    def among_worst(self, name: str, how_many: int) -> str:
        """A capacity_probe_ metric of those probes alone, with its replicas not yet merged."""
        return f"{self.series(name)} and on ({IDENTITY}) {self.worst(how_many)}"
