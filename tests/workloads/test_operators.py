"""The pods of operators' objects. The operators are not run: each expectation is read from the project's source."""

import copy

import pytest

from exporter.model.workloads import QUEUE_NAME
from exporter.workloads.adapters.operators import OPERATOR_ADAPTERS
from exporter.workloads.decoding import further_workload
from tests.support.objects import (
    ZONE,
    apart,
    container,
    manifest,
    node,
    owned_by,
    running,
    storage_class,
    template,
    workload,
)

ADAPTERS = {adapter.KIND.name: adapter for adapter in OPERATOR_ADAPTERS}
NODES = [node("a", "4", "a"), node("b", "4", "b")]
ONE, THREE = ({"requests": {"cpu": cpu}} for cpu in "13")
OF_KAFKA = {"labels": {"strimzi.io/cluster": "web"}}
DISK = {"resources": {"requests": {"storage": "5Gi"}}, "storageClassName": "disks"}


def operated(kind, meta=None, status=None, name="web", **spec):
    return manifest(kind, name, meta, apiVersion=ADAPTERS[kind].KIND.api_version, spec=spec, status=status or {})


def decoded(obj):
    return further_workload(ADAPTERS[obj["kind"]].KIND, obj).spec


def pod_sets(obj):
    spec = decoded(obj)
    assert not spec.fault
    return {each.name: each for each in spec.pod_sets}


def counts(obj):
    replicas = decoded(obj).replicas
    return {name: each.count * (replicas if each.is_per_replica else 1) for name, each in pod_sets(obj).items()}


def requests(obj, name, key="containers"):
    """As they are written, by container."""
    (found,) = (each for each in ADAPTERS[obj["kind"]].spec_in(obj)["podSets"] if each["name"] == name)
    return {each["name"]: each["resources"].get("requests", {}) for each in found["template"]["spec"][key]}


def claims(obj, name):
    return {each.metadata.name: each.spec.storage_class_name for each in pod_sets(obj)[name].volume_claim_templates}


def sized(name, cpu="1", **spec):
    return {"spec": {"containers": [container(name, cpu)], **spec}}


def ray(cpu="1", **group):
    workers = {"groupName": "small", "replicas": 2, "template": template(cpu)} | group
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]}


def jobs(name="train", replicas=2, **job):
    return {"name": name, "replicas": replicas, "template": {"spec": {"template": template(), **job}}}


def roles(**replicas):
    return {role: {"template": template(), "replicas": count} for role, count in replicas.items()}


def pool(**spec):
    return operated("KafkaNodePool", OF_KAFKA, name="brokers", **{"replicas": 3, "roles": ["broker"]} | spec)


