"""Short ways to write Kueue's objects and the jobs that use them. Kueue accepts them as they are."""

from tests.support import objects as o

API = "kueue.x-k8s.io/v1beta2"
QUEUE_NAME = "kueue.x-k8s.io/queue-name"


def kueue(kind, name, meta=None, **fields):
    return o.manifest(kind, name, meta, **fields) | {"apiVersion": API}


def flavor(name="standard", labels=None, **spec):
    return kueue("ResourceFlavor", name, spec=({"nodeLabels": labels} if labels else {}) | spec)


def topology(*levels, name="racks"):
    return kueue("Topology", name, spec={"levels": [{"nodeLabel": level} for level in levels]})


def group(**flavors):
    """Each flavor has, by resource, a nominal quota or all the fields of its quota."""

    def quota(name, amount):
        return {"name": name} | (amount if isinstance(amount, dict) else {"nominalQuota": str(amount)})

    listed = [{"name": name, "resources": [quota(*one) for one in quotas.items()]} for name, quotas in flavors.items()]
    return {"coveredResources": list(next(iter(flavors.values()))), "flavors": listed}


def cluster_queue(name, *groups, status=None, **spec):
    fields = {"spec": {"namespaceSelector": {}, "resourceGroups": list(groups)} | spec}
    return kueue("ClusterQueue", name, **fields | ({"status": status} if status else {}))


def local_queue(name="jobs", to="team", namespace="default", **spec):
    return kueue("LocalQueue", name, {"namespace": namespace}, spec={"clusterQueue": to} | spec)


def queue(cpu, **spec):
    """The LocalQueue jobs, and the ClusterQueue team with so much cpu in the flavor standard."""
    return [flavor(), cluster_queue("team", group(standard={"cpu": cpu}), **spec), local_queue()]


def job(name="train", pods=2, cpu="1", queue="jobs", *, template=None, meta=None, **spec):
    """A Job as it is submitted. Kueue's webhook suspends it."""
    template = template or o.template(cpu, {"app": name})
    template = template | {"spec": template["spec"] | {"restartPolicy": "Never"}}
    meta = (meta or {}) | {"labels": ({QUEUE_NAME: queue} if queue else {}) | (meta or {}).get("labels", {})}
    spec = {"parallelism": pods, "completions": pods, "suspend": bool(queue), "template": template} | spec
    return o.manifest("Job", name, meta, spec=spec)


def workload(of, *, admitted_by=None, in_flavor="standard", priority=0, created=o.LONG_AGO, said="", **spec):
    """The Workload of a Job whose one container requests whole units. It waits, unless a ClusterQueue admits it."""
    meta, pods, template = of["metadata"], of["spec"]["parallelism"], of["spec"]["template"]
    status = {"conditions": [_condition("QuotaReserved", "False", "Pending", created, said)] if said else []}
    if admitted_by:
        usage = {name: str(int(amount) * pods) for name, amount in _requests(template).items()}
        assigned = {"name": "main", "count": pods, "flavors": dict.fromkeys(usage, in_flavor), "resourceUsage": usage}
        status = {
            "admission": {"clusterQueue": admitted_by, "podSetAssignments": [assigned]},
            "conditions": [_condition(kind, "True", kind, created) for kind in ("QuotaReserved", "Admitted")],
        }
    own = {"namespace": meta.get("namespace", "default"), "creationTimestamp": created} | o.owned_by(
        "Job", meta["name"]
    )
    pod_sets = [{"name": "main", "count": pods, "template": template}]
    spec = {"queueName": meta["labels"][QUEUE_NAME], "priority": priority, "podSets": pod_sets} | spec
    return kueue("Workload", f"job-{meta['name']}", own, spec=spec, status=status)


def _requests(template):
    return template["spec"]["containers"][0]["resources"]["requests"]


def _condition(kind, status, reason, time, message=""):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": time}


def admitted(of, nodes, by="team", **more):
    """A Job that Kueue has admitted, its Workload, and a pod for each entry of `nodes`. None is a Pending pod."""
    name, template = of["metadata"]["name"], of["spec"]["template"]
    labels = template["metadata"]["labels"] | {"batch.kubernetes.io/job-name": name}
    meta = {"namespace": of["metadata"].get("namespace", "default"), "labels": labels} | o.owned_by("Job", name)
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": o.LONG_AGO}
    pods = [
        o.manifest(
            "Pod",
            f"{name}-{number}",
            meta,
            spec=template["spec"] | ({"nodeName": node} if node else {}),
            status={"phase": "Running"} if node else {"phase": "Pending", "conditions": [refused]},
        )
        for number, node in enumerate(nodes)
    ]
    return [of | {"spec": of["spec"] | {"suspend": False}}, workload(of, admitted_by=by, **more), *pods]
