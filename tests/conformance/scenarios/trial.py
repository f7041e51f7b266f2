"""Puts one scenario to `plan` and then to the cluster."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.conformance.product import STANDARD_STREAMS
from tests.conformance.scenarios.cluster import ScenarioCluster
from tests.conformance.scenarios.generator import KINDS, ScenarioCase
from tests.support.checking import run_plan
from tests.support.manifests import Object

_SAVED = (
    *("Node", "Pod", "PriorityClass", "ResourceQuota", "PodDisruptionBudget"),
    *("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    *("StorageClass", "CSINode", "PersistentVolume", "PersistentVolumeClaim"),
)


@dataclass(frozen=True)
class ScenarioTrial:
    case: ScenarioCase
    cluster: list[Object]  # as `plan` saw it
    answer: dict
    domain: str  # that was really lost
    did_fit: bool

    def disagreements(self) -> list[str]:
        verdict = self.answer["verdict"]
        is_wrong = verdict == ("Short" if self.did_fit else "Fits")
        return [f"{verdict}, but the pods {'found' if self.did_fit else 'lack'} their places"] if is_wrong else []

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        about = {"flags": self.case.flags(), "didFit": self.did_fit, "domain": self.domain, "answer": self.answer}
        for name, content in (("cluster", self.cluster), ("manifests", self.case.changed), ("outcome", about)):
            (folder / f"{name}.json").write_text(json.dumps(content))


def try_scenario(plane, case: ScenarioCase) -> ScenarioTrial:
    """Only one domain can really be lost: the one that `plan` names, or else the largest."""
    try:
        cluster = ScenarioCluster(plane, case)
        cluster.prepare()
        saved = [{"kind": kind} | each for kind in _SAVED for each in plane.api.items(kind)]
        with STANDARD_STREAMS:
            done = run_plan(
                "--kubeconfig", plane.kubeconfig, *case.flags(), "-o", "json", stdin=json.dumps(case.changed)
            )
        assert done.exit_code in (0, 1), done.stderr
        answer = json.loads(done.stdout)
        domain = answer.get("worstDomain", case.largest_domain)
        return ScenarioTrial(case, saved, answer, domain, cluster.carry_out(domain))
    finally:
        plane.wipe()


def summarise_scenarios(trials: list[ScenarioTrial]) -> str:
    lines = [f"{'':16}{'cases':>7}{'Fits':>7}{'Short':>7}{'Tight':>7}{'of which fitted':>17}{'contradicted':>14}"]
    for kind in (*KINDS, "all"):
        own = [each for each in trials if kind in (each.case.kind, "all")]
        verdicts = Counter(each.answer["verdict"] for each in own)
        fitted = sum(each.did_fit for each in own if each.answer["verdict"] == "Tight")
        figures = "".join(f"{count:7}" for count in (len(own), *map(verdicts.__getitem__, ("Fits", "Short", "Tight"))))
        lines.append(f"{kind:16}{figures}{fitted:17}{sum(bool(each.disagreements()) for each in own):14}")
    return "\n".join([*lines, f"Tight: {verdicts['Tight'] / max(len(trials), 1):.1%}"])