# An object of each kind that wants three pods of one cpu, or a little more with its sidecars.
THREE_PODS = [
    operated("Cluster", instances=3, resources=ONE),
    operated("Pooler", instances=3, cluster={"name": "db"}, template=sized("pgbouncer")),
    operated("Kafka", kafka={"replicas": 2, "resources": ONE}, zookeeper={"replicas": 1, "resources": ONE}),
    pool(resources=ONE),
    *(operated(kind, resources=ONE) for kind in ("KafkaConnect", "KafkaMirrorMaker2")),
    *(
        operated(kind, replicas=3, resources=ONE)
        for kind in ("KafkaBridge", "PrometheusAgent", "Alertmanager", "ThanosRuler")
    ),
    operated("Prometheus", shards=3, resources=ONE),
    operated("Elasticsearch", nodeSets=[{"name": "all", "count": 3, "podTemplate": sized("elasticsearch")}]),
    *(
        operated(kind, count=3, podTemplate=sized(name))
        for kind, name in {
            "Kibana": "kibana",
            "ApmServer": "apm-server",
            "EnterpriseSearch": "enterprise-search",
            "ElasticMapsServer": "maps",
            "PackageRegistry": "package-registry",
            "Logstash": "logstash",
        }.items()
    ),
    operated("RayCluster", **ray()),
    operated("RayJob", rayClusterSpec=ray(replicas=1), submitterPodTemplate=template()),
    operated("RayService", rayClusterConfig=ray()),
    operated("JobSet", replicatedJobs=[jobs(replicas=3)]),
    operated(
        "Job", schedulerName="default-scheduler", tasks=[{"name": "worker", "replicas": 3, "template": template()}]
    ),
    operated("LeaderWorkerSet", leaderWorkerTemplate={"size": 3, "workerTemplate": template()}),
    operated("PyTorchJob", pytorchReplicaSpecs=roles(Master=1, Worker=2)),
    operated("TFJob", tfReplicaSpecs=roles(PS=1, Worker=2)),
    operated("XGBoostJob", xgbReplicaSpecs=roles(Master=1, Worker=2)),
    operated("PaddleJob", paddleReplicaSpecs=roles(Worker=3)),
    operated("JAXJob", jaxReplicaSpecs=roles(Worker=3)),
    operated("MPIJob", mpiReplicaSpecs=roles(Launcher=1, Worker=2)),
    operated("ScaledJob", jobTargetRef={"parallelism": 3, "template": template()}),
]
DEFAULT_CLASS = storage_class(meta={"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}})
each_kind = pytest.mark.parametrize("obj", THREE_PODS, ids=lambda obj: obj["kind"])


def test_every_kind_is_tried():
    assert sorted(obj["kind"] for obj in THREE_PODS) == sorted(ADAPTERS)


@each_kind
def test_a_release_needs_room_for_all_its_pods(obj, plan):
    assert plan.verdict([node("a", "3100m"), DEFAULT_CLASS], release=[obj]) == "Fits"
    assert plan.verdict([node("a", "2900m"), DEFAULT_CLASS], release=[obj]) == "Short"


def spoilt(value, wrong):
    """Yields copies in which one value, at any depth, is the wrong one."""
    yield wrong
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in spoilt(value[key], wrong):
            changed = copy.copy(value)
            changed[key] = inner
            yield changed


@each_kind
def test_a_value_of_any_type_gives_pods_or_a_fault(obj):
    before = copy.deepcopy(obj)
    for wrong in ("text", -1, 2**40, 1.5, True, [[]], [{}], {"key": []}):
        for spec in spoilt(obj["spec"], wrong):
            found = decoded(obj | {"spec": spec})
            assert found.fault or found.pod_sets or obj["kind"] == "Kafka"
    assert obj == before


@pytest.mark.parametrize(
    ("obj", "fault"),
    [
        (operated("Cluster", instances="3"), "spec.instances: must be a whole number"),
        (operated("Cluster", resources=["8"]), "spec.resources: must be a map"),
        (operated("Prometheus", shards=10**9), "spec.shards: must be between 0 and 64"),
        (operated("Elasticsearch", nodeSets=["hot"]), "spec.nodeSets[0]: must be a map"),
        (operated("RayCluster"), "spec.headGroupSpec.template.spec.containers: is required"),
        (operated("PrometheusAgent", mode="DaemonSet"), "spec.mode: an agent that runs as a DaemonSet cannot be"),
        (operated("KafkaNodePool", replicas=1), "metadata.labels"),
    ],
)
def test_what_cannot_be_read_is_an_error_that_names_the_field(obj, fault, plan):
    assert fault in plan.error(NODES, release=[obj])


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (operated("Cluster", {"annotations": {"cnpg.io/hibernation": "on"}}, instances=3), {"instances": 0}),
        (operated("Prometheus", replicas=2, shards=2), {"shard-0": 2, "shard-1": 2}),
        (operated("Kibana"), {"kibana": 0}),
        (
            operated(
                "Kafka",
                {"annotations": {"strimzi.io/node-pools": "enabled"}},
                kafka={"replicas": 3},
                entityOperator={"topicOperator": {}},
                cruiseControl={},
                kafkaExporter={},
            ),
            {"entity-operator": 1, "cruise-control": 1, "kafka-exporter": 1},
        ),
        (operated("RayCluster", **ray(minReplicas=3, numOfHosts=2)), {"headgroup": 1, "small": 6}),
        (operated("RayCluster", **ray(maxReplicas=1)), {"headgroup": 1, "small": 1}),
        (operated("RayCluster", **ray(suspend=True)), {"headgroup": 1, "small": 0}),
        (operated("RayCluster", suspend=True, **ray()), {"headgroup": 0, "small": 0}),
        (operated("RayJob", clusterSelector={"ray.io/cluster": "shared"}), {"submitter": 1}),
        (operated("RayJob", rayClusterSpec=ray(), submissionMode="HTTPMode"), {"headgroup": 1, "small": 2}),
        *(
            (
                operated(
                    "RayJob",
                    None,
                    {"jobDeploymentStatus": "Complete"},
                    rayClusterSpec=ray(),
                    shutdownAfterJobFinishes=ends,
                ),
                {"headgroup": 1 - ends, "small": 2 - 2 * ends, "submitter": 0},
            )
            for ends in (True, False)
        ),
        (operated("JobSet", replicatedJobs=[jobs(parallelism=4, completions=3)]), {"train": 6}),
        (operated("JobSet", replicatedJobs=[jobs()], suspend=True), {"train": 0}),
        (operated("JobSet", {"labels": {QUEUE_NAME: "team"}}, replicatedJobs=[jobs()], suspend=True), {"train": 2}),
        (
            operated(
                "JobSet", None, {"replicatedJobsStatus": [{"name": "train", "succeeded": 1}]}, replicatedJobs=[jobs()]
            ),
            {"train": 1},
        ),
        (
            operated("JobSet", None, {"conditions": [{"type": "Failed", "status": "True"}]}, replicatedJobs=[jobs()]),
            {"train": 0},
        ),
        (
            operated("LeaderWorkerSet", replicas=2, leaderWorkerTemplate={"size": 4, "workerTemplate": template()}),
            {"leader": 2, "worker": 6},
        ),
        (operated("TFJob", tfReplicaSpecs=roles(Worker=2), runPolicy={"suspend": True}), {"worker": 0}),
        (operated("TFJob", tfReplicaSpecs=roles(Worker=None)), {"worker": 1}),
        (operated("MPIJob", mpiReplicaSpecs=roles(Launcher=None, Worker=None)), {"launcher": 1, "worker": 0}),
        (
            operated("ScaledJob", minReplicaCount=5, maxReplicaCount=4, jobTargetRef={"template": template()}),
            {"job": 4},
        ),
        (
            operated(
                "ScaledJob",
                {"annotations": {"autoscaling.keda.sh/paused": "true"}},
                jobTargetRef={"template": template()},
            ),
            {"job": 0},
        ),
    ],
    ids=lambda value: value.get("kind", ""),
)
def test_the_number_of_pods(obj, expected):
    assert counts(obj) == expected


