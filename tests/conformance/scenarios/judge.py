"""Compares the answer of `plan` with what really happened.

The verdict is contradicted if it is Fits and the case failed, or Short and it fitted.

The lists in an answer describe one order of events, and the cluster took another. So they are contradicted only in
what cannot depend on chance. They are not compared for Tight, nor for a domain other than the one that was lost.
A step is the scaling or release, a batch, or the loss. After the first, where the pods are is chance already.

Shortfalls
- We name a workload for a cause of its own, and it lacked nothing although every step was carried out. Not its own
  are a resource, a quota, preemption, and landing on another node than its volume is attached to.
- In a scenario of one step, a workload fell short for a cause of its own, and we do not name it. Its own are the
  scheduler's rules where no node lacked room, and a controller that makes no pod.
- In a scenario of one step, we name none of those that fell short, although no pair of theirs and ours competes.

Budgets
- A budget blocked while none of its pods lacked a place, and we do not name it. In a later batch that counts only
  if we name no other failure, which could have come first.
- We name a budget and none of its workloads, and every eviction of every batch was granted.

Outages, but for a workload that was scaled first
- A workload had one that no placing of its missing pods would have averted, and we do not name it. That spares the
  pods that only a quota holds back, which we count as placed.
- We name one that did not happen, or give another number of pods left, while neither side has it fall short.

Failed Jobs
- A Job failed by losing pods that it had at the start, and we do not name it; or the reverse, with every step
  carried out and its pods moved no more than once. Neither counts where a pod can be preempted.
"""

from collections.abc import Iterator

from tests.conformance.scenarios.case import ScenarioCase
from tests.conformance.scenarios.truth import CHANCE_CAUSES, Truth, title

_BY_CHANCE = ("cpu", "memory", "pods", "Quota", "NodeVolumeLimits", "MultiAttach", "preemption")


class Comparison:
    def __init__(self, case: ScenarioCase, answer: dict, truth: Truth) -> None:
        self._case, self._truth, self.verdict = case, truth, answer["verdict"]
        self._has_one_step = bool(case.changed) + len(case.batches) + bool(case.lose) == 1
        self._is_same_loss = not case.asks_each_domain or answer.get("worstDomain") == truth.domain
        self._shortfalls = {
            each["workload"]: "preemption" if each.get("preemptedPods") else each["limitedBy"]
            for each in answer.get("shortfalls", ())
        }
        self._budgets = {each["name"] for each in answer.get("blockingBudgets", ())}
        self._outages = {each["workload"]: each for each in answer.get("outages", ()) if each["domain"] == truth.domain}
        self._failed_jobs = {each["workload"] for each in answer.get("failedJobs", ())}

    def contradictions(self) -> list[str]:
        truth = self._truth
        if self.verdict == "Short" and truth.fits:
            return [f"Short for {sorted({*self._shortfalls, *self._budgets, *self._outages})}, but it fitted"]
        if self.verdict == "Fits" and not truth.fits:
            return [
                f"Fits, but it failed: {truth.shortfalls or ''} {truth.blocking_budgets or ''} {truth.outages or ''}"
            ]
        if self.verdict == "Tight":
            return []
        return [*self._of_shortfalls(), *self._of_budgets(), *self._of_outages(), *self._of_jobs()]

    def agreements(self) -> dict[str, bool]:
        """For each list that either side has entries in, whether they name just the same, chance or not."""
        truth = self._truth
        pairs = {
            "shortfalls": (self._shortfalls, truth.shortfalls),
            "blocking budgets": (self._budgets, truth.blocking_budgets),
            "outages": (self._outages, truth.outages),
            "failed Jobs": (self._failed_jobs, truth.failed_jobs),
        }
        if self.verdict == "Tight":
            return {}
        return {name: set(ours) == set(real) for name, (ours, real) in pairs.items() if ours or real}

    def _of_shortfalls(self) -> Iterator[str]:
        ours, real = self._shortfalls, self._truth.shortfalls
        if not self._is_same_loss or not self._truth.is_complete:
            return
        for name, limit in ours.items():
            if limit not in _BY_CHANCE and name not in real:
                yield f"{name} is named for {limit}, but lacked nothing"
        if not self._has_one_step:
            return
        for name, each in real.items():
            if each.cause not in CHANCE_CAUSES and name not in ours:
                yield f"{name} fell short by its {each.cause}, but is not named"
        do_compete = any(each in _BY_CHANCE for each in ours.values()) and any(
            each.cause in CHANCE_CAUSES for each in real.values()
        )
        if ours and real and not ours.keys() & real.keys() and not do_compete:
            yield f"{sorted(ours)} are named, but {sorted(real)} fell short"

    def _of_budgets(self) -> Iterator[str]:
        truth = self._truth
        is_certain = truth.steps == 1 or not (self._shortfalls or self._budgets)
        for name in set(truth.blocking_budgets) - self._budgets if is_certain else ():
            if not set(truth.budgets[name]) & {*truth.shortfalls, *truth.waiting, *truth.preempted}:
                yield f"the budget {name} blocked, but is not named"
        for name in self._budgets if truth.is_complete else ():
            if not set(truth.budgets[name]) & self._shortfalls.keys():
                yield f"the budget {name} is named, but granted every eviction"

    def _of_outages(self) -> Iterator[str]:
        truth, scaled = self._truth, set(map(title, self._case.changed))
        for name, real in truth.services.items():
            if name in scaled:
                continue
            ours, missing = self._outages.get(name), truth.shortfalls[name].pods if name in truth.shortfalls else 0
            if not ours and real.left + missing < real.needs:
                yield f"{name} had an outage with {real.left} of {real.of}, but is not named"
            is_settled = not missing and name not in self._shortfalls and self._is_same_loss
            if ours and is_settled and (real.left >= real.needs or (ours["left"], ours["of"]) != (real.left, real.of)):
                yield f"{name} is said to be out with {ours['left']} of {ours['of']}, but had {real}"

    def _of_jobs(self) -> Iterator[str]:
        truth = self._truth
        if self._case.has("PriorityClass") or self._case.asks_each_domain:
            return
        for name in set(truth.failed_jobs) - self._failed_jobs - set(truth.moved_twice):
            if self.verdict == "Fits" or truth.steps == 1:
                yield f"{name} failed, but is not named"
        for name in self._failed_jobs - set(truth.failed_jobs):
            if truth.is_complete and len(self._case.batches) < 2:
                yield f"{name} is named as failed, but did not fail"
