"""What the API server does to the pod before the scheduler sees it."""

from tests.conformance.generator.draft import HOME, Draft
from tests.conformance.generator.resources import GPU

PRIORITIES = {"low": -10, "plain": 0, "standard": 100, "high": 1000}

# For each key, limits that a few copies reach, and amounts already used.
_QUOTAS = {
    "pods": (("3", "6", "10", "50"), ("0", "1", "2", "4")),
    "count/pods": (("4", "8", "50"), ("0", "2")),
    "cpu": (("3", "7500m", "40"), ("0", "700m")),
    "requests.cpu": (("3", "5", "9", "40"), ("0", "250m", "2100m")),
    "requests.memory": (("4096Mi", "7G", "100Gi"), ("0", "512Mi", "1G")),
    "memory": (("5Gi", "100Gi"), ("0", "300M")),
    "limits.cpu": (("6", "15"), ("0", "1500m")),
    "limits.memory": (("8Gi", "20Gi"), ("0", "1Gi")),
    "requests.ephemeral-storage": (("12Gi", "30G"), ("0", "1Gi")),
    "limits.ephemeral-storage": (("20Gi",), ("0",)),
    f"requests.{GPU}": (("2", "5"), ("0", "1", "6")),
    "hugepages-2Mi": (("1Gi",), ("0", "256Mi")),
    "services": (("1",), ("5",)),
}
_CLAIM_QUOTAS = {
    "persistentvolumeclaims": (("3", "6"), ("0", "2")),
    "count/persistentvolumeclaims": (("4",), ("0", "1")),
    "requests.storage": (("25Gi", "60Gi"), ("0", "10Gi")),
    "scratch.storageclass.storage.k8s.io/requests.storage": (("20Gi",), ("0", "5Gi")),
    "scratch.storageclass.storage.k8s.io/persistentvolumeclaims": (("2", "5"), ("0",)),
    "other.storageclass.storage.k8s.io/persistentvolumeclaims": (("0",), ("0",)),
}


def runtime_class(draft: Draft) -> None:
    overhead = draft.pick({"cpu": "250m"}, {"cpu": "120m", "memory": "600Mi"}, None)
    extras = {"overhead": {"podFixed": overhead}} if overhead else {}
    sandbox = draft.add("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox", **extras)
    if draft.chance(0.5):
        draft.pick(*draft.nodes)["spec"].setdefault("taints", []).append({"key": "sandbox", "effect": "NoSchedule"})
        sandbox["scheduling"] = {"tolerations": [{"key": "sandbox", "operator": "Exists"}]}
        if draft.chance(0.6):
            sandbox["scheduling"]["nodeSelector"] = draft.pick({"generation": "5"}, *[{"pool": "general"}] * 3)
    elif overhead:
        draft.neighbour(runtimeClassName="sandbox", overhead=overhead)
    draft.spec["runtimeClassName"] = "sandbox" if draft.chance(0.96) else "missing"
    if draft.chance(0.08):
        draft.spec["overhead"] = {"cpu": "250m"}


def add_priority_classes(draft: Draft) -> None:
    if not draft.find("PriorityClass"):
        for name, value in PRIORITIES.items():
            default = name == "standard" and draft.chance(0.4)
            draft.add("scheduling.k8s.io/v1", "PriorityClass", name, value=value, globalDefault=default)
        if draft.chance(0.6):
            draft.spec["priorityClassName"] = draft.pick(*PRIORITIES)


def priority_class(draft: Draft) -> None:
    add_priority_classes(draft)
    if draft.chance(0.05):
        draft.spec["priorityClassName"] = "missing"
    elif draft.chance(0.15):
        draft.spec["priority"] = PRIORITIES.get(draft.spec.get("priorityClassName"), 0) if draft.chance(0.7) else 7


