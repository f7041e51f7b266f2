"""Rules by which pods attract, repel and balance each other."""

from tests.conformance.generator.draft import APPS, HOME, HOST, NAMESPACES, RACK, REGION, ZONE, Draft, expression
from tests.conformance.generator.placement import PREFERRED, REQUIRED


def topology_spread(draft: Draft) -> None:
    for _ in range(draft.between(0, 4)):
        draft.neighbour(app="web")
    constraints = []
    for key in _keys(draft, draft.pick(1, 1, 1, 1, 2, 2)):
        hard = draft.chance(0.92)
        constraint = {
            "topologyKey": key,
            "maxSkew": draft.pick(1, 1, 2, 3),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            **_selector(draft, draft.pick("web", "web", "web", "web", "db")),
        }
        if hard and draft.chance(0.25):
            constraint["minDomains"] = draft.between(1, 4)
        for policy in "nodeAffinityPolicy", "nodeTaintsPolicy":
            if draft.chance(0.45):
                constraint[policy] = draft.pick("Honor", "Ignore")
        if "labelSelector" in constraint and draft.chance(0.25):
            constraint["matchLabelKeys"] = draft.some(["version", "absent"])
        constraints.append(constraint)
    draft.spec["topologySpreadConstraints"] = constraints


def pod_affinity(draft: Draft) -> None:
    app = draft.pick("web", "web", "db")
    for _ in range(draft.between(0 if app == "web" else 2, 3)):
        draft.neighbour(app=app, namespace=draft.pick(HOME, HOME, HOME, "blog"))
    terms = [_own_term(draft, key, app) for key in _keys(draft, draft.pick(1, 1, 1, 2))]
    _require(draft, "podAffinity", terms)


def pod_anti_affinity(draft: Draft) -> None:
    keys = _keys(draft, draft.pick(1, 1, 1, 2))
    if draft.chance(0.6):
        draft.neighbour(app=draft.pick("web", "db"))
    _require(draft, "podAntiAffinity", [_own_term(draft, key, draft.pick("web", "web", "db")) for key in keys])


def existing_anti_affinity(draft: Draft) -> None:
    for _ in range(draft.pick(1, 1, 2, 3)):
        kind = draft.pick("podAntiAffinity", "podAntiAffinity", "podAntiAffinity", "podAffinity")
        terms = [_term(draft, key, draft.pick("web", "web", "db")) for key in _keys(draft, draft.pick(1, 1, 2))]
        draft.neighbour(affinity={kind: {REQUIRED: terms}})


def _require(draft: Draft, kind: str, terms: list[dict]) -> None:
    rules = {REQUIRED: terms}
    if draft.chance(0.15):
        rules[PREFERRED] = [{"weight": 10, "podAffinityTerm": _term(draft, ZONE, "cache")}]
    draft.spec.setdefault("affinity", {})[kind] = rules


def _keys(draft: Draft, count: int) -> list[str]:
    keys: list[str] = []
    while len(keys) < count:
        if (key := draft.pick(*[HOST, ZONE] * 5, RACK, RACK, REGION)) not in keys:
            keys.append(key)
    return keys


def _own_term(draft: Draft, key: str, app: str) -> dict:
    term = _term(draft, key, app)
    if "labelSelector" in term and draft.chance(0.3):
        field = draft.pick("matchLabelKeys", "mismatchLabelKeys")
        term[field] = draft.some(["version", "absent"])
        if field == "mismatchLabelKeys" and draft.chance(0.5):  # every other tenant's pods, as upstream's guide has it
            term["labelSelector"] = {"matchExpressions": [expression("version", "Exists")]}
    return term


def _term(draft: Draft, key: str, app: str) -> dict:
    term = {"topologyKey": key, **_selector(draft, app)}
    if draft.chance(0.25):
        term["namespaces"] = draft.pick([HOME], [HOME, "blog"], [HOME, "infra"], list(NAMESPACES), ["blog"])
    if draft.chance(0.25):
        term["namespaceSelector"] = draft.pick(
            {},
            {"matchLabels": {"team": draft.pick("red", "red", "blue")}},
            {"matchExpressions": [expression("kubernetes.io/metadata.name", "NotIn", [draft.pick(*NAMESPACES)])]},
            {"matchExpressions": [expression("team", "Exists"), expression("team", "NotIn", ["blue"])]},
        )
    return term


def _selector(draft: Draft, app: str) -> dict:
    """Mostly one that matches the app."""
    if draft.chance(0.6):
        return {"labelSelector": {"matchLabels": {"app": app}}}
    others = [other for other in APPS if other != app]
    return draft.pick(
        {"labelSelector": {"matchExpressions": [expression("app", "In", [app, "cache"])]}},
        {"labelSelector": {"matchExpressions": [expression("app", "NotIn", others)]}},
        {"labelSelector": {"matchExpressions": [expression("app", "Exists")]}},
        {"labelSelector": {"matchLabels": {"app": app}, "matchExpressions": [expression("canary", "DoesNotExist")]}},
        draft.pick({"labelSelector": {}}, {"labelSelector": {}}, {}),
    )
