"""The pipeline for one probe: resolve, admit, simulate. Publishing starts from the Answer that comes out."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from exporter.admission.chain import Admitted, admit
from exporter.admission.diagnostics import Diagnostics, first_diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.probes.daemon_evaluation import DaemonSetEvaluation, with_its_quota_back
from exporter.probes.evaluation import Evaluation
from exporter.probes.job_evaluation import JobEvaluation
from exporter.probes.resolve import Subject, job_of_probe, resolve
from exporter.probes.simulation import WhatIfCluster
from exporter.probes.spec import Probe
from exporter.workloads.adapters.daemon_set import DaemonSetAdapter
from exporter.workloads.revisions import NextPod

Admission = Callable[[NextPod, Snapshot, Diagnostics], list[Admitted]]


def simulated_admission(pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> list[Admitted]:
    return admit(pod.template, snapshot, diagnostics, pod.siblings)


def _evaluations(
    probe: Probe, subject: Subject, snapshot: Snapshot, what_if_cluster: WhatIfCluster, admission: Admission
) -> Iterator[Evaluation]:
    of_daemon_set = isinstance(subject.adapter, DaemonSetAdapter)
    if subject.adapter and subject.adapter.pod_set and admission is not simulated_admission:
        subject.diagnostics.note("the dry run is skipped, because an operator creates this pod")
        admission = simulated_admission
    admitted_in = with_its_quota_back(subject, snapshot) if of_daemon_set else snapshot
    for pod in subject.pods:
        for admitted in admission(pod, admitted_in, subject.diagnostics):
            yield (DaemonSetEvaluation if of_daemon_set else Evaluation)(
                probe, pod, subject, pod.unless_refused(admitted), snapshot, what_if_cluster
            )


def evaluate(
    probe: Probe,
    snapshot: Snapshot,
    what_if_cluster: WhatIfCluster | None = None,
    admission: Admission = simulated_admission,
) -> Evaluation:
    """Resolve and admit a probe's pod in the real cluster, and count it in the what-if where there is one.

    Raises InputError where the probe has no answer.
    """
    what_if_cluster = what_if_cluster or WhatIfCluster(snapshot)
    diagnostics = first_diagnostics(snapshot, [probe.namespace], what_if_cluster.doubts)
    subjects = resolve(probe, snapshot, diagnostics)
    if job := job_of_probe(probe, subjects, snapshot):
        first = subjects[0]
        of_job = simulated_admission if first.adapter and first.adapter.pod_set else admission

        def admit_one(pod: NextPod) -> Admitted:
            return pod.unless_refused(of_job(pod, snapshot, first.diagnostics)[0])

        return JobEvaluation(probe, job, first, admit_one, snapshot, what_if_cluster)
    evaluations = [
        evaluation
        for subject in subjects
        for evaluation in _evaluations(probe, subject, snapshot, what_if_cluster, admission)
    ]
    return min(evaluations, key=lambda evaluation: evaluation.brief.tightness) if evaluations[1:] else evaluations[0]
