"""KubeRay's RayClusters, and the RayJobs and RayServices that create them."""

import re

from exporter.model.selectors import Requirement
from exporter.model.workload_kinds import further_kind
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters.operators.building import (
    annotations_of,
    app_labels,
    container,
    guaranteed,
    pod_set,
    pod_spec_of,
    with_added,
)
from exporter.workloads.adapters.operators.fields import MOST, Fields, is_suspended, name_of
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.controller import Replacing
from exporter.workloads.reshaping import Body

_API_VERSION, _CLUSTER = "ray.io/v1", "ray.io/cluster"
_LABELS = app_labels(name="kuberay", created_by="kuberay-operator") | {"ray.io/is-ray-node": "yes"}
_SUBMITTER = container(
    "ray-job-submitter", {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
)
_COLLECTOR_SIZE = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}}
_GENERATED_SUFFIX = "(-raycluster)?-[bcdfghjklmnpqrstvwxz2456789]{5}"  # older releases add the word


def _sidecar(name: str, options: Fields, default: Body) -> Body:
    resources = options["resources"].data if "resources" in options else default
    return container(name, resources, options["securityContext"].data)


def _workers(group: Fields) -> int:
    replicas, fewest = group.count("replicas", 0), group.count("minReplicas", 0)
    replicas = fewest if replicas < fewest else min(replicas, group.count("maxReplicas", MOST))
    return 0 if group.flag("suspend") else replicas * (group.count("numOfHosts", 1) or 1)


def _pod_sets(spec: Fields, cluster: str, *head_sidecars: Body, is_running: bool) -> list[Body]:
    """Return the head and the worker groups. With no `cluster` name they have no selector, and are found by owner."""
    history, sidecars = spec["historyServerOptions"], []
    if "collectorOptions" in history:
        sidecars.append(_sidecar("ray-history-collector", history["collectorOptions"], _COLLECTOR_SIZE))

    def of_group(group: Fields, name: str, node_type: str, count: int, pod: Fields) -> Body:
        selector = {"ray.io/node-type": node_type, "ray.io/group": name} | ({_CLUSTER: cluster} if cluster else {})
        labels = _LABELS | group["template.metadata.labels"].data | group["labels"].data
        pod, annotations = with_added(pod, "containers", *sidecars), annotations_of(group["template"])
        pods = pod_set(name, count * is_running, pod.data, selector, labels, annotations=annotations)
        return pods if cluster else pods | {"selector": None}

    head = with_added(pod_spec_of(spec["headGroupSpec.template"]), "containers", *head_sidecars)
    if spec.flag("enableInTreeAutoscaling"):
        autoscaler = _sidecar("autoscaler", spec["autoscalerOptions"], guaranteed(cpu="500m", memory="512Mi"))
        head = with_added(head, "containers", autoscaler)
    sets = [of_group(spec["headGroupSpec"], "headgroup", "head", 1, head)]
    for group in spec.each("workerGroupSpecs"):
        pod = pod_spec_of(group["template"])
        security = pod.each("containers")[0]["securityContext"].data
        waiter = container("wait-gcs-ready", guaranteed(cpu="200m", memory="256Mi"), security)
        pod = with_added(pod, "initContainers", waiter)
        sets.append(of_group(group, group.text("groupName"), "worker", _workers(group), pod))
    return sets


class RayClusterAdapter(PodSetsAdapter):
    KIND, ROLLS_OUT, REPLACING = further_kind("RayCluster", _API_VERSION), False, Replacing(awaits_deletion=True)
    IS_JOB = True

    @staticmethod
    def spec_in(body: Body) -> Body:
        obj = Fields(body)
        sets = _pod_sets(obj["spec"], name_of(obj), is_running=not is_suspended(obj, obj["spec"]))
        return {"podSets": sets, "strategy": obj["spec.upgradeStrategy"].only("type")}

    def pod_sets(self) -> list[Adapter]:
        self.has_rollouts = self.workload.spec.strategy.type == "Recreate"  # otherwise running pods are left alone
        return super().pod_sets()


class _ClusterOwnerAdapter(PodSetsAdapter):
    def pod_owners(self) -> list[str]:
        """Its RayClusters have its name with a random suffix, and their pods have no label that names it."""
        table, own = self.snapshot.pods.table, re.compile(f"RayCluster/{re.escape(self.name)}{_GENERATED_SUFFIX}")
        numbers = table.selected_label_sets([self.namespace], [Requirement(_CLUSTER, "Exists")])
        owners = {label_set.owner for number in numbers if (label_set := table.label_sets[number])}
        return [*super().pod_owners(), *sorted(filter(own.fullmatch, owners))]


class RayJobAdapter(_ClusterOwnerAdapter):
    KIND, ROLLS_OUT, IS_JOB = further_kind("RayJob", _API_VERSION), False, True

    @staticmethod
    def has_ended(body: Body) -> bool:
        return Fields(body)["status"].text("jobDeploymentStatus") in ("Complete", "Failed", "ValidationFailed")

    @staticmethod
    def spec_in(body: Body) -> Body:
        obj, sets = Fields(body), []
        spec, is_running = obj["spec"], not is_suspended(obj, obj["spec"])
        mode = spec.text("submissionMode", "K8sJobMode")
        has_ended = RayJobAdapter.has_ended(body)
        if not spec["clusterSelector"]:  # with one, it runs in a cluster that exists
            is_deleted = has_ended and (spec.flag("shutdownAfterJobFinishes") or "deletionStrategy" in spec)
            sidecars = [_SUBMITTER] if mode == "SidecarMode" else []
            sets = _pod_sets(spec["rayClusterSpec"], "", *sidecars, is_running=is_running and not is_deleted)
        if mode == "K8sJobMode" or not sets:
            written = spec["submitterPodTemplate"]
            pod = pod_spec_of(written).data if written else {"containers": [_SUBMITTER]}
            count, selector = int(mode == "K8sJobMode" and is_running and not has_ended), {"job-name": name_of(obj)}
            sets.append(pod_set("submitter", count, pod, selector, written["metadata.labels"].data))
        return {"podSets": sets}


class RayServiceAdapter(_ClusterOwnerAdapter):
    KIND = further_kind("RayService", _API_VERSION)

    @staticmethod
    def spec_in(body: Body) -> Body:
        """Its one replica is the whole cluster, since an upgrade starts a second beside it."""
        obj = Fields(body)
        sets = _pod_sets(obj["spec.rayClusterConfig"], "", is_running=True)
        return {
            "replicas": int(not is_suspended(obj, obj["spec"])),
            "surge": int(obj["spec.upgradeStrategy"].text("type") != "None"),
            "podSets": sets,
        }
