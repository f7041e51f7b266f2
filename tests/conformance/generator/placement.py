"""Rules that look at one node alone."""

from tests.conformance.generator.draft import HOST, RACK, ZONE, ZONES, Draft, container, expression, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_CORDON = "node.kubernetes.io/unschedulable"
_TAINTS = (
    {"key": "dedicated", "value": "batch", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "gpu", "effect": "NoExecute"},
    {"key": "spot", "effect": "NoSchedule"},
    {"key": "busy", "effect": "PreferNoSchedule"},
    {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"},
    {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"},
)


def taints(draft: Draft) -> None:
    for node in draft.some(draft.nodes, most=len(draft.nodes) // 2 + 1):
        node["spec"]["taints"] = draft.some(_TAINTS, most=2)
    present = [taint for node in draft.nodes for taint in node["spec"].get("taints", [])]
    for _ in range(draft.between(0, 3)):
        taint = draft.pick(*present)
        toleration = draft.pick(
            dict(taint),
            {"key": taint["key"], "operator": "Exists"},
            {"key": taint["key"], "operator": "Exists", "effect": draft.pick("NoSchedule", "NoExecute")},
            {"key": taint["key"], "operator": "Equal", "value": draft.pick("batch", "gpu")},
            {"key": taint["key"], "effect": "NoExecute", "tolerationSeconds": 5},
            {"operator": "Exists", **draft.pick({}, {"effect": "NoSchedule"})},
        )
        draft.spec.setdefault("tolerations", []).append(toleration)


def cordons(draft: Draft) -> None:
    for node in draft.some(draft.nodes, most=2):
        node["spec"]["unschedulable"] = True
        if draft.chance(0.6):
            node["spec"].setdefault("taints", []).append({"key": _CORDON, "effect": "NoSchedule"})
    if draft.chance(0.25):
        draft.spec.setdefault("tolerations", []).append({"key": _CORDON, "operator": "Exists"})
    draft.pick(*draft.nodes)["status"]["conditions"] = [{"type": "Ready", "status": "False"}]


def node_selector(draft: Draft) -> None:
    labels = draft.spared
    keys = [key for key in labels if key != HOST] or [HOST]
    draft.spec["nodeSelector"] = {key: labels[key] for key in draft.some(keys, most=draft.pick(1, 2))}


def node_affinity(draft: Draft) -> None:
    by_name = draft.chance(0.2)
    terms = []
    for _ in range(draft.pick(1, 2, 2, 3)):
        term = {}
        if by_name or draft.chance(0.1):
            operator = "In" if by_name else draft.pick("In", "NotIn")
            names = [draft.pick("gone", *map(name_of, draft.nodes * 3)) for _ in range(draft.pick(1, 1, 1, 1, 2))]
            term["matchFields"] = [expression("metadata.name", operator, [name]) for name in names]
        if draft.chance(0.3 if by_name else 0.95):
            term["matchExpressions"] = [node_expression(draft) for _ in range(draft.pick(1, 1, 2))]
        terms.append(term)
    affinity = {REQUIRED: {"nodeSelectorTerms": terms}}
    if draft.chance(0.2):
        affinity[PREFERRED] = [{"weight": 50, "preference": {"matchExpressions": [node_expression(draft)]}}]
    draft.spec.setdefault("affinity", {})["nodeAffinity"] = affinity


def node_expression(draft: Draft) -> dict:
    return draft.pick(
        expression(ZONE, "In", draft.zones()),
        expression(ZONE, "In", draft.zones()),
        expression(ZONE, "NotIn", [draft.pick(*ZONES)]),
        expression("pool", draft.pick("In", "NotIn"), [draft.pick("general", "fast")]),
        expression(RACK, draft.pick("Exists", "Exists", "Exists", "DoesNotExist")),
        expression("generation", draft.pick("Gt", "Lt"), [draft.pick("2", "5", "7")]),
        expression(HOST, "NotIn", [draft.node_name()]),
    )


def host_ports(draft: Draft) -> None:
    def port(number: int) -> dict:
        protocol = draft.pick({}, {}, {"protocol": "TCP"}, {"protocol": "UDP"})
        address = draft.pick({}, {}, {"hostIP": draft.pick("0.0.0.0", "10.0.0.1", "10.0.0.2", "::")})
        return {"containerPort": number, "hostPort": number, **protocol, **address}

    for _ in range(draft.between(0, 4)):
        holder = container("ports") | {"ports": [port(draft.pick(80, 80, 443))]}
        pod = draft.neighbour()
        if draft.chance(0.7):
            pod["spec"]["containers"].append(holder)
        else:
            pod["spec"]["initContainers"] = [holder | draft.pick({"restartPolicy": "Always"}, {})]
    ports = [port(number) for number in draft.some([80, 443])]
    if draft.chance(0.3):
        draft.spec["hostNetwork"] = draft.chance(0.8)
        for entry in ports:
            del entry["hostPort"]
    if draft.chance(0.75):
        draft.spec["containers"][0]["ports"] = ports
    else:
        holder = container("ports") | {"ports": ports} | draft.pick({"restartPolicy": "Always"}, {})
        draft.spec.setdefault("initContainers", []).append(holder)
