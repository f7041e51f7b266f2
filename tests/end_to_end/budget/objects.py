"""An invented cluster with the habits of a real one: 25 nodes in three zones and five pools, and 52 workloads."""

from tests.support import objects as o
from tests.support import pools
from tests.support import queues as q

ZONES = ("zone-a", "zone-b", "zone-c")
POOLS = {  # nodes, cpu, memory
    "system": (3, "3900m", "14Gi"),
    "general": (12, "7900m", "29Gi"),
    "data": (6, "15800m", "60Gi"),
    "workers": (3, "7900m", "29Gi"),
    "gpu": (1, "15800m", "60Gi"),
}
EVERYWHERE = {"tolerations": [{"operator": "Exists"}], "priorityClassName": "system-node-critical"}
ONE_BY_ONE = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
RECREATE = {"type": "Recreate"}


def nodes():
    for pool, (count, cpu, memory) in POOLS.items():
        for number in range(count):
            name, labels = f"{pool}-{number}", {"pool": pool, "kubernetes.io/os": "linux", pools.GROUP: pool}
            taints = [] if pool == "general" else [{"key": "pool", "value": pool, "effect": "NoSchedule"}]
            more = {o.GPU: "4"} if pool == "gpu" else {}
            yield o.node(name, cpu, ZONES[number % 3], memory=memory, labels=labels, more=more, taints=taints)
            yield o.attach_limit(name, 25)


def autoscaler_status(most_workers=9):
    """Only this pool grows."""
    return pools.status(pools.group("workers", 3, most_workers))


def on(pool):
    return {"nodeSelector": {"pool": pool}, "tolerations": [{"key": "pool", "value": pool}]}


def apart(name, key=o.HOST):
    return o.apart(key, {"app": name})


def rather_apart(name):
    term = {"topologyKey": o.HOST, "labelSelector": {"matchLabels": {"app": name}}}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    return {"affinity": {"podAntiAffinity": preferred}}


def over_zones(name):
    return o.spread(o.ZONE, {"app": name}, nodeTaintsPolicy="Honor")


def app(path, replicas, cpu, memory, *pod, kind="Deployment", most=None, port=None, gpus=None, budget=False, **spec):
    """A workload, with its autoscaler if it may grow to `most`. The dicts in `pod` go into its template."""
    namespace, name = path.split("/")
    meta, labels = {"namespace": namespace}, {"app": name}
    container = o.container(name, cpu, memory=memory) if cpu else {"name": name, "image": "registry.example/app:1"}
    if port:
        container["ports"] = [{"containerPort": port, "hostPort": port}]
    if gpus:
        container["resources"]["limits"] = {o.GPU: gpus}
    template = o.template(labels=labels, containers=[container], **{k: v for each in pod for k, v in each.items()})
    if replicas is not None:
        spec["parallelism" if kind == "Job" else "replicas"] = replicas
    return [
        o.workload(kind, template, name=name, meta=meta, **spec),
        *([o.autoscaler(most, kind, name, meta=meta)] if most else []),
        *([in_namespace(namespace, o.budget(name, labels, maxUnavailable=1))] if budget else []),
    ]


def stateful(*arguments, **spec):
    return app(*arguments, kind="StatefulSet", volumeClaimTemplates=[o.claim_template()], budget=True, **spec)


def in_namespace(namespace, body):
    return body | {"metadata": body["metadata"] | {"namespace": namespace}}


