"""Where a probe stands: what the metrics, the status and the page are all made from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model.conditions import NOT_SYNCED
from exporter.model.errors import InputError
from exporter.pending.refusal import NO_LABEL, Obstacle, no_such_label
from exporter.pools.pools import Pools, pools_of
from exporter.probes.answer import Answer
from exporter.probes.failover import Failover, ShortAfterLoss, worst_loss
from exporter.probes.node_reasons import HAS_ROOM
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import Probe
from exporter.trials.losses import DomainLosses
from exporter.whatif.steps import finish
from exporter.workloads.lookup import KindNotReadError, WorkloadMissingError

log = structlog.get_logger()

BAD_ANNOTATION = "InvalidAnnotation"
_MAX_COUNTERS = 64  # edits can bring ever new resource names
_ESTIMATE = "the headroom includes an estimate of the nodes that the autoscaler would add"
_LEFT_OUT = {
    "node": "per-node series are left out: all probes together exceed --max-node-series",
    "node reason": "the series with each node's reason are left out: all probes together exceed --max-node-series",
    "domain": "groupBy series are left out: all probes together have too many of them",
}


def full_answer(probe: Probe, snapshot: Snapshot) -> Answer:
    return evaluate(probe, snapshot).answer


@dataclass(frozen=True, slots=True)
class Result:
    probe: Probe
    answer: Answer | None = None
    reason: str = NOT_SYNCED  # CamelCase; why there is no answer
    problem: str = "the cluster has not been read yet"
    failovers: dict[str, Failover] = field(default_factory=dict)  # by survive key
    missing_failovers: dict[str, str] = field(default_factory=dict)  # by survive key: why it has no figure
    left_out: tuple[str, ...] = ()  # which of its series exceed a budget: the keys of _LEFT_OUT
    at_peak: tuple[Obstacle, int] | None = None  # what stops how many of its pods with every HPA at its maximum
    is_peak_unknown: bool = False  # it may grow, and discovery has no verdict on its pods at the peak
    as_of: float | None = None  # the time of the snapshot that last gave an answer
    successes: int = 0
    errors: int = 0
    rejections: dict[tuple[str, str], int] = field(default_factory=dict)
    # `state_of` remembers its answer here, since each of thousands of results is asked many times. A copy forgets it.
    known_state: Any = field(default=None, init=False, compare=False, repr=False)

    @property
    def doubts(self) -> list[str]:
        """Why the figures are not exact."""
        of_losses = [f"survive {key}: {doubt}" for key, loss in self.failovers.items() for doubt in loss.doubts]
        if self.answer is None:
            return []
        return [*self.answer.doubts, *[_ESTIMATE] * self.answer.is_estimate, *of_losses]

    @property
    def notes(self) -> list[str]:
        shortlisted = (key for key, loss in self.failovers.items() if loss.tried < loss.domains)
        undecided = (key for key, loss in self.failovers.items() if loss.is_undecided)
        return [
            *(_LEFT_OUT[name] for name in self.left_out if name != "node reason" or "node" not in self.left_out),
            *(
                f"survive {key}: the headroom was counted only for the losses that are likely to be the worst"
                for key in shortlisted
            ),
            *(
                f"survive {key}: a pool's node size or limit is unknown, so more pods may fit than is shown"
                for key in undecided
            ),
            *(
                f"survive {key}: the loss was not simulated, because {why}"
                for key, why in self.missing_failovers.items()
            ),
            *(self.answer.notes if self.answer else ()),
        ]

    @property
    def failing_losses(self) -> dict[str, Failover]:
        return {key: loss for key, loss in self.failovers.items() if self.answer and loss.fails(self.answer)}

    @property
    def loss_shortfalls(self) -> dict[str, ShortAfterLoss]:
        return {key: loss.shortfall for key, loss in self.failovers.items() if loss.shortfall}

    @property
    def severity(self) -> str:
        """The severity to alert with. Nobody is paged for a shortfall that an unknown pool may cover."""
        answer, failing = self.answer, self.failing_losses.values()
        only_after_loss = answer and answer.is_sufficient and failing and all(loss.is_undecided for loss in failing)
        return "Info" if answer and (answer.is_undecided or only_after_loss) else self.probe.spec.severity

    def withheld(self, reason: str, problem: str) -> Result:
        return replace(
            self, answer=None, reason=reason, problem=problem, failovers={}, missing_failovers={}, left_out=()
        )

    def for_probe(self, probe: Probe) -> Result:
        """Carry this result over to the probe's current version. Counters survive an edit, not a deletion."""
        if probe is self.probe:
            return self
        if probe.uid != self.probe.uid:
            return Result(probe)
        return replace(self, probe=probe, failovers={}, missing_failovers={})

    def evaluated(self, snapshot: Snapshot, answer_to: Callable[[Probe, Snapshot], Answer] = full_answer) -> Result:
        try:
            answer = answer_to(self.probe, snapshot)
        except KindNotReadError as error:
            return self.withheld(NOT_SYNCED, str(error))
        except WorkloadMissingError as error:
            return self._failed("WorkloadNotFound", str(error))
        except OverBudgetError as error:
            return self._failed("TooComplex", str(error))
        except InputError as error:
            return self._failed(
                BAD_ANNOTATION if self.probe.is_discovered and self.probe.problem else "InvalidSpec", str(error)
            )
        except Exception as error:  # one probe must not take the others down, even through a fault of ours
            log.exception("evaluation failed", probe_namespace=self.probe.namespace, probe=self.probe.name)
            return self._failed("InternalError", f"the evaluation failed with {type(error).__name__}; see the log")
        return self.answered(answer, snapshot)

    def answered(self, answer: Answer, snapshot: Snapshot) -> Result:
        if self.probe.is_discovered:  # it has neither counters nor losses
            return Result(
                self.probe,
                answer,
                "",
                "",
                at_peak=self.at_peak,
                is_peak_unknown=self.is_peak_unknown,
                as_of=snapshot.as_of,
            )
        refusing = {reason: nodes for reason, nodes in answer.nodes_now.items() if reason != HAS_ROOM}
        rejections = {reason: count for reason, count in self.rejections.items() if reason not in refusing}
        rejections |= {reason: self.rejections.get(reason, 0) + nodes for reason, nodes in refusing.items()}
        keys = losable_keys(self.probe, snapshot)
        return replace(
            self,
            answer=answer,
            reason="",
            problem="",
            failovers={key: loss.beside(answer) for key, loss in self.failovers.items() if key in keys},
            missing_failovers={key: why for key, why in self.missing_failovers.items() if not why.startswith(NO_LABEL)}
            | {key: no_such_label(key, snapshot.nodes) for key in self.probe.spec.survive if key not in keys},
            as_of=snapshot.as_of,
            successes=self.successes + 1,
            rejections=dict(list(rejections.items())[-_MAX_COUNTERS:]),
        )

    def with_failover(self, key: str, failover: Failover) -> Result:
        assert self.answer
        failovers = self.failovers | {key: failover.beside(self.answer)}
        return replace(
            self,
            failovers={
                topology_key: failovers[topology_key]
                for topology_key in self.probe.spec.survive
                if topology_key in failovers
            },
            missing_failovers={
                topology_key: why for topology_key, why in self.missing_failovers.items() if topology_key != key
            },
        )

    def without_failover(self, key: str, why: str) -> Result:
        failovers = {topology_key: failover for topology_key, failover in self.failovers.items() if topology_key != key}
        return replace(self, failovers=failovers, missing_failovers=self.missing_failovers | {key: why})

    def with_all_failovers(
        self, snapshot: Snapshot, pools: Pools | None = None, *, every_domain: bool = False
    ) -> Result:
        """Add every `survive` figure at once, for a caller who can wait.

        The snapshot is the one that gave the answer; a what-if needs `pools` too.
        """
        result, pools = self, pools or pools_of(snapshot)
        for key in losable_keys(self.probe, snapshot) if self.answer else ():
            assert self.answer
            try:
                result = result.with_failover(
                    key,
                    finish(
                        worst_loss(
                            self.answer,
                            self.probe.workload,
                            DomainLosses(snapshot, key, self.answer.count_on, pools),
                            None if every_domain else 1,
                        )
                    ),
                )
            except OverBudgetError as error:
                result = result.without_failover(key, str(error))
        return result

    def _failed(self, reason: str, problem: str) -> Result:
        return replace(self.withheld(reason, problem), errors=self.errors + 1)


def losable_keys(probe: Probe, snapshot: Snapshot) -> list[str]:
    """The probe's survive keys that some node has."""
    return [key for key in probe.spec.survive if snapshot.nodes.topology(key).names]
