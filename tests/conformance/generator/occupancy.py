"""What the pods that are already there hold."""

from tests.conformance.generator.admission import PRIORITIES, add_priority_classes
from tests.conformance.generator.draft import Draft, container
from tests.conformance.generator.resources import random_init_containers

NOWHERE = {"pool": "none"}  # keeps an unbound pod from being scheduled during the test


def complex_neighbours(draft: Draft) -> None:
    for _ in range(draft.between(1, 3)):
        if draft.chance(0.6):
            draft.neighbour(initContainers=random_init_containers(draft, stored=True))
        else:
            draft.neighbour(resources={"requests": draft.pick({"cpu": "1300m"}, {"cpu": "700m", "memory": "2Gi"})})


def resizes(draft: Draft) -> None:
    def size() -> dict[str, str]:
        return {"cpu": draft.pick("100m", "600m", "1", "1700m")}

    def status(name: str) -> dict:
        found = {"name": name, "image": "registry.example/app:1", "imageID": "", "ready": True, "restartCount": 0}
        if draft.chance(0.85):
            found["resources"] = {"requests": size()}
        if draft.chance(0.7):
            found["allocatedResources"] = size()
        return found

    for _ in range(draft.between(1, 3)):
        pod = draft.neighbour(containers=[container("c", requests=size())])
        pod["status"]["containerStatuses"] = [status("c")]
        if draft.chance(0.4):
            policy = draft.pick({"restartPolicy": "Always"}, {})
            pod["spec"]["initContainers"] = [container("first", requests=size()) | policy]
            pod["status"]["initContainerStatuses"] = [status("first")]
        if draft.chance(0.5):
            reason = draft.pick("Deferred", "Infeasible")
            pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]


def leaving_pods(draft: Draft) -> None:
    """Turns running pods, with whatever other rules gave them, into terminating, finished or homeless ones."""
    draft.neighbour(app="web")
    for pod in draft.some(draft.neighbours):
        match draft.pick("terminating", "terminating", "terminating", "phase", "phase", "orphan", "unbound"):
            case "terminating":
                pod["metadata"]["deletionTimestamp"] = "2099-01-01T00:00:00Z"
            case "phase":
                pod["status"]["phase"] = draft.pick("Succeeded", "Failed", "Pending", "Unknown")
            case "orphan":
                pod["spec"]["nodeName"] = "gone"
            case "unbound":
                _unbind(pod)


def nominated_pods(draft: Draft) -> None:
    """Turns running pods into ones that wait for their node, at priorities around the pod's own.

    None names another scheduler: whether such a pod holds room depends on a configuration that no object shows.
    """
    add_priority_classes(draft)
    draft.neighbour(app="web", containers=[container("c", requests={"cpu": draft.pick("500m", "1500m")})])
    running = [pod for pod in draft.neighbours if "nodeName" in pod["spec"]]
    chosen = draft.some(running, most=3)
    for pod in running:
        has_rules = "affinity" in pod["spec"] or "volumes" in pod["spec"]  # some filters overlook a nominee's
        if (pod in chosen or (has_rules and draft.chance(0.5))) and "deletionTimestamp" not in pod["metadata"]:
            node = _unbind(pod)
            name = draft.pick(*PRIORITIES)
            pod["spec"] |= {"priorityClassName": name, "priority": PRIORITIES[name]}
            pod["status"]["nominatedNodeName"] = node


def _unbind(pod: dict) -> str:
    pod["spec"]["nodeSelector"] = pod["spec"].get("nodeSelector", {}) | NOWHERE
    pod["status"] = {"phase": "Pending"}
    return pod["spec"].pop("nodeName")
