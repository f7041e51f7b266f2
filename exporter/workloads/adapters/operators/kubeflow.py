"""Kubeflow's training jobs, which all have a template and replicas for each role."""

from exporter.model.workload_kinds import further_kind
from exporter.workloads.adapters.operators.building import container, in_volcano_queue, pod_set, pod_spec_of, with_added
from exporter.workloads.adapters.operators.fields import Fields, has_condition, is_suspended, name_of
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.controller import Replacing
from exporter.workloads.reshaping import Body

_PREFIX = "training.kubeflow.org"
_ENDINGS = ("Succeeded", "Failed")
_AWAITS_MASTER = container(
    "init-pytorch", {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}}
)


def _pod_sets(obj: Fields, kind: str, key: str) -> list[Body]:
    obj["spec"].require(key)
    roles, statuses, sets = obj["spec"][key], obj["status.replicaStatuses"], []
    is_running = not (is_suspended(obj, obj["spec.runPolicy"]) or has_condition(obj, *_ENDINGS))
    # The MPI operator has an API version of its own, and other labels than the training operator.
    is_mpi_operator = obj.text("apiVersion").endswith("/v2beta1")
    operator = "mpi-operator" if is_mpi_operator else f"{kind.lower()}-controller"
    names = {str(role).lower(): str(role) for role in roles.data}
    for name, role in names.items():
        written, pod = roles[role], pod_spec_of(roles[role]["template"])
        if (kind, name) == ("PyTorchJob", "worker") and "master" in names:
            pod = with_added(pod, "initContainers", _AWAITS_MASTER)
        replicas = written.count("replicas", 0 if (kind, name) == ("MPIJob", "worker") else 1)
        count = max(0, replicas - statuses[role].count("succeeded", 0)) * is_running
        selector = {f"{_PREFIX}/job-name": name_of(obj), f"{_PREFIX}/operator-name": operator}
        selector[f"{_PREFIX}/job-role" if is_mpi_operator else f"{_PREFIX}/replica-type"] = name
        labels = written["template.metadata.labels"].data
        annotations = in_volcano_queue(written["template"], obj["spec.runPolicy.schedulingPolicy"].text("queue"))
        sets.append(pod_set(name, count, pod.data, selector, labels, annotations=annotations))
    return sets


def _adapter(kind: str, key: str, version: str = "v1") -> type[PodSetsAdapter]:
    class TrainingJobAdapter(PodSetsAdapter):
        KIND, ROLLS_OUT, IS_JOB = further_kind(kind, f"kubeflow.org/{version}"), False, True
        REPLACING = Replacing(awaits_deletion=True)

        @staticmethod
        def has_ended(body: Body) -> bool:
            return has_condition(Fields(body), *_ENDINGS)

        @staticmethod
        def spec_in(body: Body) -> Body:
            return {"podSets": _pod_sets(Fields(body), kind, key)}

    return TrainingJobAdapter


TRAINING_JOB_ADAPTERS = (
    _adapter("PyTorchJob", "pytorchReplicaSpecs"),
    _adapter("TFJob", "tfReplicaSpecs"),
    _adapter("XGBoostJob", "xgbReplicaSpecs"),
    _adapter("PaddleJob", "paddleReplicaSpecs"),
    _adapter("JAXJob", "jaxReplicaSpecs"),
    _adapter("MPIJob", "mpiReplicaSpecs", "v2beta1"),
)
