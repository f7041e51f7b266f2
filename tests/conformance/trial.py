"""Puts one case to the product and then to the scheduler, and says where they differ."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.conformance import oracle, product
from tests.conformance.case import Case, without_copy_name
from tests.conformance.oracle import Verdict
from tests.conformance.product import Answer
from tests.support.binaries import KUBERNETES
from tests.support.controlplane import ControlPlane

_QUOTA_NAME = re.compile(r"(?:exceeded quota|failed quota|status unknown for quota): ([^,:]+)")


@dataclass(frozen=True)
class Trial:
    case: Case
    answer: Answer
    verdict: Verdict
    same_wording: bool  # the product words its messages as one release of the scheduler does
    other_refusals: frozenset[str] = frozenset()

    @property
    def split_compared(self) -> bool:
        return self.answer.exact and self.answer.split_is_unique

    @property
    def message_compared(self) -> bool:
        if not (self.answer.exact and self.same_wording):
            return False
        by = self.verdict.refused_by
        if self.verdict.message.startswith("running "):  # which of several faulty nodes it comes from is random
            return False
        return by == "admission" or (by == "scheduler" and self.answer.split_is_unique)

    def disagreements(self) -> list[str]:
        """An answer that is not exact for the sake of order alone promises just its upper bound."""
        ours, theirs = self.answer, self.verdict
        if not ours.exact:
            is_bounded = all("depend" in cause for cause in ours.inexact_because)
            is_beyond = is_bounded and theirs.total > ours.at_most
            return [f"atMostInstances: {ours.at_most}, but the cluster says {theirs.total}"] if is_beyond else []
        fail_type = "Unschedulable" if theirs.refused_by == "scheduler" else "Forbidden"
        pairs = [("total", ours.total, theirs.total), ("failType", ours.fail_type, fail_type)]
        pairs.append(("ends in an error", *(each.message.startswith("running ") for each in (ours, theirs))))
        pairs.append(("crashes", False, theirs.message == oracle.CRASH))
        if self.split_compared:
            pairs.append(("split", ours.nodes, theirs.nodes))
        if self.message_compared and without_copy_name(ours.message) not in self.other_refusals:
            pairs.append(("message", without_copy_name(ours.message), without_copy_name(theirs.message)))
        return [f"{what}: {found!r}, but the cluster says {true!r}" for what, found, true in pairs if found != true]

    def save(self, folder: Path) -> None:
        expected = {
            "about": f"Generated from {', '.join(self.case.rules)}. The product's {'; '.join(self.disagreements())}",
            "total": self.verdict.total,
            "nodes": self.verdict.nodes if self.answer.split_is_unique else None,
            "message": without_copy_name(self.verdict.message),
            "unique": True,
        }
        self.case.write(folder, expected)


def try_case(plane: ControlPlane, case: Case) -> Trial:
    try:
        return _try_once(plane, case)
    except oracle.ClusterChangedError:  # rare: a scheduler that is just starting can drop a nomination
        return _try_once(plane, case)


def _try_once(plane: ControlPlane, case: Case) -> Trial:
    same_wording = plane.api.request("GET", "/version")["gitVersion"] == f"v{KUBERNETES}"
    try:
        oracle.load(plane, case.cluster)
        with tempfile.TemporaryDirectory() as folder:
            answer = product.check(case.pod, "--kubeconfig", plane.kubeconfig, *case.flags(Path(folder)))
        verdict = oracle.ask(plane, case.pod, case.scheduler)
        return Trial(case, answer, verdict, same_wording, _other_refusals(plane, case, answer, verdict))
    finally:
        plane.wipe()


def _other_refusals(plane: ControlPlane, case: Case, answer: Answer, verdict: Verdict) -> frozenset[str]:
    """Which of several refusing quotas is named is random. If the product named another, ask that one alone."""
    ours, theirs = _QUOTA_NAME.search(answer.message), _QUOTA_NAME.search(verdict.message)
    if not (ours and theirs) or ours[1] == theirs[1]:
        return frozenset()
    others = [item for item in case.cluster if item["kind"] != "ResourceQuota" or item["metadata"]["name"] == ours[1]]
    plane.wipe()
    oracle.load(plane, others)
    alone = oracle.ask(plane, case.pod, case.scheduler)
    return frozenset([without_copy_name(alone.message)] if alone.total == verdict.total else [])
