"""Where a probe stands: what the metrics, the status and the page are all made from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model.errors import InputError
from exporter.probes.evaluation import Answer, Evaluation
from exporter.probes.failover import Failover
from exporter.probes.spec import Probe
from exporter.probes.workloads import WorkloadMissingError

log = structlog.get_logger()

NOT_SYNCED = "NotSynced"
STALE = "Stale"
_MAX_COUNTERS = 64  # edits can bring ever new resource names


@dataclass(frozen=True)
class Result:
    probe: Probe
    answer: Answer | None = None
    reason: str = NOT_SYNCED  # CamelCase; why there is no answer
    problem: str = "the cluster has not been read yet"
    failovers: dict[str, Failover] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()  # which of its series exceed a budget: "node", "domain"
    last_success: float | None = None
    successes: int = 0
    errors: int = 0
    rejections: dict[tuple[str, str], int] = field(default_factory=dict)

    def withheld(self, reason: str, problem: str) -> Result:
        return replace(self, answer=None, reason=reason, problem=problem, failovers={}, left_out=())

    def for_probe(self, probe: Probe) -> Result:
        """This result carried over to the probe's current version: counters survive an edit, not a deletion."""
        if probe is self.probe:
            return self
        return replace(self, probe=probe, failovers={}) if probe.uid == self.probe.uid else Result(probe)

    def evaluated(self, snapshot: Snapshot, now: float, *, pod_node_selector: bool) -> Result:
        try:
            answer = Evaluation(self.probe, snapshot, pod_node_selector=pod_node_selector).answer
        except WorkloadMissingError as error:
            return self._failed("WorkloadNotFound", str(error))
        except OverBudgetError as error:
            return self._failed("TooComplex", str(error))
        except InputError as error:
            return self._failed("InvalidSpec", str(error))
        except Exception as error:  # one probe must not take the others down, even through a fault of ours
            log.exception("evaluation failed", probe_namespace=self.probe.namespace, probe=self.probe.name)
            return self._failed("InternalError", f"the evaluation failed with {type(error).__name__}; see the log")
        rejections = {key: count for key, count in self.rejections.items() if key not in answer.rejected}
        rejections |= {key: self.rejections.get(key, 0) + count for key, count in answer.rejected.items()}
        return replace(
            self,
            answer=answer,
            reason="",
            problem="",
            last_success=now,
            successes=self.successes + 1,
            rejections=dict(list(rejections.items())[-_MAX_COUNTERS:]),
        )

    def _failed(self, reason: str, problem: str) -> Result:
        return replace(self.withheld(reason, problem), errors=self.errors + 1)