def _workloads():
    system, data, workers = on("system"), on("data"), on("workers")
    yield app("kube-system/cni", None, "100m", "128Mi", EVERYWHERE, {"hostNetwork": True}, kind="DaemonSet")
    yield app("kube-system/csi-node", None, "30m", "64Mi", EVERYWHERE, kind="DaemonSet")
    yield app("kube-system/gpu-plugin", None, "50m", "64Mi", on("gpu"), kind="DaemonSet")
    yield app("kube-system/dns", 3, "100m", "70Mi", system, rather_apart("dns"), budget=True)
    yield app("kube-system/csi-controller", 2, "60m", "240Mi", system, apart("csi-controller"))
    yield app("kube-system/metrics-server", 1, "100m", "200Mi", system)
    yield app("kube-system/autoscaler", 1, "100m", "600Mi", system)
    for name in ("cert-manager", "cert-webhook", "cert-injector", "external-dns", "secrets-operator"):
        yield app(f"platform/{name}", 1, None, None)
    yield app("platform/gitops-controller", 1, "250m", "1Gi", kind="StatefulSet")
    yield app("platform/gitops-server", 2, "100m", "256Mi", most=5)
    yield app("platform/gitops-cache", 3, "100m", "256Mi", apart("gitops-cache", o.ZONE), strategy=ONE_BY_ONE)
    yield app("platform/ingress", 3, "500m", "512Mi", over_zones("ingress"), port=443, most=9, budget=True)
    yield app("platform/placeholder", 40, "2", "4Gi", {"priorityClassName": "placeholder"})  # some always wait
    yield app("monitoring/node-exporter", None, "50m", "64Mi", EVERYWHERE, port=9100, kind="DaemonSet")
    yield app("monitoring/logs", None, "100m", "256Mi", {"tolerations": [{"operator": "Exists"}]}, kind="DaemonSet")
    yield stateful("monitoring/prometheus", 2, "1", "6Gi", apart("prometheus"))
    yield stateful("monitoring/alertmanager", 3, "50m", "128Mi", apart("alertmanager", o.ZONE))
    yield stateful("monitoring/loki", 1, "500m", "2Gi")
    yield app("monitoring/grafana", 1, "200m", "512Mi", o.mounting("grafana"), strategy=RECREATE)
    yield app("monitoring/state-metrics", 1, "50m", "256Mi")
    yield app("monitoring/operator", 1, "100m", "100Mi")
    yield app("shop/web", 6, "500m", "1Gi", over_zones("web"), most=24, budget=True)
    yield app("shop/cart", 3, "300m", "512Mi", rather_apart("cart"), most=12)
    yield app("shop/catalog", 4, "400m", "1Gi", rather_apart("catalog"), most=12, budget=True)
    yield app("shop/checkout", 3, "500m", "768Mi", apart("checkout"), most=8)
    yield app("shop/mailer", 1, "100m", "256Mi")
    yield app("shop/legacy", 0, "1", "2Gi")
    yield app("shop/sitemap", None, "1", "1Gi", kind="CronJob", suspend=True)
    yield app("payments/api", 4, "500m", "1Gi", over_zones("api"), most=10, budget=True)
    yield app("payments/ledger", 2, "500m", "1Gi", apart("ledger"))
    yield app("payments/fraud", 2, None, None, most=6)
    yield app("payments/settlement", None, "500m", "1Gi", kind="CronJob")
    yield app("search/query", 3, "600m", "2Gi", rather_apart("query"), most=9)
    yield app("search/suggest", 2, "250m", "512Mi", most=8)
    yield stateful("search/index", 3, "4", "16Gi", data, over_zones("index"))
    yield stateful("data/postgres", 3, "4", "24Gi", data, apart("postgres", o.ZONE))
    yield stateful("data/kafka", 6, "2", "8Gi", data, apart("kafka"), podManagementPolicy="Parallel")
    yield stateful("data/zookeeper", 3, "500m", "1Gi", data, apart("zookeeper", o.ZONE))
    yield stateful("data/redis", 3, "1", "4Gi", data, rather_apart("redis"))
    yield app("data/pooler", 2, "200m", "128Mi", o.near(o.ZONE, {"app": "postgres"}))
    yield app("data/backup", None, "1", "2Gi", data, kind="CronJob")
    yield app("jobs/transcoder", 6, "2", "4Gi", workers, most=16)  # the pool has to grow for it
    yield app("jobs/thumbnailer", 3, "1", "2Gi", workers, most=8)
    yield app("jobs/importer", 2, "1500m", "3Gi", workers)
    yield app("jobs/migration", 1, "500m", "1Gi", kind="Job")
    yield app("jobs/queue-ui", 1, "50m", "128Mi")
    yield app("ml/inference", 2, "2", "12Gi", on("gpu"), gpus="2", strategy=RECREATE)  # it holds every GPU
    yield app("ml/notebook-hub", 1, "200m", "512Mi", strategy=RECREATE)


WORKLOADS = [each for objects in _workloads() for each in objects]
NAMED = {
    (each["metadata"]["namespace"], f"{each['kind'].lower()}/{each['metadata']['name']}")
    for each in WORKLOADS
    if each["kind"] not in ("HorizontalPodAutoscaler", "PodDisruptionBudget")
}
_DEFAULTS = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "250m", "memory": "512Mi"}}]}
POLICIES = [
    o.priority_class("placeholder", -10),
    o.storage_class(),
    autoscaler_status(),
    in_namespace("monitoring", o.manifest("PersistentVolumeClaim", "grafana", spec=o.claim_template()["spec"])),
    in_namespace("payments", o.manifest("LimitRange", "defaults", spec=_DEFAULTS)),
    in_namespace("shop", o.manifest("ResourceQuota", "team", spec={"hard": {"requests.cpu": "32", "pods": "80"}})),
    in_namespace("payments", o.manifest("ResourceQuota", "team", spec={"hard": {"requests.cpu": "10"}})),
]
# Some teams have written probes of their own, whose released alerts must not add to the notifications.
PROBES = [
    o.probe("web", "shop", workloadRef={"kind": "Deployment", "name": "web"}, countOn=["Placeholders"]),
    o.probe("api", "payments", workloadRef={"kind": "Deployment", "name": "api"}, countOn=["Placeholders"]),
    o.probe("transcoder", "jobs", workloadRef={"kind": "Deployment", "name": "transcoder"}, countOn=["Autoscaler"]),
    o.probe("spare", "platform", template=o.template("1", {"app": "spare"}), minHeadroom=10, countOn=["Placeholders"]),
]


def _busy_queues():
    """Kueue shares out the GPU node's free CPUs. All quota is in use, or is held for a StrictFIFO queue's head."""

    def job(name, queue, cpu, is_admitted=False, **more):
        template = o.template(cpu, {"app": name}, **on("gpu"))
        made = q.job(name, 1, queue=queue, template=template, meta={"namespace": "batch"}, suspend=not is_admitted)
        return made, q.workload(made, admitted_by=queue if is_admitted else None, **more)

    yield q.flavor(labels={"pool": "gpu"})
    for name, cpu, strategy in (("shared", 2, "BestEffortFIFO"), ("ordered", 3, "StrictFIFO")):
        yield q.cluster_queue(name, q.group(standard={"cpu": cpu}), queueingStrategy=strategy)
        yield q.local_queue(name, name, "batch")
    for number in range(14):
        yield from job(f"sweep-{number}", "shared", "1", is_admitted=number < 2)
    yield from job("training", "ordered", "2", is_admitted=True)
    yield from job("next-training", "ordered", "2", priority=1)
    for number in range(3):
        yield from job(f"report-{number}", "ordered", "1")


QUEUES = list(_busy_queues())
