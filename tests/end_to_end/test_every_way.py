"""One question has one answer, whichever command, probe or page is asked. The clusters are seeded and random."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from exporter.advice.next_steps import next_steps
from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.outputs.summaries import summary
from exporter.probes.pipeline import evaluate
from exporter.probes.result import Result
from tests.support import objects as o
from tests.support.asking import probe_with
from tests.support.generated.seeds import batches, naming
from tests.support.planning import app, deployment, nodes

_PRIORITIES = {"spare": -5, "low": 0, "high": 100}


@dataclass(frozen=True)
class App:
    name: str
    millicores: int
    hosts: tuple[str, ...]
    rule: str
    priority: str
    most: int | None  # its HPA's maximum

    def objects(self):
        labels = {"app": self.name}
        rules = {"apart": o.apart(labels=labels), "fast": {"nodeSelector": {"pool": "fast"}}}.get(self.rule, {})
        pod = rules | {"priorityClassName": self.priority}
        deployment, *pods = app(self.name, " ".join(self.hosts), f"{self.millicores}m", pod=pod)
        for running in pods:
            running["spec"]["priority"] = _PRIORITIES[self.priority]
        return [deployment, *pods, *([o.autoscaler(self.most, name=self.name)] if self.most else [])]


@dataclass(frozen=True)
class Cluster:
    nodes: tuple[tuple[str, int, str, str], ...]  # name, cores, zone and pool
    cordoned: frozenset[str]
    apps: tuple[App, ...]
    quota: int | None  # millicores

    @classmethod
    def generated(cls, seed):
        chance = random.Random(seed)
        nodes = [
            (f"n{number}", chance.choice((4, 4, 8)), "abc"[number % 3], "fast" if number < 2 else "general")
            for number in range(chance.randint(3, 6))
        ]
        free, apps = {name: 1000 * cores for name, cores, *_ in nodes}, []
        for number in range(chance.randint(2, 5)):
            size, rule = chance.choice((500, 1000, 1500, 2500)), chance.choice(("", "", "", "apart", "fast"))
            hosts = []
            for _ in range(chance.randint(1, 4)):
                able = [name for name, *_, pool in nodes if free[name] >= size and (rule != "fast" or pool == "fast")]
                if able := [name for name in able if rule != "apart" or name not in hosts]:
                    hosts.append(chance.choice(able))
                    free[hosts[-1]] -= size
            most = chance.choice((None, len(hosts) + chance.randint(1, 4))) if number else len(hosts) + 2
            priority = chance.choice(("low", "low", "low", *_PRIORITIES))
            apps.append(App(f"app{number}", size, tuple(hosts), rule, priority, most))
        cluster = cls(tuple(nodes), frozenset(name for name in free if chance.random() < 0.12), tuple(apps), None)
        return replace(cluster, quota=chance.choice((None, None, cluster.used + chance.randint(-1, 6) * 1000)))

    @property
    def used(self):
        return sum(workload.millicores * len(workload.hosts) for workload in self.apps)

    def objects(self):
        nodes = [
            o.node(name, str(cores), zone, labels={"pool": pool}, unschedulable=name in self.cordoned)
            for name, cores, zone, pool in self.nodes
        ]
        quota = [o.quota({"requests.cpu": f"{self.quota}m"}, {"requests.cpu": f"{self.used}m"})] if self.quota else []
        classes = [o.priority_class(name, value) for name, value in _PRIORITIES.items()]
        return [*nodes, *classes, *quota, *(part for workload in self.apps for part in workload.objects())]

    def with_app(self, name, **changes):
        return replace(self, apps=tuple(replace(it, **changes) if it.name == name else it for it in self.apps))


def clusters(seeds):
    for seed in seeds:
        with naming(seed):
            yield Cluster.generated(seed)


def planned_for(plan, cluster, *flags):
    return json.loads(plan.run(cluster.objects(), *flags, "-o", "json").stdout)


def served(ask, objects):
    """What the exporter publishes with --discover."""
    service = Service(FixedSource(ask.state(objects)), Settings(3600, discover=DiscoveryScope()))
    service.use_probes([])
    service.loop.settle()
    return service.store.published


@batches(40, 20)
@pytest.mark.parametrize("key", [o.ZONE, o.HOST])
@pytest.mark.usefixtures("few_orders")
def test_survive_has_the_verdict_of_plan_lose(seeds, key, ask, plan):
    def failover(cluster, **spec):
        return ask.status(cluster.objects(), survive=[key], countOn=[], **spec)["failover"][0]

    verdicts = Counter()
    for cluster in clusters(seeds):
        planned = planned_for(plan, cluster, "--lose", key, "--count-on=")
        if cluster.quota:  # a wait for the quota fails only the probes of the workload that waits
            references = ({"kind": "Deployment", "name": workload.name} for workload in cluster.apps)
            own = [failover(cluster, workloadRef=reference).get("verdict", "Fits") for reference in references]
            assert (set(own) == {"Fits"}) == (planned["verdict"] == "Fits")
        else:
            loss = failover(cluster, template=o.template("100m"))
            assert (loss.get("verdict", "Fits"), loss.get("strandedPods", 0), loss.get("strandedDomain")) == (
                planned["verdict"],
                planned["unplacedPods"],
                planned.get("worstDomain"),
            )
        verdicts[planned["verdict"]] += 1
    assert len(seeds) < 20 or len(verdicts) > 1


@batches(40, 20)
@pytest.mark.usefixtures("few_orders")
def test_check_all_agrees_with_check_workload_and_with_the_exporter(seeds, ask, discovered):
    fields = ("schedulableInstances", "headroomInstances", "requiredInstances", "limitedBy")
    for cluster in clusters(seeds):
        objects = cluster.objects()
        listed, published = discovered(objects), served(ask, objects)
        assert len(listed) == len(published.results) == len(cluster.apps)
        for name, in_list in listed.items():
            in_exporter = json.loads(json.dumps(summary(published.results["default", name])))
            shared = in_exporter.keys() & in_list.keys() - {"lastEvaluationTime"}
            assert {field: in_exporter[field] for field in shared} == {field: in_list[field] for field in shared}
            assert {*fields, "verdict"} <= shared
            alone = ask.json(objects, name)
            assert [alone[field] for field in fields] == [in_list[field] for field in fields]
            fails = ask.run(objects, name, "--required").exit_code == 1
            assert fails == (in_list["headroomInstances"] < in_list["requiredInstances"])


@batches(40, 20)
@pytest.mark.usefixtures("few_orders")
def test_the_discovered_peak_has_the_verdict_of_plan(seeds, ask, plan):
    for cluster in clusters(seeds):
        peak = served(ask, cluster.objects()).scenarios["discovered/hpa-max"]
        planned = planned_for(plan, cluster, "--scale", "hpa-max", "--count-on", "Placeholders,Autoscaler")
        assert peak.outcome.verdict == planned["verdict"]
        if planned["verdict"] == "Short":
            assert peak.outcome.unplaced_pods == planned["unplacedPods"]


def _millicores(text):
    return int(text[:-1]) if text.endswith("m") else 1000 * int(text)


def followed(step, cluster, name):
    """Return the cluster as the step leaves it; None for a step that only says where to look."""
    before = cluster
    for count, model in re.findall(r"(\d+) nodes? like (n\d)", step):
        like = next(node for node in cluster.nodes if node[0] == model)
        clones = [(f"{model}-{number}", *like[1:]) for number in range(int(count))]
        cluster = replace(cluster, nodes=(*cluster.nodes, *clones))
    if match := re.search(r"Uncordon (n\d((,| and) n\d)*)", step):
        cluster = replace(cluster, cordoned=cluster.cordoned - set(re.findall(r"n\d", match[1])))
    if match := re.search(r"raise requests.cpu from \w+ to (\w+)", step):
        cluster = replace(cluster, quota=_millicores(match[1]))
    if match := re.match(r"Lower the HPA's maximum to (\d+)", step):
        cluster = cluster.with_app(name, most=int(match[1]))
    return None if cluster == before else cluster


@batches(120, 40)
def test_following_the_next_step_mends_the_probe_and_plan_agrees(seeds, ask, plan):
    tried = 0
    for cluster in clusters(seeds):
        name = cluster.apps[0].name
        probe = probe_with(workloadRef={"kind": "Deployment", "name": name}, countOn=[])
        snapshot = ask.state(cluster.objects()).snapshot()
        evaluation = evaluate(probe, snapshot)
        for step in next_steps(Result(probe).answered(evaluation.answer, snapshot), evaluation):
            if (after := followed(step.text, cluster, name)) is None:
                continue
            assert evaluate(probe, ask.state(after.objects()).snapshot()).answer.is_sufficient, step.text
            scale = f"deployment/{name}={after.apps[0].most}"
            assert planned_for(plan, after, "--scale", scale, "--count-on=Preemption")["verdict"] == "Fits", step.text
            tried += 1
    assert len(seeds) < 40 or tried >= 5


def test_neither_check_nor_plan_counts_on_preempting_a_static_pod(ask, plan):
    static = o.running("etcd", "n0", "3", owner="Node")
    cluster = [*nodes(1), o.priority_class("high", 100), static]
    urgent = {"priorityClassName": "high"}
    assert ask.json(cluster, o.pod("2", **urgent), "--count-on", "Preemption")["headroomInstances"] == 0
    assert plan.verdict(cluster, "--count-on", "Preemption", release=[deployment("web", 1, "2", pod=urgent)]) == "Short"


def test_neither_survive_nor_plan_replaces_the_pods_of_a_namespace_over_its_quota(ask, plan):
    quota = o.quota({"requests.cpu": "1"}, {"requests.cpu": "2"})
    quota["metadata"]["namespace"] = "shop"
    cluster = [*nodes(2), quota, *app("cart", "n0 n1", meta={"namespace": "shop"})]
    (loss,) = ask.status(cluster, template=o.template(), survive=[o.ZONE])["failover"]
    assert (loss["verdict"], loss["strandedPods"]) == ("Short", 1)
    assert plan.lacking(cluster, "--lose", o.ZONE) == {"deployment/cart": (1, "Quota")}


def test_an_objects_count_on_beats_the_flag_in_check_and_in_plan(ask, plan):
    cluster = [*nodes(1), o.running("spare", "n0", "4", priority=-5), deployment("web", 0)]
    probe = o.probe(template=o.template(), countOn=[])
    assert ask.json(cluster, probe, "--count-on", "Placeholders")["headroomInstances"] == 0
    scenario = o.scenario(scale=[{"workloadRef": {"kind": "Deployment", "name": "web"}, "replicas": 1}], countOn=[])
    assert plan.verdict(cluster, "--count-on", "Placeholders", release=[scenario]) == "Short"


def test_a_misspelt_loss_key_is_an_error_in_check_and_in_plan(ask, plan):
    key = "topology.kubernetes.io/zoen"
    checked, planned = ask.run(nodes(2), o.pod(), "--survive", key), plan.run(nodes(2), "--lose", key)
    assert (checked.exit_code, planned.exit_code) == (2, 2)
    assert all(f"did you mean {o.ZONE}?" in result.stderr for result in (checked, planned))