@pytest.mark.parametrize(
    ("affinity", "verdict"),
    [
        ({}, "Fits"),
        ({"podAntiAffinityType": "required"}, "Short"),
        ({"podAntiAffinityType": "required", "enablePodAntiAffinity": False}, "Fits"),
        (
            {"additionalPodAntiAffinity": apart(labels={"cnpg.io/cluster": "web"})["affinity"]["podAntiAffinity"]},
            "Short",
        ),
        ({"nodeSelector": {"disk": "fast"}}, "Short"),
    ],
)
def test_postgres_instances_are_kept_apart_only_on_request(affinity, verdict, plan):
    assert plan.verdict(NODES, release=[operated("Cluster", instances=3, affinity=affinity)]) == verdict


def test_each_kind_of_storage_gives_a_claim():
    tablespace = {"name": "Cold_Data", "storage": {"size": "1Gi", "pvcTemplate": DISK, "storageClass": "slow"}}
    postgres = operated("Cluster", storage={"size": "1Gi"}, walStorage={"pvcTemplate": DISK}, tablespaces=[tablespace])
    assert claims(postgres, "instances") == {"pgdata": None, "pg-wal": "disks", "tbs-cold-data": "slow"}
    disks = [{"id": 0, "type": "ephemeral"}, {"id": 1, "type": "persistent-claim", "size": "1Gi", "class": "disks"}]
    assert claims(pool(storage={"type": "jbod", "volumes": disks}), "kafka") == {"data-1": "disks"}
    storage = {"volumeClaimTemplate": {"spec": DISK}}
    assert claims(operated("Prometheus", storage=storage), "shard-0") == {"prometheus-web-db": "disks"}
    assert claims(operated("Prometheus", storage=storage | {"emptyDir": {}}), "shard-0") == {}
    scratch = sized("elasticsearch", volumes=[{"name": "elasticsearch-data", "emptyDir": {}}])
    search = operated("Elasticsearch", nodeSets=[{"name": "plain"}, {"name": "scratch", "podTemplate": scratch}])
    assert (claims(search, "plain"), claims(search, "scratch")) == ({"elasticsearch-data": None}, {})


def test_a_node_pool_takes_from_its_kafka_what_it_does_not_have(plan):
    kafka = operated("Kafka", kafka={"resources": THREE}, entityOperator={"userOperator": {}})
    assert plan.verdict(NODES, release=[kafka, pool()]) == "Short"
    assert plan.verdict(NODES, release=[kafka, pool(resources=ONE)]) == "Fits"
    assert plan.verdict(NODES, release=[kafka | {"metadata": {"name": "other"}}, pool()]) == "Fits"
    kafka["spec"]["kafka"] = {"template": {"pod": apart(labels={"strimzi.io/name": "web-kafka"})}}
    assert plan.verdict(NODES, release=[kafka, pool()]) == "Short"


