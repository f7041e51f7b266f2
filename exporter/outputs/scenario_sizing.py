"""How many nodes a short scenario lacks: the page's call of `plan --nodes-needed`, within a bounded cost."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import NamedTuple

from exporter.advice.attempts import RecordingPlayer
from exporter.advice.node_choices import FLAG, POOL_PREFIX, node_choices
from exporter.advice.sizing import size_scenario
from exporter.cluster.snapshot import Snapshot
from exporter.discover.disruptions import UPGRADE, ZONE_LOSS
from exporter.discover.peak import PEAK_SCENARIO
from exporter.model.errors import InputError
from exporter.model.words import joined
from exporter.outputs.scenario_findings import CommonReason, count_on_of
from exporter.outputs.shopping_report import shopping_blocks
from exporter.pools.names import node_labels
from exporter.scenarios.evaluation import prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.spec import Scenario
from exporter.trials.outcome import Outcome, outcome_of
from exporter.whatif.steps import finish

_MOST_PODS = 20_000  # in the cluster, with those that the scenario lacks. Beyond, one trial takes seconds
_MOST_SECONDS = 4  # of CPU
_MOST_POOLS = 5
_FLAGS = {
    PEAK_SCENARIO.name: "--scale hpa-max",
    ZONE_LOSS.name: f"--lose {ZONE_LOSS.spec.lose}",
    UPGRADE.name: "--drain-selector kubernetes.io/hostname --batch 1 --surge-nodes 1",
}


class Sizing(NamedTuple):
    outcome: Outcome  # on the snapshot that was sized, which can be newer than the scenario's verdict
    text: str


def nodes_to_size(reasons: list[CommonReason], snapshot: Snapshot | None) -> list[str]:
    """Return the values of --nodes-needed: the pools that lack room, or a node where those nodes are in no pool."""
    pools = dict.fromkeys(common.reason.pool for common in reasons if common.reason.pool is not None)
    values = [POOL_PREFIX + pool for pool in pools if pool][:_MOST_POOLS]
    if "" in pools and snapshot:
        poolless = [row for row, (_, _, pool) in enumerate(node_labels(snapshot)) if not pool]
        largest = sorted(poolless, key=lambda row: -snapshot.nodes.allocatable("cpu")[row])[:1]
        values += [snapshot.nodes.names[row] for row in largest]
    return values


def plan_command(scenario: Scenario, snapshot: Snapshot | None, nodes: list[str]) -> str:
    """Return the command that asks the same question. It runs with the reader's rights, and so shows everything."""
    flags = [f"{FLAG} {value}" for value in nodes]
    if scenario.is_discovered:
        flags[:0] = [_FLAGS[scenario.name]]
    if snapshot and scenario.spec.count_on is None:
        count_on = count_on_of(scenario, snapshot.config)
        flags += [f"--count-on={','.join(count_on)}"] if count_on else []
    start = "" if scenario.is_discovered else f"kubectl get cscenario {scenario.name} -o yaml | "
    return " ".join([f"{start}capacity-exporter plan", *["-f -"] * bool(start), *flags])


def sized(scenario: Scenario, outcome: Outcome, nodes: list[str], snapshot: Snapshot) -> Sizing | None:
    """Size a written scenario. None where that would cost too much, or the question no longer has an answer."""
    if scenario.is_discovered or not nodes or len(snapshot.pods.node) + outcome.unplaced_pods > _MOST_PODS:
        return None
    deadline = time.thread_time() + _MOST_SECONDS

    def watch_the_time(_what: str, _done: int, _total: int) -> None:
        if time.thread_time() > deadline:
            raise TimeoutError

    try:
        plan = finish(prepare(ScenarioQuestion(scenario.spec, is_sizing=True), snapshot, watch_the_time))
        outcome = finish(outcome_of(player := RecordingPlayer(plan.player())))
        shopping = size_scenario(plan, node_choices(nodes, plan), player, outcome)
    except (InputError, TimeoutError):
        return None
    if not shopping.is_enough:
        models = joined([value.replace(POOL_PREFIX, "those of pool ") for value in nodes], " or ")
        return Sizing(outcome, f"More nodes like {models} would not be enough by themselves.")
    doubts = ["the scenario has something that is not modelled"] * bool(shopping.doubts)  # they may quote a template
    return Sizing(outcome, " ".join(map(str, shopping_blocks(replace(shopping, doubts=doubts)))))
