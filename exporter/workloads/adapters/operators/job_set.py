"""JobSets."""

from exporter.model.workload_kinds import further_kind
from exporter.workloads.adapters.operators.building import (
    annotations_of,
    exclusive_placement,
    parallel_pods,
    pod_set,
    pod_spec_of,
)
from exporter.workloads.adapters.operators.fields import Fields, has_condition, is_suspended, name_of
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.reshaping import Body

_PREFIX = "jobset.sigs.k8s.io"


class JobSetAdapter(PodSetsAdapter):
    KIND, ROLLS_OUT, IS_JOB = further_kind("JobSet", "jobset.x-k8s.io/v1alpha2"), False, True

    @staticmethod
    def has_ended(body: Body) -> bool:
        return has_condition(Fields(body), "Completed", "Failed")

    @staticmethod
    def spec_in(body: Body) -> Body:
        """All its Jobs are counted together, as Kueue charges them, even those that wait for another."""
        obj, sets = Fields(body), []
        obj["spec"].require("replicatedJobs")
        is_running = not (is_suspended(obj, obj["spec"]) or JobSetAdapter.has_ended(body))
        done = {each.text("name"): each.count("succeeded", 0) for each in obj["status"].each("replicatedJobsStatus")}
        for replicated in (replicated_jobs := obj["spec"].each("replicatedJobs")):
            name, job = replicated.text("name"), replicated["template.spec"]
            jobs = max(0, replicated.count("replicas", 1) - done.get(name, 0)) * is_running
            selector = {f"{_PREFIX}/jobset-name": name_of(obj), f"{_PREFIX}/replicatedjob-name": name}
            pod, labels = pod_spec_of(job["template"]).data, job["template.metadata.labels"].data
            annotations = annotations_of(job["template"])
            sets.append(pod_set(name, jobs * parallel_pods(job), pod, selector, labels, annotations=annotations))
        return {"podSets": sets} | exclusive_placement(obj, *(each["template"] for each in replicated_jobs))