def test_only_brokers_need_the_label_of_the_rack(plan):
    kafka = operated("Kafka", kafka={"rack": {"topologyKey": "example.com/rack"}})
    assert plan.verdict(NODES, release=[kafka, pool()]) == "Short"
    assert plan.verdict(NODES, release=[kafka, pool(roles=["controller"])]) == "Fits"


def test_the_prometheus_operator_patches_its_containers_by_name():
    patches = [container("config-reloader", "20m"), container("proxy", "5m")]
    assert requests(
        operated("Prometheus", resources=ONE, thanos={"resources": THREE}, containers=patches), "shard-0"
    ) == {
        "prometheus": {"cpu": "1"},
        "config-reloader": {"cpu": "20m", "memory": "50Mi"},
        "thanos-sidecar": {"cpu": "3"},
        "proxy": {"cpu": "5m"},
    }
    assert requests(operated("Alertmanager", resources=ONE), "alertmanager")["alertmanager"] == {
        "cpu": "1",
        "memory": "200Mi",
    }


@pytest.mark.parametrize(("scope", "verdict"), [("OnShard", "Fits"), ("OnResource", "Short")])
def test_shards_are_spread_together_or_each_alone(scope, verdict, plan):
    spread = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "additionalLabelSelectors": scope,
    }
    prometheus = operated("Prometheus", shards=2, resources=ONE, topologySpreadConstraints=[spread])
    assert plan.verdict([node("a", "4", "a"), node("b", "500m", "b")], release=[prometheus]) == verdict


def test_shards_take_the_zones_in_turn():
    sharded = operated(
        "Prometheus", shards=3, shardingStrategy={"mode": "Topology", "topology": {"values": ["a", "b"]}}
    )
    assert [each.template.spec.node_selector[ZONE] for each in pod_sets(sharded).values()] == ["a", "b", "a"]


def test_a_node_of_the_hosts_network_takes_one_prometheus(plan):
    assert plan.verdict(NODES, release=[operated("Prometheus", replicas=3, hostNetwork=True)]) == "Short"


@pytest.mark.parametrize(
    ("node_set", "expected"),
    [
        ({}, {"memory": "2Gi"}),
        ({"podTemplate": {"spec": {"containers": [{"name": "elasticsearch", "env": []}]}}}, {"memory": "2Gi"}),
        ({"podTemplate": sized("elasticsearch")}, {"cpu": "1"}),
        ({"resources": THREE}, {"cpu": "3"}),
        (
            {"podTemplate": sized("elasticsearch"), "resources": {"requests": {"memory": "8Gi"}}},
            {"cpu": "1", "memory": "8Gi"},
        ),
    ],
)
def test_ecks_default_size_holds_only_where_none_is_stated(node_set, expected):
    search = operated("Elasticsearch", nodeSets=[{"name": "hot"} | node_set])
    assert requests(search, "hot") == {"elasticsearch": expected}


def test_ecks_init_containers_inherit_the_main_containers_size():
    kibana = operated("Kibana", podTemplate=sized("kibana", initContainers=[{"name": "plugins"}]))
    assert requests(kibana, "kibana", "initContainers")["plugins"] == {"cpu": "1"}


def test_zone_awareness_spreads_a_node_set(plan):
    cluster = [node("a", "8", "a"), node("b", "500m", "b"), DEFAULT_CLASS]
    for more, verdict in (
        ({}, "Fits"),
        ({"zoneAwareness": {}}, "Short"),
        ({"zoneAwareness": {"zones": ["a"]}}, "Fits"),
    ):
        search = operated("Elasticsearch", nodeSets=[{"name": "hot", "count": 2, "resources": ONE} | more])
        assert plan.verdict(cluster, release=[search]) == verdict


def test_rays_head_gains_the_autoscaler_and_the_submitter():
    job = operated("RayJob", rayClusterSpec=ray() | {"enableInTreeAutoscaling": True}, submissionMode="SidecarMode")
    assert {name: each["cpu"] for name, each in requests(job, "headgroup").items()} == {
        "main": "1",
        "autoscaler": "500m",
        "ray-job-submitter": "500m",
    }


