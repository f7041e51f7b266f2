"""Admission against the API server's dry run, which is quick enough to try thousands of pods."""

from typing import NamedTuple

import pytest

from exporter.api.connection import Connection
from exporter.api.credentials import Login
from exporter.api.once import read_cluster
from exporter.cluster.snapshot import Snapshot
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import FIT_KINDS
from exporter.model.meta import convert, to_plain
from exporter.model.pod import Taint, TemplateSpec
from exporter.model.requests import of_pod
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.conformance import oracle
from tests.conformance.case import without_copy_name
from tests.conformance.generator.templates import TAINT_KEYS, Templates
from tests.support.api import Api, ApiError
from tests.support.generated.seeds import scaled
from tests.support.manifests import Object

PODS_PER_POLICY = 150
TAINTS = [
    Taint(key, value, effect)
    for key in (*TAINT_KEYS, "sandbox")
    for value in ("", "a")
    for effect in ("NoSchedule", "NoExecute")
]


class Outcome(NamedTuple):
    stored: Object | None = None
    refusal: str = ""  # by a plugin; the wording of a failed validation is our own
    problem: str = ""


def _as_scheduled(spec: TemplateSpec) -> Object:
    """What the scheduler reads, without the differences in spelling that mean nothing to it."""
    return {
        "containers": [(each.name, each.resources) for each in spec.containers + spec.init_containers],
        "resources": (of_pod(spec, "requests"), of_pod(spec, "limits"), spec.overhead),
        "ports": spec.host_ports(of_sidecars=True),
        "nodes": (spec.node_selector, spec.affinity.node_affinity),
        "tolerations": [any(each.tolerates(taint) for each in spec.tolerations) for taint in TAINTS],
        "affinity": to_plain((spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)),
        "spread": to_plain(spec.topology_spread_constraints),
        "priority": (spec.priority, spec.priority_class_name, spec.preemption_policy),
    }


def _complaints(refusal: str) -> list[str]:
    """A LimitRange lists them in an order that changes from pod to pod."""
    return sorted(refusal.strip("[]").split(", "))


def _theirs(api: Api, pod: Object) -> Outcome:
    try:
        stored = api.request("POST", f"{api.path('Pod')}?dryRun=All&fieldValidation=Strict", pod)
    except ApiError as error:
        if error.status not in (403, 422):
            raise
        return Outcome(refusal=without_copy_name(error.message)) if error.status == 403 else Outcome(problem=str(error))
    return Outcome(_as_scheduled(convert(stored["spec"], TemplateSpec)))


def _ours(snapshot: Snapshot, pod: Object) -> Outcome:
    try:
        evaluation = evaluate(read_probe({"metadata": {"name": "app"}, "spec": {"template": pod}}), snapshot)
    except InputError as error:
        return Outcome(problem=str(error))
    if refusal := evaluation.admitted.refusal:
        return Outcome(problem=refusal) if " is invalid: " in refusal else Outcome(refusal=refusal)
    if evaluation.admitted.allowance and not evaluation.admitted.allowance.copies:
        return Outcome(refusal=evaluation.admitted.allowance.refusal)
    return Outcome(_as_scheduled(evaluation.pod.spec))


@pytest.mark.parametrize("seed", range(scaled(12)))
def test_a_pod_is_stored_or_refused_as_the_api_server_would(oracle_plane, seed):
    templates = Templates(seed)
    oracle.load(oracle_plane, templates.policies())
    oracle.let_admission_catch_up(oracle_plane)
    connection = Connection(Login(str(oracle_plane.kubeconfig)))
    snapshot = read_cluster(connection, ClusterConfig(), FIT_KINDS, lambda *_: None).snapshot()
    for _ in range(PODS_PER_POLICY):
        pod = templates.pod()
        ours, theirs = _ours(snapshot, pod), _theirs(oracle_plane.api, pod)
        assert ours.stored == theirs.stored, (pod, ours, theirs)
        if ours.refusal and theirs.refusal:
            assert _complaints(ours.refusal) == _complaints(theirs.refusal), pod
