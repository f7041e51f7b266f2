"""What `check` prints. The verbose text and the JSON keep cluster-capacity's form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from exporter.model.errors import printable
from exporter.model.meta import to_plain
from exporter.model.quantity import approximate_units, format_units
from exporter.model.words import as_sentence, counted, counted_with, first_few, more_pods_fit
from exporter.outputs.document import Listing, as_markdown, table
from exporter.outputs.overview import CommonCause
from exporter.outputs.probes_table import probes_table, required_in_words
from exporter.outputs.summaries import Json, figures, node_summary
from exporter.pending.refusal import ADMISSION, QUOTA
from exporter.pools.scalable import AT_LEAST, ESTIMATE, LIMIT, Scalable
from exporter.probes.answer import Answer
from exporter.probes.daemon_evaluation import DaemonSetEvaluation
from exporter.probes.evaluation import Evaluation
from exporter.probes.explain import explain
from exporter.probes.job_figures import JobFigures
from exporter.probes.result import Result
from exporter.probes.sentences import explanation_of, in_words, stranded_in_words, unknown_in_words
from exporter.probes.verdict import Unknown, state_of
from exporter.queues.stops import StopReason

_PRIMARY = ("cpu", "memory")
_MOST_STOPS = _MOST_NAMED = 3


def causes_in_words(causes: Iterable[CommonCause], unknowns: Mapping[Unknown, list[Result]]) -> list[str]:
    def with_explanation(result: Result) -> str:
        return f"{in_words(result)} {explanation_of(result)}".strip()

    def line(common: CommonCause) -> str:
        names = ["/".join(result.probe.key) for result, _ in common.short]
        return (
            f"{first_few(names, _MOST_NAMED)}: {common.sentence if names[1:] else with_explanation(common.short[0][0])}"
        )

    lines = list(map(line, causes))
    for unknown, results in unknowns.items():
        names = ["/".join(result.probe.key) for result in results]
        lines.append(f"{first_few(names, _MOST_NAMED)}: {unknown_in_words(unknown)}")
    return lines


def _growth_in_words(scalable: Scalable) -> str:
    fit = more_pods_fit(scalable.instances)
    if scalable.known_instances is None:
        fit = "it is unknown how many more pods fit"
    elif scalable.instances:
        fit = {LIMIT: "", ESTIMATE: "about ", AT_LEAST: "at least "}[scalable.basis] + fit
    if scalable.at_most is not None and scalable.at_most > scalable.instances:
        fit += f" (at most {scalable.at_most:,})"
    stops = [as_sentence(str(stop)) for stop in scalable.stops[:_MOST_STOPS]]
    if others := len(scalable.stops[_MOST_STOPS:]):
        stops.append(f"{counted_with(others, 'more limit', 'applies', 'apply')}.")
    return " ".join([f"If the autoscaler adds all the nodes that it can, {fit}.", *stops])


def _jobs_in_words(answer: Answer, jobs: JobFigures) -> Iterable[str]:
    size, in_flavor = counted(jobs.pods.job.pods, "pod"), f" in flavor {jobs.flavor}" * bool(jobs.flavor)
    if jobs.stop:
        admitted = counted(jobs.admitted, "more job") if jobs.admitted else "no more jobs"
        running = f", and {jobs.runnable:,} would run" * bool(jobs.admitted)
        yield f"Queue {jobs.queue} would admit {admitted} of {size}{running}."
    else:
        yield f"{as_sentence(answer.more_fit(jobs.runnable))} Each has {size}."
    if answer.limited_by.label not in tuple(StopReason):
        admitted = f"would be admitted{in_flavor}, but " * (jobs.admitted > jobs.runnable)
        yield f"The next job {admitted}would not get all its pods: {answer.message}"
    elif jobs.stop:
        yield f"The next job would {'never be admitted' if jobs.stop.is_never else 'wait'}: {jobs.stop.message}."


@dataclass(frozen=True)
class Sections:
    """The further answers that were asked for."""

    preempting: bool = False
    largest_request: bool = False
    required: bool = False
    explain: bool = False


class Report:
    def __init__(self, evaluation: Evaluation, result: Result, max_limit: int, without_clones: int | None) -> None:
        self._evaluation = evaluation
        self._result = result
        self._answer = answer = evaluation.answer
        self._max_limit = max_limit
        self._without_clones = without_clones
        self.count = min(answer.instances, max_limit or answer.instances)
        if 0 < max_limit <= answer.instances:
            self._fail_type, self._message = "LimitReached", f"Maximum number of pods simulated: {max_limit}"
        else:
            is_refused = answer.limited_by in (QUOTA, ADMISSION) or answer.limited_by.label in tuple(StopReason)
            self._fail_type = "Forbidden" if is_refused else "Unschedulable"
            self._message = answer.message

    def _distribution(self) -> list[tuple[str, int]]:
        evaluation = self._evaluation
        copies = evaluation.placed(self.count)
        placed = [(evaluation.snapshot.nodes.names[row], int(copies[row])) for row in copies.nonzero()[0]]
        return sorted(placed, key=lambda entry: -entry[1])

    def _requests(self, *, primary: bool) -> dict[str, str]:
        requests = {**dict.fromkeys(_PRIMARY, 0), **self._answer.requests}
        return {name: format_units(name, amount) for name, amount in requests.items() if (name in _PRIMARY) == primary}

    def _verbose(self) -> str:
        name, primary = self._evaluation.probe.name, self._requests(primary=True)
        lines = [f"{name} pod requirements:", f"\t- CPU: {primary['cpu']}", f"\t- Memory: {primary['memory']}"]
        for title, pairs in (
            ("ScalarResources", self._requests(primary=False)),
            ("NodeSelector", self._evaluation.pod.spec.node_selector),
        ):
            if pairs:
                lines.append(f"\t- {title}: {','.join(f'{key}={value}' for key, value in sorted(pairs.items()))}")
        lines += ["", f"The cluster can schedule {self.count} instance(s) of the pod {name}."]
        lines += ["", f"Termination reason: {self._fail_type}: {self._message}"]
        if self.count:
            lines += ["", "Pod distribution among nodes:", name]
            lines += [f"\t- {node}: {copies} instance(s)" for node, copies in self._distribution()]
        return "\n".join(map(printable, lines))

    @property
    def _gain(self) -> str:
        before, after = self._without_clones or 0, self._answer.instances
        return f"The added nodes raise the count by {after - before:,}, from {before:,} to {after:,}."

    @property
    def remarks(self) -> Iterable[str]:
        """What someone who is shown the count alone must still be told."""
        answer = self._answer
        if isinstance(self._evaluation, DaemonSetEvaluation):
            yield answer.message
        if answer.jobs:
            yield from _jobs_in_words(answer, answer.jobs)
        if self._without_clones is not None:
            yield self._gain
        if answer.scalable:
            yield _growth_in_words(answer.scalable)
        if answer.count_on and (answer.counts_on_more or self._evaluation.names_count_on):
            unit = answer.unit if answer.demand.nodes is None else "node"
            count = f"{'at least ' * answer.is_lower_bound}{counted(answer.headroom, unit)}"
            count = "unknown" if answer.known_headroom is None else count
            yield f"Headroom, counting on {' and '.join(answer.count_on)}: {count}."
        if (at_most := answer.within_quota(answer.at_most or 0)) > answer.instances:
            yield f"In another order of placement, up to {counted(at_most, 'pod')} may fit."
        if answer.pending_pods:
            command = f"capacity-exporter pending -n {self._evaluation.probe.namespace}"
            yield f"The workload has {counted(answer.pending_pods, 'unschedulable pod')}; see `{command}`."

    def _further(self, sections: Sections) -> Iterable[str]:
        answer = self._answer
        yield from self.remarks
        if sections.required:
            required = (required_in_words(answer, source) for source, count in answer.required.items() if count)
            yield f"Required: {', '.join(required) or 'none'}"
        if sections.preempting and not answer.jobs:
            yield f"If lower-priority pods are preempted, {more_pods_fit(answer.preempting or 0)}."
        if sections.largest_request:
            lines = (
                f"\t- {name}: {approximate_units(name, most)} "
                f"({approximate_units(name, sum(self._evaluation.free[name][answer.eligible].tolist()))} free in all)"
                for name, most in answer.largest.items()
            )
            listing = "\n".join(["The largest request with which one more pod fits:", *lines])
            yield listing if answer.largest else "No change to a single request would make one more pod fit."
        for key, domains in answer.domains.items():
            lines = (f"\t- {name or '(no label)'}: {counted(count, 'pod')}" for name, count in domains.items())
            yield "\n".join([f"Pods that fit, by {key}:", *lines])
        for key, loss in self._result.failovers.items():
            pods = "Every evicted pod finds another node."
            if loss.stranded:
                pods = stranded_in_words(loss, f"{key}={loss.stranded_domain}")
            elif loss.unplaced:
                pods = (
                    f"{counted_with(loss.unplaced, 'pod', 'is', 'are')} tied to the lost nodes, "
                    "and would not be replaced."
                )
            yield f"Headroom if {key}={loss.domain} is lost: {counted(loss.instances, answer.unit)}. {pods}"
        if sections.explain:
            header = [
                "NODE",
                "PODS",
                *(f"FREE {name.upper()}" for name in self._evaluation.free),
                "WHAT STOPS THE NEXT POD",
            ]
            nodes = explain(self._evaluation)
            yield table(header, ([node.name, node.copies, *node.free.values(), node.summary] for node in nodes))

    def text(self, sections: Sections, *, verbose: bool, bare: bool) -> str:
        """Return the report as text.

        `bare` keeps to the count alone, for scripts, even where a probe's file asks for more.
        """
        return "\n\n".join(
            [self._verbose() if verbose else str(self.count), *(() if bare else self._further(sections))]
        )

    def markdown(self, sections: Sections) -> str:
        further = (line.strip("\t- ") for text in self._further(sections) for line in text.split("\n"))
        heading = f"Capacity: {self._answer.more_fit(self._answer.fit_now if self._answer.jobs else self.count)} now"
        if self._answer.demand.nodes is not None:
            heading = f"Capacity: the DaemonSet's pod fits on {counted(self.count, 'node')}"
        return as_markdown(heading, [probes_table([self._result]), Listing("", [in_words(self._result), *further])])

    def data(self, sections: Sections, created: str) -> Json:
        evaluation, answer = self._evaluation, self._answer
        name = evaluation.probe.name
        scalars = {key: amount for key, amount in answer.requests.items() if key not in _PRIMARY}
        requirements = {
            "podName": name,
            "resources": {"primaryResources": self._requests(primary=True), "scalarResources": scalars or None},
            "nodeSelectors": evaluation.pod.spec.node_selector or None,
        }
        rejected = {} if evaluation.admitted.refusal else evaluation.fit.rejected
        is_whole = self.count == answer.fitting
        status: dict[str, Any] = {
            "creationTimestamp": created,
            "replicas": self.count,
            "failReason": {"failType": self._fail_type, "failMessage": self._message},
            "pods": [
                {
                    "podName": name,
                    "replicasOnNodes": [
                        {"nodeName": node, "replicas": copies} for node, copies in self._distribution()
                    ],
                    "failSummary": [
                        {"reason": reason.text, "count": count} for reason, count in sorted(rejected.items())
                    ],
                }
            ],
            **figures(self._result),
            "inexactBecause": self._result.doubts,
            "splitIsUnique": not self.count
            or (is_whole and evaluation.fit.solution.split_is_unique and not (answer.doubts or answer.jobs)),
            "notes": self._result.notes,
            "required": answer.required,
            "sufficientHeadroom": answer.is_sufficient and not answer.missing_data,
            "verdict": state_of(self._result).value,
        }
        if answer.scalable:
            taking = {pool[:2] for pool in answer.scalable.pools}
            others = (summary for summary in evaluation.pools.summaries.values() if summary[:2] not in taking)
            status["pools"] = [
                *(pool | {"takesPod": True} for pool in answer.scalable.pool_fields()),
                *(pool | {"takesPod": False} for pool in answer.scalable.pool_fields(others)),
            ]
        if self._without_clones is not None:
            status["replicasWithoutAddedNodes"] = self._without_clones
        if isinstance(evaluation, DaemonSetEvaluation):
            status["refusingNodes"] = [
                {"nodeName": node, "reasons": [reason.text for reason in reasons]}
                for node, reasons in evaluation.refusing_nodes.items()
            ]
        if sections.explain:
            status["nodes"] = [node_summary(node) for node in explain(evaluation)]
        template = (
            {"apiVersion": "v1", "kind": "Pod"}
            | to_plain(evaluation.template)
            | {"spec": to_plain(evaluation.pod.spec)}
        )
        spec = {"templates": [template], "replicas": self._max_limit, "podRequirements": [requirements]}
        return {"spec": spec, "status": status}
