"""The objects, and which pod is where."""

import copy
from collections import Counter, defaultdict

from tests.support.generated.reference.pods import Pod, dig, thousandths, units


class Node:
    def __init__(self, manifest):
        self.name = manifest["metadata"]["name"]
        self.labels = manifest["metadata"].get("labels", {})
        self.cordoned = dig(manifest, "spec", "unschedulable")
        taints = dig(manifest, "spec", "taints", default=[])
        self.taints = [each for each in taints if each["effect"] != "PreferNoSchedule"]
        stated = manifest["status"]["allocatable"]
        self.allocatable = {name: units(name, thousandths(each)) for name, each in stated.items()}


class Cluster:
    """Never changed once built: a placement gives a new one."""

    def __init__(self, objects):
        self._objects = defaultdict(dict)
        for each in objects:
            self._objects[each["kind"]][each["metadata"].get("namespace"), each["metadata"]["name"]] = each
        classes = self.all("PriorityClass")
        self._priorities = {each["metadata"]["name"]: each["value"] for each in classes}
        self._priorities[None] = min((each["value"] for each in classes if each.get("globalDefault")), default=0)
        self.nodes = {node.name: node for node in map(Node, self.all("Node"))}
        self.residents = {name: Counter() for name in self.nodes}  # copies of a pod are counted, not listed
        self.nominees = defaultdict(list)
        self.bindings = {}  # the volumes that placements have bound, by their claim's namespace and name
        for pod in map(self.pod, self.all("Pod")):
            if pod.status.get("phase") in ("Succeeded", "Failed"):
                continue
            if pod.spec.get("nodeName") in self.nodes:
                self.residents[pod.spec["nodeName"]][pod] = 1
            elif "nodeName" not in pod.spec:
                self.nominees[pod.status.get("nominatedNodeName")].append(pod)

    def pod(self, manifest):
        return Pod(manifest, self._priorities)

    def all(self, kind):
        return list(self._objects[kind].values())

    def get(self, kind, name, namespace=None):
        return self._objects[kind].get((namespace, name))

    def namespace_labels(self, name):
        return dig(self.get("Namespace", name), "metadata", "labels", default={}) | {
            "kubernetes.io/metadata.name": name
        }

    def placed(self):
        """Each pod with its node and its number of copies there."""
        for name, pods in self.residents.items():
            for pod, count in pods.items():
                yield pod, self.nodes[name], count

    def with_pod(self, pod, node_name, bindings=()):
        other = copy.copy(self)
        pods = self.residents[node_name].copy()
        pods[pod] += 1
        other.residents = self.residents | {node_name: pods}
        other.bindings = self.bindings | dict(bindings)
        return other
