"""LeaderWorkerSets, whose replicas are groups of a leader and its workers."""

from exporter.model.workload_kinds import further_kind
from exporter.workloads.adapters.operators.building import (
    annotations_of,
    exclusive_placement,
    least_surge,
    pod_set,
    pod_spec_of,
)
from exporter.workloads.adapters.operators.fields import Fields, name_of
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.reshaping import Body

_PREFIX = "leaderworkerset.sigs.k8s.io"
_INDEX = f"{_PREFIX}/worker-index"


class LeaderWorkerSetAdapter(PodSetsAdapter):
    KIND, SHORT_NAMES = further_kind("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1"), ("lws",)

    @staticmethod
    def spec_in(body: Body) -> Body:
        obj = Fields(body)
        spec, group, own = obj["spec"], obj["spec.leaderWorkerTemplate"], {f"{_PREFIX}/name": name_of(obj)}
        replicas, worker = spec.count("replicas", 1), group["workerTemplate"]
        claims = [each.data for each in group.each("volumeClaimTemplates")]

        def of(name: str, count: int, template: Fields, selector: Body) -> Body:
            pod, labels = pod_spec_of(template).data, template["metadata.labels"].data
            return pod_set(name, count, pod, selector, labels, claims, annotations=annotations_of(template))

        sets = [of("leader", 1, group["leaderTemplate"] or worker, own | {_INDEX: "0"})]
        if (size := group.count("size", 1)) > 1:
            sets.append(of("worker", size - 1, worker, own))
            sets[-1]["selector"]["matchExpressions"] = [{"key": _INDEX, "operator": "NotIn", "values": ["0"]}]
        limits = {"maxSurge": 0, "maxUnavailable": 1} | spec["rolloutStrategy.rollingUpdateConfiguration"].data
        surge = least_surge({"rollingUpdate": limits}, replicas)
        return {"replicas": replicas, "surge": surge, "podSets": sets} | exclusive_placement(obj)
