"""Pods and namespace policies for the API server alone to judge.

Each field is drawn without regard to the others, so many pods are invalid, and valid ones take forms that nobody
thought to write down.
"""

import random
from typing import Any

from tests.conformance.generator.draft import HOST, ZONE
from tests.conformance.generator.placement import REQUIRED
from tests.support.manifests import Object

_AMOUNTS = {
    "cpu": ("0", "50m", "100m", "0.25", "500m", "1", "1500u", "2"),
    "memory": ("0", "64Mi", "100M", "128Mi", "0.5Gi", "1Gi", "2e9"),
    "ephemeral-storage": ("0", "1Gi", "2G"),
    "hugepages-2Mi": ("2Mi", "4Mi", "4Mi", "3Mi"),
    "example.com/gpu": ("1", "1", "2", "0"),
}
_KEYS = ("app", "tenant", "absent")
TAINT_KEYS = ("dedicated", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_QUOTA_KEYS = {
    **{f"{side}{name}": name for side in ("", "requests.", "limits.") for name in ("cpu", "memory")},
    **{f"{side}ephemeral-storage": "ephemeral-storage" for side in ("", "requests.", "limits.")},
    **{f"{side}hugepages-2Mi": "hugepages-2Mi" for side in ("", "requests.")},
    **dict.fromkeys(("requests.example.com/gpu", "pods", "count/pods"), "example.com/gpu"),
}


class Templates:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def _pick(self, *options: Any) -> Any:
        return self._random.choice(options)

    def _some(self, options: Any, most: int = 2) -> list:
        return self._random.sample(list(options), self._random.randint(1, most))

    def _fields(self, **chances: tuple[float, Any]) -> Object:
        return {name: value for name, (chance, value) in chances.items() if self._random.random() < chance}

    def _amounts(self, *, rare: float = 0.07) -> dict[str, str]:
        chances = dict.fromkeys(_AMOUNTS, rare) | {"cpu": 0.55, "memory": 0.55}
        return self._fields(**{name: (chance, self._pick(*_AMOUNTS[name])) for name, chance in chances.items()})

    def _resources(self) -> Object:
        stated = self._amounts()
        return self._pick(
            {},
            {"limits": stated},
            {"requests": self._amounts(rare=0.01)},
            {"requests": stated, "limits": stated},
            {"requests": self._amounts(rare=0.01), "limits": stated},
        )

    def _port(self) -> Object:
        return {"containerPort": self._pick(80, 443, 8080)} | self._fields(
            hostPort=(0.5, self._pick(80, 443)),
            protocol=(0.3, self._pick("TCP", "UDP")),
            hostIP=(0.2, self._pick("0.0.0.0", "10.0.0.1")),
        )

    def _container(self, name: str, *, is_init: bool = False) -> Object:
        return {"name": name, "image": "app", "resources": self._resources()} | self._fields(
            ports=(0.15, [self._port() for _ in range(self._pick(1, 1, 2))]),
            restartPolicy=(0.5 if is_init else 0.01, self._pick(*["Always"] * 19, "Never")),
        )

    def _expression(self) -> Object:
        operator = self._pick("In", "NotIn", "Exists", "DoesNotExist")
        values = {"values": self._some(("a", "b", "web", ""))} if operator.endswith("In") else {}
        if values and self._random.random() < 0.03:
            values["values"].append("not a label value")
        return {"key": self._pick(*_KEYS), "operator": operator} | values

    def _selector(self) -> Object:
        return self._fields(
            matchLabels=(0.4, {self._pick(*_KEYS): self._pick("a", "web")}),
            matchExpressions=(0.5, [self._expression() for _ in range(self._pick(1, 1, 2))]),
        )

    def _terms(self) -> Object:
        def term() -> Object:
            return {"topologyKey": self._pick(HOST, ZONE)} | self._fields(
                labelSelector=(0.93, self._selector()),
                matchLabelKeys=(0.25, self._some(_KEYS)),
                mismatchLabelKeys=(0.3, self._some(_KEYS)),
                namespaces=(0.2, self._some(("shop", "blog", "shop", "blog", "shop", "Shop"))),
                namespaceSelector=(0.15, self._selector()),
            )

        return {REQUIRED: [term() for _ in range(self._pick(1, 1, 2))]}

    def _node_terms(self) -> Object:
        number = {"key": "generation", "operator": self._pick("Gt", "Lt"), "values": [self._pick("3", "3", "x", "-1")]}
        name = {"key": "metadata.name", "operator": "In", "values": [self._pick(*["n1"] * 9, "N_1")]}
        term = self._fields(matchExpressions=(0.8, [self._pick(number, self._expression())]), matchFields=(0.3, [name]))
        return {REQUIRED: {"nodeSelectorTerms": [term]}}

    def _spread(self) -> Object:
        hardness = self._pick("DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway")
        return {"topologyKey": self._pick(HOST, ZONE), "maxSkew": 1, "whenUnsatisfiable": hardness} | self._fields(
            labelSelector=(0.93, self._selector()), matchLabelKeys=(0.3, self._some(_KEYS)), minDomains=(0.2, 2)
        )

    def _toleration(self) -> Object:
        key = self._pick("", *TAINT_KEYS)
        exists = {"operator": "Exists"}
        return (self._pick(exists, {"value": "a"}, {}) | {"key": key} if key else exists) | self._fields(
            effect=(0.6, self._pick("NoSchedule", "NoExecute"))
        )

    def pod(self) -> Object:
        affinity = self._fields(
            podAffinity=(0.15, self._terms()),
            podAntiAffinity=(0.25, self._terms()),
            nodeAffinity=(0.15, self._node_terms()),
        )
        names = ["app", *self._pick(*[[]] * 40, *[["helper"]] * 19, ["app"])]
        spec = {"containers": [self._container(name) for name in names], "affinity": affinity} | self._fields(
            initContainers=(0.3, [self._container(f"init-{n}", is_init=True) for n in range(self._pick(1, 2))]),
            resources=(0.2, self._resources()),
            hostNetwork=(0.1, True),
            nodeSelector=(0.2, {"pool": self._pick("a", "b")}),
            tolerations=(0.25, [self._toleration() for _ in range(self._pick(1, 2))]),
            topologySpreadConstraints=(0.25, [self._spread() for _ in range(self._pick(1, 1, 1, 2))]),
            priorityClassName=(0.25, self._pick("high", "high", "polite", "system-node-critical", "missing")),
            priority=(0.03, self._pick(0, 1000)),
            preemptionPolicy=(0.03, self._pick("Never", "PreemptLowerPriority")),
            runtimeClassName=(0.2, self._pick(*["sandboxed"] * 9, "missing")),
            overhead=(0.02, {"cpu": "250m"}),
            activeDeadlineSeconds=(0.2, 60),
        )
        labels = self._fields(app=(0.9, "web"), tenant=(0.7, self._pick("a", "")))
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app", "labels": labels}, "spec": spec}

    def _limit_range_item(self, of_type: str) -> Object:
        ordered = {
            "min": {"cpu": "50m", "memory": "64Mi"},
            "defaultRequest": {"cpu": "100m", "memory": "128Mi", "ephemeral-storage": "1Gi"},
            "default": {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "2G"},
            "max": {"cpu": "2", "memory": "2e9"},
            "maxLimitRequestRatio": {"cpu": "10"},
        }
        fields = [name for name in ordered if of_type == "Container" or not name.startswith("default")]
        return {"type": of_type} | {
            field: self._fields(**{name: (0.7, amount) for name, amount in ordered[field].items()})
            for field in self._some(fields, 3)
        }

    def _quota(self) -> Object:
        scope = self._pick(
            *({"scopeName": name, "operator": "Exists"} for name in ("Terminating", "NotBestEffort", "BestEffort")),
            {"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"},
            {"scopeName": "PriorityClass", "operator": self._pick("In", "NotIn"), "values": ["high"]},
            {"scopeName": "PriorityClass", "operator": self._pick("Exists", "DoesNotExist")},
        )
        hard = {key: self._pick(*_AMOUNTS[_QUOTA_KEYS[key]]) for key in self._some(_QUOTA_KEYS, 3)}
        spec = self._fields(scopeSelector=(0.5, {"matchExpressions": [scope]}))
        return {"spec": spec, "status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}

    def policies(self) -> list[Object]:
        """For the namespace `default`. One LimitRange and one quota at most, so that nothing is left to chance."""

        def named(api_version: str, kind: str, name: str, fields: Object) -> Object:
            return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | fields

        runtime = {"handler": "sandbox"} | self._fields(
            overhead=(0.7, {"podFixed": self._pick({"cpu": "250m"}, {"cpu": "250m", "memory": "120Mi"})}),
            scheduling=(
                0.6,
                {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]},
            ),
        )
        polite = {"value": -5, "preemptionPolicy": "Never", "globalDefault": self._pick(True, False)}
        limits = [self._limit_range_item(each) for each in self._some(("Container", "Pod"))]
        optional = self._fields(LimitRange=(0.6, {"spec": {"limits": limits}}), ResourceQuota=(0.5, self._quota()))
        return [
            named("node.k8s.io/v1", "RuntimeClass", "sandboxed", runtime),
            named("scheduling.k8s.io/v1", "PriorityClass", "high", {"value": 1000}),
            named("scheduling.k8s.io/v1", "PriorityClass", "polite", polite),
            *(named("v1", kind, "policy", fields) for kind, fields in optional.items()),
        ]
