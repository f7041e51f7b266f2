"""Short ways to write what autoscalers publish."""

from datetime import UTC, datetime, timedelta

import yaml

from tests.support.objects import container, manifest, node, running, template, workload

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
GROUP = "doks.digitalocean.com/node-pool-id"  # the simplest of the ties
NODE_POOL = "karpenter.sh/nodepool"
SIZES = {"M": (("4", "16Gi"), ("3900m", "14Gi")), "L": (("8", "32Gi"), ("7900m", "29Gi"))}  # capacity, allocatable


def machine(name, size="M", zone=None, *, labels=None, **more):
    (cpu, memory), allocatable = SIZES[size]
    made = node(
        name, allocatable[0], zone, memory=allocatable[1], labels={INSTANCE_TYPE: size} | (labels or {}), **more
    )
    made["status"]["capacity"] = made["status"]["allocatable"] | {"cpu": cpu, "memory": memory}
    return made


def full(name, size="M", zone=None, *, free=0, **more):
    """A node, and a pod that leaves `free` whole CPUs on it."""
    millicores = int(SIZES[size][1][0].removesuffix("m")) - 1000 * free
    return [machine(name, size, zone, **more), running(f"load-{name}", name, f"{millicores}m")]


def members(group, count=1, size="M", zone=None, *, key=GROUP, labels=None, **more):
    """Full nodes of one pool."""
    labels = {key: group} | (labels or {})
    names = (f"{group}-{size}-{zone or 'x'}-{number}".lower() for number in range(count))
    return [each for name in names for each in full(name, size, zone, labels=labels, **more)]


def agent(cpu="200m", **spec):
    """A DaemonSet for every node."""
    pod = template(cpu, {"app": "agent"}, **({"tolerations": [{"operator": "Exists"}]} | spec))
    return workload("DaemonSet", pod, name="agent", meta={"namespace": "kube-system"})


def app(cpu="1", memory="1Gi", more=None, **spec):
    """A template. With `agent`, a new M holds 3 of them and a new L holds 7."""
    resources = container(cpu=cpu, memory=memory)
    resources["resources"] |= {"limits": more} if more else {}
    return template(cpu, **spec) | {"spec": {"containers": [resources], **spec}}


def ago(minutes=0):
    return datetime.now(UTC) - timedelta(minutes=minutes)


def go_time(minutes_ago=0):
    return ago(minutes_ago).strftime("%Y-%m-%d %H:%M:%S.%f123 +0000 UTC")


def group(name, nodes, most, *, target=None, scale_up="NoActivity", health="Healthy"):
    sizes = {"cloudProviderTarget": nodes if target is None else target, "minSize": 0, "maxSize": most}
    counts = {"nodeCounts": {"registered": {"total": nodes, "ready": nodes}}} if nodes else {}
    backoff = {"errorCode": "QUOTA_EXCEEDED", "errorMessage": "account 1234"} if scale_up == "Backoff" else {}
    return {
        "name": name,
        "health": {"status": health, **sizes, **counts},
        "scaleUp": {"status": scale_up, "backoffInfo": backoff},
    }


def status_map(text, name="cluster-autoscaler-status", namespace="kube-system", written=None):
    annotations = {"cluster-autoscaler.kubernetes.io/last-updated": written or go_time()}
    return manifest("ConfigMap", name, {"namespace": namespace, "annotations": annotations}, data={"status": text})


def status(*groups, minutes_ago=0, health="Healthy", **where):
    written = go_time(minutes_ago)
    dated = [each | {"health": each["health"] | {"lastProbeTime": ago(minutes_ago).isoformat()}} for each in groups]
    document = {"time": written, "autoscalerStatus": "Running", "clusterWide": {"health": {"status": health}}}
    return status_map(yaml.safe_dump(document | {"nodeGroups": dated}), written=written, **where)


def text_status(*groups, minutes_ago=0, health="Healthy"):
    """As before 1.30."""
    written = go_time(minutes_ago)
    times = f"               LastProbeTime:      {written} m=+61.5\n               LastTransitionTime: {written}\n"

    def counts(nodes):
        return f"ready={nodes} unready=0 (resourceUnready=0) notStarted=0 registered={nodes} longUnregistered=0"

    text = f"Cluster-autoscaler status at {written}:\nCluster-wide:\n  Health:      {health} ({counts(9)})\n{times}"
    text += f"  ScaleUp:     NoActivity (ready=9 registered=9)\n{times}\nNodeGroups:\n"
    for each in groups:
        own = each["health"]
        nodes = own.get("nodeCounts", {}).get("registered", {}).get("total", 0)
        target = f"cloudProviderTarget={own['cloudProviderTarget']}"
        text += f"  Name:        {each['name']}\n"
        text += (
            f"  Health:      {own['status']} ({counts(nodes)} {target} (minSize=0, maxSize={own['maxSize']}))\n{times}"
        )
        text += f"  ScaleUp:     {each['scaleUp']['status']} (ready={nodes} {target})\n{times}\n"
    return status_map(text, written=written)


def capacity_pool(name="workers", **spec):
    return manifest("CapacityPool", name, apiVersion="capacity-exporter.io/v1alpha1", spec=spec)


def requirement(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def node_pool(name, limits=None, *requirements, used=None, conditions=None, labels=None, taints=(), **spec):
    node_template = {
        "metadata": {"labels": labels or {}},
        "spec": {"requirements": [*requirements], "taints": [*taints]},
    }
    stated = [{"type": kind, "status": value} for kind, value in ({"Ready": "True"} | (conditions or {})).items()]
    return manifest(
        "NodePool",
        name,
        apiVersion="karpenter.sh/v1",
        spec={"template": node_template, **({"limits": limits} if limits else {}), **spec},
        status={"conditions": stated, "resources": used or {}},
    )


def node_claim(name, pool, size="M", **status):
    made = machine(name, size, labels={NODE_POOL: pool})
    labels = {key: value for key, value in made["metadata"]["labels"].items() if value != name}
    return manifest("NodeClaim", name, {"labels": labels}, apiVersion="karpenter.sh/v1", status=made["status"] | status)


def capacity_quota(resources, selector=None, *, valid="True", version="v1alpha1"):
    kind = "Valid" if version == "v1alpha1" else "cluster-autoscaler.kubernetes.io/valid"
    return manifest(
        "CapacityQuota",
        "team",
        apiVersion=f"autoscaling.x-k8s.io/{version}",
        spec={"limits": {"resources": resources}} | ({"selector": {"matchLabels": selector}} if selector else {}),
        status={"conditions": [{"type": kind, "status": valid}]},
    )
