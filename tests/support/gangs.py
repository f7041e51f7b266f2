"""Short ways to write the gang schedulers' objects."""

from tests.support import objects as o

GANGS = ("volcano", "coscheduling", "kubernetes")
_VOLCANO = "scheduling.volcano.sh/v1beta1"


def gang(project, fewest, name="train", cpu="1", *, phase="Running", **spec):
    """A PodGroup, and the template of its pods."""
    template = o.template(cpu, {"app": name})
    if project == "volcano":
        api, spec = _VOLCANO, {"minMember": fewest} | spec
        template["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": name}
    elif project == "coscheduling":
        api, spec = "scheduling.x-k8s.io/v1alpha1", {"minMember": fewest} | spec
        template["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = name
    else:
        api, spec = "scheduling.k8s.io/v1alpha2", {"schedulingPolicy": {"gang": {"minCount": fewest}}} | spec
        template["spec"]["schedulingGroup"] = {"podGroupName": name}
    return [o.manifest("PodGroup", name, apiVersion=api, spec=spec, status={"phase": phase})], template


def gang_pods(project, fewest, on, name="train", cpu="1", **more):
    """A PodGroup, and a Job's pod for each entry of `on`. None is a Pending pod."""
    group, template = gang(project, fewest, name, cpu, **more)
    meta, spec = template["metadata"] | o.owned_by("Job", name), template["spec"]
    pods = [
        o.running(f"{name}-{number}", node, meta=meta) | {"spec": spec | {"nodeName": node}}
        if node
        else o.pending(f"{name}-{number}", meta=meta) | {"spec": spec}
        for number, node in enumerate(on)
    ]
    return [*group, *pods]


def volcano_queue(name="default", **capability):
    return o.manifest("Queue", name, apiVersion=_VOLCANO, spec={"capability": capability})


def volcano_job(name, pods):
    task = {"name": "worker", "replicas": pods, "template": o.template("1", {"app": name})}
    return o.manifest("Job", name, apiVersion="batch.volcano.sh/v1alpha1", spec={"tasks": [task]})
