"""Volcano's Jobs."""

from exporter.model.gangs import VOLCANO
from exporter.model.workload_kinds import further_kind
from exporter.workloads.adapters.operators.building import in_volcano_queue, pod_set, pod_spec_of
from exporter.workloads.adapters.operators.fields import Fields, name_of
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.reshaping import Body

_ENDINGS = ("Completed", "Failed", "Aborted", "Terminated")


class VolcanoJobAdapter(PodSetsAdapter):
    KIND, SHORT_NAMES = further_kind("Job", "batch.volcano.sh/v1alpha1"), ("vcjob", "vj")
    ROLLS_OUT, IS_JOB = False, True

    @staticmethod
    def has_ended(body: Body) -> bool:
        return Fields(body)["status.state"].text("phase") in _ENDINGS

    @staticmethod
    def spec_in(body: Body) -> Body:
        obj, sets = Fields(body), []
        (spec := obj["spec"]).require("tasks")
        of_job = {"schedulerName": spec.text("schedulerName", VOLCANO)} | spec.only("priorityClassName")
        for number, task in enumerate(spec.each("tasks")):
            name, template = task.text("name", f"default{number}"), task["template"]
            count = task.count("replicas", 0) * (not VolcanoJobAdapter.has_ended(body))
            selector = {"volcano.sh/job-name": name_of(obj), "volcano.sh/task-spec": name}
            pod, labels = of_job | pod_spec_of(template).data, template["metadata.labels"].data
            annotations = in_volcano_queue(template, spec.text("queue"))
            sets.append(pod_set(name, count, pod, selector, labels, annotations=annotations))
        return {"podSets": sets}