def limit_range(draft: Draft) -> None:
    if draft.chance(0.55):
        draft.spec["containers"][0]["resources"] = draft.pick({}, {}, {"requests": {"memory": "256Mi"}})
    # The API server wants min <= defaultRequest <= default <= max, and the ratio within what those allow.
    amounts = {
        "min": {"cpu": draft.pick("50m", "50m", "400m"), "memory": "16Mi"},
        "defaultRequest": {"cpu": draft.pick("400m", "650m"), "memory": draft.pick("256Mi", "1Gi")},
        "default": {"cpu": draft.pick("800m", "1200m", "1200m"), "memory": draft.pick("1200Mi", "2Gi")},
        "max": {"cpu": draft.pick("1200m", "2"), "memory": draft.pick("2Gi", "3Gi")},
    }
    item = {"type": "Container"}
    for field in draft.some(list(amounts)):
        item[field] = {name: amounts[field][name] for name in draft.pick(["cpu"], ["memory"], *[["cpu", "memory"]] * 2)}
    if "cpu" in item.get("default", {}) and draft.chance(0.3):
        item["maxLimitRequestRatio"] = {"cpu": draft.pick("1500m", "3")}
    limits = [item]
    if draft.chance(0.2):
        bounds = draft.pick({"max": {"cpu": "3"}}, {"min": {"cpu": "400m"}}, {"maxLimitRequestRatio": {"cpu": "2500m"}})
        limits.append({"type": "Pod", **bounds})
    # Bounds on claims would also stop the volume controller from binding one that exists already.
    all_bound = all("volumeName" in claim["spec"] for claim in draft.find("PersistentVolumeClaim"))
    if _has_ephemeral_volume(draft) and all_bound and draft.chance(0.4):
        limits.append({"type": "PersistentVolumeClaim", draft.pick("min", "max"): {"storage": "8Gi"}})
    namespace = HOME if draft.chance(0.95) else "blog"
    draft.add("v1", "LimitRange", "limits", namespace=namespace, spec={"limits": limits})
    if draft.chance(0.15):
        more = draft.pick({"ephemeral-storage": "4Gi"}, {"ephemeral-storage": "4Gi"}, {"cpu": "500m"})
        draft.add("v1", "LimitRange", "more", namespace=HOME, spec={"limits": [{"type": "Container", "default": more}]})


def quota(draft: Draft) -> None:
    if draft.chance(0.8):  # else a quota on memory or on limits mostly refuses the first copy
        for entry in draft.spec["containers"] + draft.spec.get("initContainers", []):
            resources = entry["resources"]
            if "limits" not in resources and "resources" not in draft.spec:
                resources["requests"] = {"cpu": "100m", "memory": "512Mi"} | resources.get("requests", {})
                resources["limits"] = {"cpu": "1200m", "memory": "2Gi"}
    if draft.chance(0.25):
        draft.spec["activeDeadlineSeconds"] = 600
    for number in range(draft.pick(1, 1, 2, 3)):
        scoping = _scoping(draft) if draft.chance(0.45) else {}
        if "BestEffort" in scoping.get("scopes", []):
            table = {key: _QUOTAS[key] for key in ("pods", "count/pods")}
        elif scoping:
            table = {key: row for key, row in _QUOTAS.items() if key.endswith(("pods", "cpu", "memory"))}
        else:
            table = _CLAIM_QUOTAS if _has_ephemeral_volume(draft) and draft.chance(0.6) else _QUOTAS
        keys = draft.some(list(table), most=4)
        hard = {key: draft.pick(*table[key][0]) for key in keys}
        used = {key: draft.pick(*table[key][1]) for key in keys}
        status = draft.pick({}, {"hard": hard}, *[{"hard": hard, "used": used}] * 30)
        namespace = HOME if draft.chance(0.95) else "blog"
        draft.add(
            "v1", "ResourceQuota", f"q{number}", namespace=namespace, spec={"hard": hard} | scoping, status=status
        )


def _scoping(draft: Draft) -> dict:
    if draft.chance(0.4):
        add_priority_classes(draft)
        match = {"scopeName": "PriorityClass", "operator": draft.pick("In", "NotIn", "Exists", "DoesNotExist")}
        if match["operator"] in ("In", "NotIn"):
            match["values"] = draft.some(list(PRIORITIES), most=3)
        return {"scopeSelector": {"matchExpressions": [match]}}
    options = [
        draft.pick("Terminating", "NotTerminating"),
        draft.pick("BestEffort", "NotBestEffort", "NotBestEffort"),
        "CrossNamespacePodAffinity",
    ]
    return {"scopes": draft.some(options, most=2)}


def _has_ephemeral_volume(draft: Draft) -> bool:
    return any("ephemeral" in volume for volume in draft.spec.get("volumes", []))