def owned(owner, labels, cpu="1", on="a", name="pod"):
    kind, _, owner_name = owner.partition("/")
    api_version = ADAPTERS[kind].KIND.api_version if kind in ADAPTERS else "batch/v1" if kind == "Job" else "apps/v1"
    reference = {"apiVersion": api_version, "kind": kind, "name": owner_name, "uid": "1", "controller": True}
    return running(name, on, cpu, labels, meta={"ownerReferences": [reference]})


def ray_pods(cluster):
    labels = {"app": "web", "ray.io/cluster": cluster, "ray.io/is-ray-node": "yes"}
    labels |= {"app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": "kuberay-operator"}
    groups = (("head", "headgroup"), ("worker", "small"), ("worker", "small"))
    return [
        owned(f"RayCluster/{cluster}", labels | {"ray.io/node-type": role, "ray.io/group": group}, name=f"ray-{number}")
        for number, (role, group) in enumerate(groups)
    ]


@pytest.mark.parametrize(("cluster", "verdict"), [("web-x7k2p", "Fits"), ("web-other", "Short")])
def test_a_ray_service_finds_the_pods_of_its_own_cluster(cluster, verdict, plan):
    service = operated("RayService", rayClusterConfig=ray())
    assert plan.verdict([node("a", "4"), service, *ray_pods(cluster)], release=[service]) == verdict


