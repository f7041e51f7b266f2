"""Pods, quantities and selectors."""

import copy
import math
import re
from collections import Counter
from fractions import Fraction
from functools import cache, cached_property

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_SUFFIXES = {"u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_SUFFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def dig(data, *keys, default=None):
    for key in keys:
        data = (data or {}).get(key)
    return default if data is None else data


@cache
def thousandths(quantity):
    number, suffix = re.fullmatch(r"([\d.]+(?:e\d+)?)(\D*)", str(quantity)).groups()
    return math.ceil(Fraction(number) * _SUFFIXES[suffix] * 1000)


def units(resource, amount):
    """From thousandths to millicores or whole units."""
    return amount if resource == "cpu" else -(-amount // 1000)


def meets(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values", [])
    if expression["operator"] in ("Gt", "Lt"):
        sign = 1 if expression["operator"] == "Gt" else -1
        return bool(re.fullmatch(r"-?\d+", value or "")) and sign * int(value) > sign * int(values[0])
    return {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }[expression["operator"]]


def selects(selector, labels):
    return (
        selector is not None
        and all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
        and all(meets(each, labels) for each in selector.get("matchExpressions", []))
    )


def any_term_admits(terms, labels, name=None):
    """Without a name, matchFields is passed over."""
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(meets(each, labels) for each in term.get("matchExpressions", []))
        and all(name is None or meets(each, {"metadata.name": name}) for each in term.get("matchFields", []))
        for term in terms
    )


def _amounts(stated):
    return Counter({name: thousandths(each) for name, each in stated.items()})


class Pod:
    """A manifest with the API server's defaults. LimitRanges, RuntimeClasses and pod-level resources are left out."""

    def __init__(self, manifest, priorities):
        self.manifest = manifest = copy.deepcopy(manifest)
        self.spec, self.status = manifest["spec"], manifest.get("status", {})
        self.name = manifest["metadata"]["name"]
        self.namespace = manifest["metadata"].get("namespace", "default")
        self.labels = manifest["metadata"].get("labels", {})
        self.terminating = "deletionTimestamp" in manifest["metadata"]
        self.priority = self.spec.get("priority", priorities.get(self.spec.get("priorityClassName"), 0))
        self.volumes = self.spec.get("volumes", [])
        self.claim_names = [
            each["persistentVolumeClaim"]["claimName"] for each in self.volumes if "persistentVolumeClaim" in each
        ]
        self.node_terms = dig(self.spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
        self.affinity = dig(self.spec, "affinity", "podAffinity", REQUIRED, default=[])
        self.anti_affinity = dig(self.spec, "affinity", "podAntiAffinity", REQUIRED, default=[])
        constraints = self.spec.get("topologySpreadConstraints", [])
        self.spread = [each for each in constraints if each["whenUnsatisfiable"] == "DoNotSchedule"]
        for term in (*self.affinity, *self.anti_affinity, *self.spread):
            for operator, field in ("In", "matchLabelKeys"), ("NotIn", "mismatchLabelKeys"):
                for key in self.labels.keys() & term.pop(field, []):
                    merged = {"key": key, "operator": operator, "values": [self.labels[key]]}
                    term["labelSelector"].setdefault("matchExpressions", []).append(merged)

    def tolerates(self, taint):
        if taint["effect"] == "NoExecute" and taint["key"].endswith(("/not-ready", "/unreachable")):
            stated = self.spec.get("tolerations", [])
            if not any(t.get("key") in (None, taint["key"]) and t.get("effect") in (None, "NoExecute") for t in stated):
                return True
        return any(
            each.get("effect") in (None, taint["effect"])
            and each.get("key") in (None, taint["key"])
            and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
            for each in self.spec.get("tolerations", [])
        )

    @cached_property
    def _long_running(self):
        sidecars = [each for each in self.spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
        return [*self.spec["containers"], *sidecars]

    @cached_property
    def requests(self):
        def asked(container):
            stated = container.get("resources", {})
            return _amounts(stated.get("limits", {}) | stated.get("requests", {}))

        total = sum(map(asked, self._long_running), Counter())
        sidecars = Counter()
        for container in self.spec.get("initContainers", []):
            total |= sidecars + asked(container)
            if container.get("restartPolicy") == "Always":
                sidecars += asked(container)
        return {"pods": 1} | {name: units(name, amount) for name, amount in total.items()}

    @cached_property
    def ports(self):
        field = "containerPort" if self.spec.get("hostNetwork") else "hostPort"
        return [
            (port[field], port.get("protocol", "TCP"), port.get("hostIP", "0.0.0.0"))
            for container in self._long_running
            for port in container.get("ports", [])
            if field in port
        ]
