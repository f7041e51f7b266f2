"""Takes nodes away: for good, or so that they are unreachable."""

from tests.conformance.scenarios import pods
from tests.conformance.scenarios.apps import UNREACHABLE
from tests.conformance.scenarios.cluster import ScenarioCluster
from tests.support.manifests import Object

_COLLECTED = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
_HASTE = (
    *("--node-monitor-grace-period=100ms", "--node-monitor-period=200ms", "--node-eviction-rate=1000"),
    "--node-startup-grace-period=24h",
)


def delete_nodes(cluster: ScenarioCluster, names: set[str]) -> None:
    """Skips two waits: the pod garbage collector's minute, and the six minutes until a volume is detached by force."""
    cluster.kubelets.dead |= names
    for name in names:
        cluster.api.patch_status("Node", name, {"volumesInUse": None})
        cluster.api.delete("Node", name)
    cluster.pause()
    for pod in cluster.pods:
        if pods.node(pod) in names:
            if not pods.has_ended(pod):
                cluster.kubelets.report(pod, "is killed", collected=_COLLECTED)
            cluster.kubelets.remove(pod)


def toleration_of_outage(pod: Object) -> Object:
    return next(each for each in pod["spec"]["tolerations"] if each["key"] == UNREACHABLE)


def cut_off(cluster: ScenarioCluster, names: set[str]) -> None:
    """Has the real controllers find these nodes silent, taint them and evict their pods. They run only meanwhile.

    The pods' five minutes of toleration are cut short only now, so that `plan` has seen the usual ones.
    The scheduler sees all evictions at once, or how far a spread holds its pods back would be a race.
    """
    stranded = [pod for pod in cluster.pods if pods.node(pod) in names]
    evicted = [pod for pod in stranded if "tolerationSeconds" in toleration_of_outage(pod)]
    for pod in evicted:
        shorter = [each | {"tolerationSeconds": 0} for each in pod["spec"]["tolerations"]]
        cluster.api.patch("Pod", pods.name(pod), {"spec": {"tolerations": shorter}})
        if pods.owner_kind(pod) == "Job" and not pods.has_ended(pod):
            cluster.kubelets.report(pod, "is killed", phase="Running")  # only to spare the Job's backoff
    _spare_the_living(cluster, names)
    cluster.kubelets.dead |= names

    def is_over() -> bool:
        taints = [each["key"] for node in cluster.mirror["Node"] for each in node["spec"].get("taints", ())]
        return (
            taints.count(UNREACHABLE) == 2 * len(names)  # NoSchedule and NoExecute
            and not any(pods.is_ready(pod) for pod in cluster.pods if pods.node(pod) in names)
            and all(pods.uid(pod) in cluster.deleted for pod in evicted)
        )

    with cluster.components.scheduler_stopped():
        manager = cluster.components.start_controllers(["nodelifecycle", "taint-eviction-controller"], *_HASTE)
        try:
            cluster.play_until(is_over, "the nodes to be tainted and their pods evicted")
        finally:
            manager.kill()


def _spare_the_living(cluster: ScenarioCluster, dead: set[str]) -> None:
    """Heartbeats would come late on a busy machine, so no node sends any, and the living are made to need none.

    A node without a Ready condition is taken to be starting, and has a day for that. The label keeps the controller
    from stopping its evictions when it finds no node ready.
    """
    for name in map(pods.name, cluster.mirror["Node"]):
        cluster.api.patch("Node", name, {"metadata": {"labels": {"node.kubernetes.io/exclude-disruption": ""}}})
        if name not in dead:
            cluster.api.patch_status("Node", name, {"conditions": None})