def test_a_ray_services_new_cluster_starts_beside_the_old(plan):
    cluster = [node("a", "4"), operated("RayService", rayClusterConfig=ray()), *ray_pods("web-x7k2p")]
    upgraded = operated("RayService", rayClusterConfig=ray())
    upgraded["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "newer"
    assert plan.verdict(cluster, release=[upgraded]) == "Short"
    assert plan.verdict([node("b", "2"), *cluster], release=[upgraded]) == "Fits"


def test_a_running_instance_shows_what_a_plugin_adds(ask):
    instance = owned("Cluster/web", {"cnpg.io/cluster": "web", "cnpg.io/podRole": "instance"})
    instance["spec"]["containers"] = [container("postgres"), container("backup")]
    postgres = operated("Cluster", resources=ONE)
    estimated, seen = ask.json(NODES, postgres), ask.json([*NODES, instance], postgres)
    assert [(each["replicas"], each["exact"]) for each in (estimated, seen)] == [(8, False), (3, True)]


def scaled_job(cpu):
    return operated("ScaledJob", maxReplicaCount=40, jobTargetRef={"template": template(cpu)})


QUEUE_WORKERS = [
    owned(f"Job/web-{number}", {"app": "web", "scaledjob.keda.sh/name": "web"}, name=f"job-{number}")
    for number in range(3)
]


def test_a_scaled_job_needs_room_for_one_job(plan):
    for cluster in (NODES, [*NODES, scaled_job("1"), *QUEUE_WORKERS]):
        assert plan.verdict(cluster, release=[scaled_job("4")]) == "Fits"
        assert plan.verdict(cluster, release=[scaled_job("5")]) == "Short"


def test_the_running_jobs_of_an_unchanged_scaled_job_keep_their_room(plan):
    cluster, other = [node("a", "4"), scaled_job("1"), *QUEUE_WORKERS], operated("Cluster", instances=2, resources=ONE)
    assert plan.verdict(cluster, release=[scaled_job("1"), other]) == "Short"


@pytest.mark.parametrize(("strategy", "verdict"), [("None", "Fits"), ("Recreate", "Short")])
def test_a_ray_cluster_replaces_its_pods_only_on_request(strategy, verdict, plan):
    cluster = [node("a", "4"), operated("RayCluster", **ray()), *ray_pods("web")]
    assert (
        plan.verdict(cluster, release=[operated("RayCluster", upgradeStrategy={"type": strategy}, **ray("2"))])
        == verdict
    )


@pytest.mark.parametrize(
    "obj",
    [
        operated(
            "JobSet", {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": ZONE}}, replicatedJobs=[jobs()]
        ),
        operated(
            "LeaderWorkerSet",
            {"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": ZONE}},
            leaderWorkerTemplate={"workerTemplate": template()},
        ),
    ],
    ids=lambda obj: obj["kind"],
)
def test_a_domain_for_each_group_is_not_modelled(obj, plan):
    assert plan.verdict(NODES, release=[obj]) == "Tight"


@pytest.mark.parametrize(
    ("obj", "verdict"),
    [
        (operated("Cluster"), "Fits"),
        (operated("Elasticsearch", nodeSets=[{"name": "all", "count": 1}]), "Fits"),
        (operated("Prometheus"), "Tight"),
        (
            operated(
                "Prometheus", securityContext={"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
            ),
            "Fits",
        ),
    ],
)
def test_built_pods_have_the_operators_security_context(obj, verdict, plan):
    restricted = manifest("Namespace", "default", {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
    assert plan.verdict([*NODES, restricted, DEFAULT_CLASS], release=[obj]) == verdict


def test_a_new_version_needs_the_surge_of_a_kind_that_has_one(plan):
    def kibana(version):
        return operated("Kibana", version=version, count=1, podTemplate=sized("kibana", "3"))

    labels = pod_sets(kibana("9.0.0")).popitem()[1].template.metadata.labels
    pod = running("web-kb-1", "a", "3", labels)
    pod["spec"]["containers"][0]["name"] = "kibana"
    cluster = [NODES[0], kibana("9.0.0"), pod]
    assert [plan.verdict(cluster, release=[kibana(version)]) for version in ("9.0.0", "9.1.0")] == ["Fits", "Short"]


def test_a_finished_job_set_that_is_applied_again_needs_nothing(plan, discovered):
    made = operated("JobSet", replicatedJobs=[jobs(replicas=99)])
    finished = made | {"status": {"conditions": [{"type": "Completed", "status": "True"}]}}
    assert [plan.verdict([*NODES, stored], release=[made]) for stored in (made, finished)] == ["Short", "Fits"]
    assert discovered([*NODES, finished]) == {}


def test_an_operators_pods_have_one_probe(discovered):
    def owner(kind):
        return {
            "ownerReferences": [
                {"apiVersion": ADAPTERS[kind].KIND.api_version, "kind": kind, "name": "web", "controller": True}
            ]
        }

    prometheus = operated("Prometheus", replicas=1)
    labels = pod_sets(prometheus).popitem()[1].template.metadata.labels
    inner = workload("StatefulSet", template(labels=labels), name="prometheus-web", meta=owner("Prometheus"))
    pod = running("prometheus-web-0", "a", "1", labels, meta=owned_by("StatefulSet", "prometheus-web"))
    assert list(discovered([*NODES, prometheus, inner, pod])) == ["statefulset/prometheus-web"]
    instance = running(
        "web-1", "a", "1", {"cnpg.io/cluster": "web", "cnpg.io/podRole": "instance"}, meta=owner("Cluster")
    )
    for stored, is_learnt in (([], True), ([operated("Cluster", instances=1)], False)):
        found = discovered([*NODES, *stored, instance])
        assert {name: each["learntFromPods"] for name, each in found.items()} == {"cluster/web": is_learnt}


def test_the_gate_counts_an_operators_workload_at_its_new_size(plan):
    def cluster(cpu, **meta):
        return operated("Cluster", meta, instances=2, resources={"requests": {"cpu": cpu}})

    labels = {"cnpg.io/cluster": "web", "cnpg.io/podRole": "instance"}
    pods = [running(f"web-{name}", name, "1", labels, containers=[container("postgres")]) for name in "ab"]
    spare = {"annotations": {"capacity-exporter.io/min-headroom": "1"}}
    verdicts = [
        plan.verdict([*NODES, cluster("1"), *pods], "--required", release=[cluster(cpu, **spare)]) for cpu in "235"
    ]
    assert verdicts == ["Fits", "Short", "Short"]


def test_claims_are_not_judged_by_files_that_have_no_storage(plan):
    def cluster(cpu):
        return [operated("Cluster", resources={"requests": {"cpu": cpu}}, storage={"size": "1Gi"})]

    assert (plan.verdict(NODES, release=cluster("1")), plan.lacking(NODES, release=cluster("9"))) == (
        "Tight",
        {"cluster/web": (1, "cpu")},
    )
    assert plan.lacking([*NODES, storage_class()], release=cluster("1")) == {"cluster/web": (1, "ClaimUnavailable")}


def test_an_edit_that_the_operator_has_not_carried_out_still_counts(plan, ask):
    larger = operated("Cluster", resources={"requests": {"cpu": "5"}})
    labels = {"cnpg.io/cluster": "web", "cnpg.io/podRole": "instance"}
    cluster = [*NODES, larger, running("web-1", "a", "1", labels, containers=[container("postgres")])]
    assert (plan.verdict(cluster, release=[larger]), ask.json(cluster, "cluster/web")["verdict"]) == (
        "Short",
        "Exhausted",
    )
