"""The pipeline for one probe: resolve, admit, simulate. Publishing starts from the Answer that comes out."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from exporter.admission.chain import Admitted, admit
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model.workload_kinds import is_daemon_set
from exporter.probes.daemon_evaluation import DaemonSetEvaluation, with_its_quota_back
from exporter.probes.evaluation import Evaluation
from exporter.probes.resolve import resolve
from exporter.probes.revisions import NextPod
from exporter.probes.simulation import Premise
from exporter.probes.spec import Probe

Admission = Callable[[NextPod, Snapshot, Diagnostics], list[Admitted]]


def simulated_admission(pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> list[Admitted]:
    return admit(pod.template, snapshot, diagnostics, pod.siblings)


def first_diagnostics(snapshot: Snapshot, namespaces: Container[str] | None, doubts: Sequence[str] = ()) -> Diagnostics:
    """What bears on every answer in these namespaces, or with None in any."""
    warning = snapshot.version.warning
    return Diagnostics(snapshot.unreadable, [*doubts, *snapshot.doubts_in(namespaces)], [warning] if warning else [])


def evaluate(
    probe: Probe, snapshot: Snapshot, premise: Premise | None = None, admission: Admission = simulated_admission
) -> Evaluation:
    """The pod is resolved and admitted in the real cluster, and counted in the what-if where there is one.

    Raises InputError where the probe has no answer.
    """
    premise = premise or Premise(snapshot)
    diagnostics = first_diagnostics(snapshot, [probe.namespace], premise.doubts)
    subject = resolve(probe, snapshot, diagnostics)
    of_daemon_set = subject.kind is not None and is_daemon_set(subject.kind)
    admitted_in = with_its_quota_back(subject, snapshot) if of_daemon_set else snapshot
    evaluations = [
        (DaemonSetEvaluation if of_daemon_set else Evaluation)(
            probe, pod.template, subject, pod.unless_refused(admitted), snapshot, premise
        )
        for pod in subject.pods
        for admitted in admission(pod, admitted_in, diagnostics)
    ]
    return (
        min(evaluations, key=lambda each: (each.brief.counted_on, each.brief.instances))
        if evaluations[1:]
        else evaluations[0]
    )
