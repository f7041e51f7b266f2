"""The scheduler's configuration, with what in the cluster and the pod each setting bears on."""

from tests.conformance.generator.draft import HOME, HOST, RACK, ZONE, Draft, container, expression
from tests.support.manifests import Object


def _profile(draft: Draft) -> Object:
    """The pod's. It is either the default one, or a second beside it."""
    if not draft.scheduler:
        names = draft.pick(["default-scheduler"], ["default-scheduler", "batch"])
        profiles = [{"schedulerName": each} for each in names]
        draft.scheduler = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": profiles,
        }
        draft.spec["schedulerName"] = names[-1]
    return draft.scheduler["profiles"][-1]


def _args(draft: Draft, plugin: str) -> Object:
    configs = _profile(draft).setdefault("pluginConfig", [])
    if not any(each["name"] == plugin for each in configs):
        configs.append({"name": plugin, "args": {}})
    return next(each["args"] for each in configs if each["name"] == plugin)


def disabled_filters(draft: Draft) -> None:
    """NodeResourcesFit stays, or the copies would never end."""
    names = [
        "NodeUnschedulable",
        "TaintToleration",
        "NodeAffinity",
        "NodePorts",
        "PodTopologySpread",
        "InterPodAffinity",
    ]
    plugins = _profile(draft).setdefault("plugins", {})
    for name in draft.some(names, most=4):
        point = draft.pick("multiPoint", "multiPoint", "filter", "filter", "filter", "preFilter")
        plugins.setdefault(point, {}).setdefault("disabled", []).append({"name": name})
    if draft.chance(0.15):
        plugins["filter"] = {
            "disabled": [{"name": "*"}],
            "enabled": [{"name": each} for each in ("NodeResourcesFit", "TaintToleration")],
        }
    elif draft.chance(0.3):
        plugins.setdefault("filter", {})["enabled"] = [
            {"name": each} for each in draft.some(["NodeResourcesFit", *names], most=2)
        ]


def added_affinity(draft: Draft) -> None:
    required = draft.pick(
        expression("pool", "In", ["general"]), expression(ZONE, "In", draft.zones()), expression(RACK, "NotIn", ["r1"])
    )
    terms = {"nodeSelectorTerms": [{"matchExpressions": [required]}]}
    _args(draft, "NodeAffinity")["addedAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": terms}


def ignored_resources(draft: Draft) -> None:
    names = ["example.com/seat", "meter.example.org/unit", "sub.meter.example.org/unit"]
    for name in draft.some(names):
        draft.spec["containers"][0]["resources"].setdefault("limits", {})[name] = "1"
        for node in draft.nodes:
            node["status"]["allocatable"][name] = draft.pick("0", "1", "2", "5")
    _args(draft, "NodeResourcesFit")["ignoredResources"] = draft.some([*names, "cpu"], most=2)
    if draft.chance(0.5):
        _args(draft, "NodeResourcesFit")["ignoredResourceGroups"] = ["meter.example.org"]
    if draft.chance(0.4):
        managed = [{"name": each, "ignoredByScheduler": draft.chance(0.7)} for each in draft.some(names, most=2)]
        draft.scheduler["extenders"] = [
            {"urlPrefix": "http://extender.invalid", "managedResources": managed}
        ]  # never called


def default_spread(draft: Draft) -> None:
    keys = draft.pick([ZONE], [ZONE], [HOST], [RACK], [ZONE, HOST])
    constraints = [
        {"maxSkew": draft.pick(1, 1, 2), "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"} for key in keys
    ]
    _args(draft, "PodTopologySpread").update(defaultingType="List", defaultConstraints=constraints)
    for number in range(draft.pick(0, 1, 1, 2)):
        selector = draft.pick({"app": "web"}, {"app": "web"}, {"version": "v2"}, {"app": "db"})
        draft.add(
            "v1",
            "Service",
            f"s{number}",
            namespace=draft.pick(HOME, HOME, HOME, "blog"),
            spec={"clusterIP": "None", "selector": selector},
        )
    if kind := draft.pick(None, "ReplicaSet", "ReplicaSet", "StatefulSet", "ReplicationController"):
        labels, is_core = draft.pick({"app": "web"}, {"app": "web", "version": "v2"}), kind == "ReplicationController"
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container("c")]}}
        spec = {"replicas": 0, "selector": labels if is_core else {"matchLabels": labels}, "template": template}
        owner = draft.add("v1" if is_core else "apps/v1", kind, "owner", namespace=HOME, spec=spec)
        reference = {"apiVersion": owner["apiVersion"], "kind": kind, "name": "owner", "uid": "1", "controller": True}
        draft.pod["metadata"]["ownerReferences"] = [reference]
    for _ in range(draft.between(0, 3)):
        draft.neighbour(namespace=HOME, app="web")


def scoring_strategy(draft: Draft) -> None:
    shape = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}
    strategy = draft.pick(
        {"type": "MostAllocated"}, {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": shape}
    )
    _args(draft, "NodeResourcesFit")["scoringStrategy"] = strategy | {
        "resources": [{"name": "cpu", "weight": draft.pick(1, 3)}, {"name": "memory", "weight": 1}]
    }
