"""The steps that operators share in building a pod. All of it is plain data, and no argument is changed."""

from collections.abc import Iterable, Sequence

from exporter.model.meta import VOLCANO_QUEUE, Annotations, convert
from exporter.model.pod import REQUIRED
from exporter.model.rollouts import Strategy
from exporter.workloads.adapters.operators.fields import Fields
from exporter.workloads.reshaping import Body

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NO_PRIVILEGES: Body = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
DEFAULT_SECCOMP: Body = {"seccompProfile": {"type": "RuntimeDefault"}}


def merged(base: Body, patch: Body) -> Body:
    """Merge maps at every depth. Any other value of the patch replaces the base's."""
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in patch.items()
    }


def app_labels(**labels: str) -> Body:
    """Return Kubernetes' recommended labels: `managed_by` gives app.kubernetes.io/managed-by."""
    return {f"app.kubernetes.io/{key.replace('_', '-')}": value for key, value in labels.items()}


def guaranteed(**amounts: str) -> Body:
    return {"requests": amounts, "limits": amounts}


def container(name: str, resources: Body, security: Body | None = None, ports: Iterable[int] = ()) -> Body:
    """The `ports` matter on the host's network, where they keep two such pods off one node."""
    listed = [{"containerPort": port} for port in ports]
    return {"name": name, "resources": resources, "securityContext": security or {}, "ports": listed}


def patched_by_name(built: Sequence[Body], patches: Sequence[Fields]) -> list[Body]:
    """Merge each of the user's containers into the operator's of the same name, or else add it."""
    by_name, names = {patch.text("name"): patch.data for patch in patches}, {each["name"] for each in built}
    added = [patch.data for patch in patches if patch.text("name") not in names]
    return [*(merged(each, by_name.get(each["name"], {})) for each in built), *added]


def with_added(spec: Fields, key: str, *added: Body) -> Fields:
    """Return a pod's spec with further elements in one of its lists."""
    return Fields(spec.data | {key: [*spec.elements(key), *added]}, spec.path) if added else spec


def on_nodes_with_label(affinity: Fields, key: str, values: Sequence[object] = ()) -> Body:
    """Return the affinity with a node label required in each of its terms."""
    added = {"key": key, "operator": "In", "values": values} if values else {"key": key, "operator": "Exists"}
    terms = affinity["nodeAffinity"][REQUIRED].each("nodeSelectorTerms") or [Fields({})]
    narrowed = [with_added(term, "matchExpressions", added).data for term in terms]
    return merged(affinity.data, {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": narrowed}}})


def claim(name: str, written: Body | None = None, size: object = None, storage_class: object = None) -> Body:
    """Return a claim template. The size and the class outrank those of the `written` spec."""
    spec = {"accessModes": ["ReadWriteOnce"]} | (written or {})
    if size:
        spec = merged(spec, {"resources": {"requests": {"storage": size}}})
    if storage_class is not None:
        spec["storageClassName"] = storage_class
    return {"metadata": {"name": name}, "spec": spec}


def pod_set(
    name: str,
    count: int,
    spec: Body,
    selector: Body,
    labels: Body | None = None,
    claims: Sequence[Body] = (),
    *,
    annotations: Body | None = None,
) -> Body:
    """Return a pod set. Its pods have the labels of its `selector` as well as the other `labels`."""
    return {
        "name": name,
        "count": count,
        "template": {"metadata": {"labels": (labels or {}) | selector, "annotations": annotations}, "spec": spec},
        "selector": {"matchLabels": selector},
        "volumeClaimTemplates": list(claims),
    }


def annotations_of(template: Fields) -> Body:
    """Return those of a template's annotations that a queue or a gang scheduler reads."""
    return template["metadata.annotations"].only(*Annotations.__struct_encode_fields__)


def in_volcano_queue(template: Fields, queue: str) -> Body:
    """Return a template's annotations, with the Volcano queue that its job names."""
    return annotations_of(template) | ({VOLCANO_QUEUE: queue} if queue else {})


def pod_spec_of(template: Fields) -> Fields:
    """Return the spec of a template that must describe a whole pod."""
    template["spec"].require("containers")
    return template["spec"]


def parallel_pods(job: Fields) -> int:
    """Return how many pods a Job of this spec runs at once."""
    parallelism = job.count("parallelism", 1)
    return min(parallelism, job.count("completions", parallelism))


def least_surge(strategy: Body, replicas: int) -> int:
    """Return the further replicas without which an update by a Deployment's `strategy` cannot complete."""
    return convert(strategy, Strategy).surge(replicas)


def exclusive_placement(*annotated: Fields) -> Body:
    """Return the field that says that pods are placed as a group, if one of these objects' annotations asks for it."""
    keys = (str(key) for each in annotated for key in each["metadata.annotations"].data)
    return {"scheduling": {}} if any(key.endswith("exclusive-topology") for key in keys) else {}
