"""The filters in the scheduler's order. Each yields its reasons to refuse one pod on one node."""

from collections import Counter
from functools import partial

from tests.support.generated.reference import volumes
from tests.support.generated.reference.pods import any_term_admits, selects


def _is_tolerated(pod, node):
    return all(map(pod.tolerates, node.taints))


def _is_selected(pod, node):
    return pod.spec.get("nodeSelector", {}).items() <= node.labels.items() and (
        pod.node_terms is None or any_term_admits(pod.node_terms, node.labels, node.name)
    )


def _node_itself(_cluster, pod, node):
    if node.cordoned and not pod.tolerates({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}):
        yield "node(s) were unschedulable"
    elif not _is_tolerated(pod, node):
        yield "node(s) had untolerated taint(s)"
    elif not _is_selected(pod, node):
        yield "node(s) didn't match Pod's node affinity/selector"


def _ports(cluster, pod, node):
    if any(
        mine[:2] == theirs[:2] and (mine[2] == theirs[2] or "0.0.0.0" in (mine[2], theirs[2]))
        for mine in pod.ports
        for other in cluster.residents[node.name]
        for theirs in other.ports
    ):
        yield "node(s) didn't have free ports for the requested pod ports"


def _resources(cluster, pod, node):
    for name, amount in pod.requests.items():
        used = sum(other.requests.get(name, 0) * count for other, count in cluster.residents[node.name].items())
        if amount > node.allocatable.get(name, 0) - used:
            yield "Too many pods" if name == "pods" else f"Insufficient {name}"


def _spread(cluster, pod, node, nominees=()):
    for constraint in pod.spread:
        key, selector = constraint["topologyKey"], constraint.get("labelSelector")
        if key not in node.labels:
            yield "node(s) didn't match pod topology spread constraints (missing required label)"
            return
        counts = Counter()
        for each in cluster.nodes.values():
            if (
                all(other["topologyKey"] in each.labels for other in pod.spread)
                and (constraint.get("nodeAffinityPolicy") == "Ignore" or _is_selected(pod, each))
                and (constraint.get("nodeTaintsPolicy") != "Honor" or _is_tolerated(pod, each))
            ):
                counts[each.labels[key]] += sum(
                    count
                    for other, count in cluster.residents[each.name].items()
                    if other.namespace == pod.namespace
                    and selects(selector, other.labels)
                    and (other in nominees or (selector and not other.terminating))
                )
        lowest = min(counts.values()) if len(counts) >= constraint.get("minDomains", 1) else 0
        if counts[node.labels[key]] + selects(selector, pod.labels) - lowest > constraint["maxSkew"]:
            yield "node(s) didn't match pod topology spread constraints"
            return


def _term_selects(cluster, term, owner, other, *, is_incoming):
    if not selects(term.get("labelSelector"), other.labels):
        return False
    if "namespaceSelector" not in term:
        return other.namespace in term.get("namespaces", [owner.namespace])
    return (
        other.namespace in term.get("namespaces", [])
        or selects(term["namespaceSelector"], cluster.namespace_labels(other.namespace))
        or (is_incoming and selects(term["namespaceSelector"], {}))  # the scheduler tries it on no labels too
    )


def _together(term, one, other):
    key = term["topologyKey"]
    return key in one.labels and one.labels[key] == other.labels.get(key)


def _is_attracted(cluster, pod, node):
    def suits(other):
        return all(_term_selects(cluster, term, pod, other, is_incoming=True) for term in pod.affinity)

    keys = {term["topologyKey"] for term in pod.affinity}
    hosts = [host for other, host, _ in cluster.placed() if suits(other) and keys & host.labels.keys()]
    if not hosts and suits(pod):
        return keys <= node.labels.keys()
    return all(any(_together(term, node, host) for host in hosts) for term in pod.affinity)


def _inter_pod(cluster, pod, node):
    if pod.affinity and not _is_attracted(cluster, pod, node):
        yield "node(s) didn't match pod affinity rules"
    elif any(
        _together(term, node, host) and _term_selects(cluster, term, pod, other, is_incoming=True)
        for term in pod.anti_affinity
        for other, host, _ in cluster.placed()
    ):
        yield "node(s) didn't match pod anti-affinity rules"
    elif any(
        _together(term, node, host) and _term_selects(cluster, term, other, pod, is_incoming=False)
        for other, host, _ in cluster.placed()
        for term in other.anti_affinity
    ):
        yield "node(s) didn't satisfy existing pods anti-affinity rules"


def _minds_other_pods(cluster, pod, nominees):
    """The plugin is skipped unless the pod's own terms or a bound pod's call for it, whatever is nominated."""
    return bool(pod.affinity or pod.anti_affinity) or any(
        term["topologyKey"] in host.labels and _term_selects(cluster, term, other, pod, is_incoming=False)
        for other, host, _ in cluster.placed()
        if other not in nominees
        for term in other.anti_affinity
    )


def _first_refusal(cluster, pod, node, nominees=()):
    restrictions = partial(volumes.restrictions, nominees=nominees)
    of_volumes = (restrictions, volumes.attach_limits, volumes.binding, volumes.zone) if pod.volumes else ()
    for plugin in (_node_itself, _ports, _resources, *of_volumes):
        if found := list(plugin(cluster, pod, node)):
            return found
    if found := list(_spread(cluster, pod, node, nominees)):
        return found
    return list(_inter_pod(cluster, pod, node)) if _minds_other_pods(cluster, pod, nominees) else []


def _named_nodes(pod):
    """None unless every term of the node affinity names its nodes."""
    named = [
        [set(each["values"]) for each in term.get("matchFields", []) if each["operator"] == "In"]
        for term in pod.node_terms or []
    ]
    return set().union(*(set.intersection(*each) for each in named)) if named and all(named) else None


def _whole_pod_failure(cluster, pod):
    return "pod affinity terms conflict" if _named_nodes(pod) == set() else volumes.whole_pod_failure(cluster, pod)


def reasons(cluster, pod, name):
    """Empty where the node takes the pod."""
    if failure := _whole_pod_failure(cluster, pod):
        return [failure]
    if name not in (_named_nodes(pod) or cluster.nodes):
        return ["node(s) didn't satisfy plugin(s) [NodeAffinity]"]
    node, crowded = cluster.nodes[name], cluster
    nominees = [other for other in cluster.nominees.get(name, []) if other.priority >= pod.priority]
    for other in nominees:
        crowded = crowded.with_pod(other, name)
    return (nominees and _first_refusal(crowded, pod, node, nominees)) or _first_refusal(cluster, pod, node)


def bind(cluster, pod, name):
    return cluster.with_pod(pod, name, volumes.choose_volumes(cluster, pod, cluster.nodes[name])[0])


def is_full(cluster, pod):
    return all(reasons(cluster, pod, name) for name in cluster.nodes)


def message(cluster, pod):
    counts = Counter(reason for name in cluster.nodes for reason in reasons(cluster, pod, name))
    listed = _whole_pod_failure(cluster, pod) or ", ".join(sorted(f"{n} {reason}" for reason, n in counts.items()))
    return f"0/{len(cluster.nodes)} nodes are available: {listed}."
