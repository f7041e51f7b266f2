"""Odd objects that the API server takes from anyone who may edit one namespace."""

from tests.support.objects import HOST, REQUIRED, autoscaler, pending, quota, running, template, workload

TENANT = "tenant"
IN_TENANT = {"namespace": TENANT}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def term(key, *expressions, **more):
    return {"topologyKey": key, "labelSelector": {"matchExpressions": list(expressions)}, **more}


def repelling(terms, kind=REQUIRED):
    listed = terms if kind == REQUIRED else [{"weight": 1, "podAffinityTerm": each} for each in terms]
    return {"affinity": {"podAntiAffinity": {kind: listed}}}


def wide_term(size=1_500):
    names = [f"n{number}" for number in range(size)]
    return term(HOST, {"key": "app", "operator": "In", "values": names}, namespaces=names)


def terms_over_unknown_keys(count=10_000):
    return [term(f"key-{number}", namespaceSelector={}) for number in range(count)]


def terms_that_select_nothing(count=10_000):
    nothing = ({"key": "app", "operator": "In", "values": [f"none-{number}"]} for number in range(count))
    return [term(HOST, each, namespaceSelector={}) for each in nothing]


def deployment(name="odd", cpu="100m", replicas=0, meta=None, **pod):
    of = template(cpu, {"app": name}, **pod)
    return workload("Deployment", of, name=name, replicas=replicas, meta=IN_TENANT | (meta or {}))


def autoscaled(name, most, **fields):
    return [deployment(name, **fields), autoscaler(most, name=name, meta=IN_TENANT)]


def quota_of(pods):
    return quota({"pods": str(pods)}) | {"metadata": {"name": "team", **IN_TENANT}}


def bound_pod(node, **spec):
    return running("odd", node, "0", meta=IN_TENANT, **spec)


def pending_pod(name="odd", cpu="1000", **spec):
    return pending(name, cpu, meta=IN_TENANT, **spec)


def odd_objects(node):
    """By name, a function that makes them. The pods on `node` ask for nothing but their slot."""
    long = {"annotations": {"capacity-exporter.io/min-headroom": "1" * 250_000}}
    return {
        "a term of 1,500 namespaces and values": lambda: [bound_pod(node, **repelling([wide_term()]))],
        "10,000 terms over unknown keys": lambda: [bound_pod(node, **repelling(terms_over_unknown_keys()))],
        "the same as preferences": lambda: [bound_pod(node, **repelling(terms_over_unknown_keys(), PREFERRED))],
        "the same on a Pending pod": lambda: [pending_pod(**repelling(terms_over_unknown_keys()))],
        "10,000 terms that select nothing": lambda: [bound_pod(node, **repelling(terms_that_select_nothing()))],
        "those on a Pending pod": lambda: [pending_pod(**repelling(terms_that_select_nothing()))],
        "cpu: 1e50": lambda: [deployment(cpu="1e50"), pending_pod(cpu="1e50")],
        "200,001 replicas under a quota of 5": lambda: [*autoscaled("odd", 200_001, replicas=200_001), quota_of(5)],
        "3 HPAs of 100,000": lambda: [each for number in range(3) for each in autoscaled(f"odd-{number}", 100_000)],
        "an HPA whose target is gone": lambda: autoscaled("odd", 10)[1:],
        "400 annotations of 250 kB": lambda: (deployment(f"odd-{number}", meta=long) for number in range(400)),
    }
