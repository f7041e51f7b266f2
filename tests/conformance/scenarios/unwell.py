"""What is wrong with a generated cluster before its scenario starts, and the budgets and quotas that it has."""

import random
from dataclasses import replace

from tests.conformance.scenarios.apps import CRASHING, App
from tests.conformance.scenarios.case import Ailment, ScenarioCase
from tests.support import objects

_LOOSE_BUDGETS = (
    *({"maxUnavailable": each} for each in (1, 1, 2, "30%", "50%")),
    *({"minAvailable": each} for each in (1, "50%")),
)
_STRICT_BUDGETS = ({"maxUnavailable": 0}, {"minAvailable": 2}, {"minAvailable": "80%"}, {"minAvailable": "100%"})


def choose_update_strategy(chance: random.Random, case: ScenarioCase, app: App) -> None:
    roll = chance.random()
    if app.kind == "StatefulSet" and roll < 0.25:
        app.spec["updateStrategy"] = {"type": "OnDelete"}
        case.traits.add("OnDelete")
    elif app.kind == "StatefulSet" and roll < 0.5:
        app.spec["updateStrategy"] = {"rollingUpdate": {"partition": chance.randint(1, app.replicas)}}
        case.traits.add("partition")


def afflict(chance: random.Random, case: ScenarioCase, apps: list[App], others: list[App], changed: list[App]) -> None:
    """`changed` is the workloads as the scenario wants them, and may be altered."""
    has_quota = chance.random() < 0.2
    for app in chance.sample(apps, chance.choice((0, 1, 1, 2))):
        wanted = next((each for each in changed if each.name == app.name), None)
        if chance.random() < 0.5:
            _afflict_pods(chance, case, app)
        elif edit := _unfinished_rollout(chance, case, app, has_quota):
            case.edits.append(edit.manifest)
            if wanted and case.kind == "roll" and chance.random() < 0.4:
                changed[changed.index(wanted)] = edit
                case.traits.add("release applied again")
    if case.kind == "roll":
        _vary_release(chance, case, changed)
    if has_quota:
        _add_quota(chance, case, apps + others, changed)
    if case.drained or chance.random() < 0.15:
        _add_budgets(chance, case, apps)


def _afflict_pods(chance: random.Random, case: ScenarioCase, app: App) -> None:
    what = chance.choice(("crashes", "crashes", "never starts", "resized"))
    pods = min(app.replicas, chance.choice((1, 1, 2, app.replicas)))
    case.ailments.append(Ailment(app.name, what, pods, int(app.cpu * chance.choice((0.25, 0.5, 1.5)))))
    case.traits.add(f"pod {what}")


def _unfinished_rollout(chance: random.Random, case: ScenarioCase, app: App, has_quota: bool) -> App | None:
    edits = {
        "rollout that fits nowhere": replace(app, tag="nowhere", selector={"pool": "gone"}),
        "rollout that crashes": replace(app, tag=CRASHING),
        f"rollout that may lack {'quota' if has_quota else 'room'}": replace(app, tag="large", cpu=app.cpu * 4),
    }
    if app.kind == "Deployment":
        edits["paused rollout"] = replace(app, tag="paused", cpu=app.cpu * 2, spec=app.spec | {"paused": True})
    elif "updateStrategy" in app.spec:
        edits["rollout held by its strategy"] = replace(app, tag="held", cpu=app.cpu * 2)
    trait = chance.choice(list(edits))
    case.traits.add(trait)
    if app.kind == "Deployment" and trait != "paused rollout" and chance.random() < 0.25:
        case.paused.append(app.name)
        case.traits.add("rollout paused halfway")
    return edits[trait]


def _vary_release(chance: random.Random, case: ScenarioCase, changed: list[App]) -> None:
    for each in changed:
        if each.spec.get("paused") and chance.random() < 0.6:
            each.spec = {key: value for key, value in each.spec.items() if key != "paused"}
        elif each.kind == "Deployment" and chance.random() < 0.04:
            each.spec = each.spec | {"paused": True}
            case.traits.add("paused release")
    if not case.edits and chance.random() < 0.25:
        case.edits = [each.manifest for each in changed]
        case.traits.add("release applied again")


def _add_quota(chance: random.Random, case: ScenarioCase, apps: list[App], changed: list[App]) -> None:
    later = ({each.name: each for each in apps} | {each.name: each for each in changed}).values()
    counts_pods = chance.random() < 0.3
    now, then = (sum(each.replicas * (1 if counts_pods else each.cpu) for each in group) for group in (apps, later))
    limit = max(now, int(then * chance.choice((0.9, 1, 1.05, 1.1, 1.2, 1.5))))
    hard = {"pods": str(limit)} if counts_pods else {"requests.cpu": f"{limit}m"}
    case.late.append(objects.manifest("ResourceQuota", "team", spec={"hard": hard}))
    case.traits.add("quota")


def _add_budgets(chance: random.Random, case: ScenarioCase, apps: list[App]) -> None:
    def add(name: str, *selected: str) -> None:
        spec = dict(chance.choice(_STRICT_BUDGETS if chance.random() < 0.12 else _LOOSE_BUDGETS))
        spec["selector"] = {"matchExpressions": [{"key": "app", "operator": "In", "values": list(selected)}]}
        if chance.random() < 0.25:
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
            case.traits.add("budget with AlwaysAllow")
        case.late.append(objects.manifest("PodDisruptionBudget", name, spec=spec))
        case.traits.add("budget")

    ailing = {each.app for each in case.ailments} | {each["metadata"]["name"] for each in case.edits}
    free = [each.name for each in chance.sample(apps, len(apps)) if each.replicas > 1 or chance.random() < 0.2]
    while free:
        name, roll = free.pop(), chance.random()
        if roll > (0.6 if name in ailing else 0.35):
            continue
        if roll < 0.02:
            add(name, name)
            add(f"{name}-too", name)
            case.traits.add("two budgets on one pod")
        elif roll < 0.08 and free:
            add(name, name, free.pop())
            case.traits.add("budget over two workloads")
        elif roll < 0.12:
            job = App(f"migrate-{name}", 10, 16, kind="Job")
            case.cluster.append(job.manifest)
            case.ailments.append(Ailment(job.name, "finishes", 1))
            add(name, name, job.name)
            case.traits.add("budget over a finished Job")
        else:
            add(name, name)
