"""Whatever one namespace holds, the other namespaces' answers stay the same as long as it takes no room."""

import copy
import json
import random

import pytest

from exporter.cluster.terms import ShapeTerm, TermIndex
from exporter.model.meta import convert
from exporter.model.pod import AffinityTerm
from tests.support import objects as o
from tests.support import tenants
from tests.support.checking import check, run_plan
from tests.support.generated import cases
from tests.support.generated.seeds import batches, naming
from tests.support.manifests import write_objects
from tests.support.planning import app, nodes
from tests.support.pools import capacity_pool
from tests.support.tenants import IN_TENANT, TENANT

HUGE = ("1e50", "9223372036854775807", "1e18", "100000")


def others(randomly):
    """Workloads with and without room at their peak, some of which a tenant's terms can select."""
    return [
        *nodes(3),
        *app("web", "n0 n1", pod=o.spread(labels={"app": "web"})),
        *app("db", "n1 n2", pod=o.apart(labels={"app": "db"})),
        *app("batch", "n0", "500m"),
        o.autoscaler(randomly.choice((3, 5, 30))),
        o.pending("waiting", "3", {"app": "late"}),
        *[capacity_pool(nodeSelector={o.ZONE: "a"}, limits={"nodes": 3})] * randomly.randint(0, 1),
    ]


def random_template(randomly):
    spec = copy.deepcopy(randomly.choice((cases.mixed, cases.entangled))(randomly.randrange(10**6)).pod["spec"])
    spec.pop("nodeName", None)
    repelled = tenants.term(randomly.choice((o.HOST, o.ZONE, "unknown")), namespaceSelector={})
    spec |= randomly.choice(
        (
            {},
            tenants.repelling([repelled]),
            tenants.repelling([repelled], tenants.PREFERRED),
            tenants.repelling(tenants.terms_that_select_nothing(200)),
            o.mounting("missing"),
            {"schedulerName": "another"},
            {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "missing"}]},
            {"workloadRef": {"name": "gang", "podGroup": "all"}},
        )
    )
    return {"metadata": {"labels": {"app": randomly.choice(("web", "db", "odd"))}}, "spec": spec}


def too_large(randomly):
    of = random_template(randomly)
    of["spec"]["containers"][0]["resources"] = {"requests": {"cpu": randomly.choice(HUGE)}}
    of["spec"].pop("resources", None)
    return of


def random_objects(randomly, name):
    def workload(kind, of, **fields):
        annotations = {"capacity-exporter.io/min-headroom": randomly.choice(("5", "-1", "9" * 30, "x" * 10_000))}
        meta = IN_TENANT | randomly.choice(({}, {"annotations": annotations}))
        return o.workload(kind, of, name=name, meta=meta, **fields)

    def waiting(of, **spec):
        refused = o.pending(name, labels=of["metadata"]["labels"], meta=IN_TENANT, said=randomly.choice((None, "no")))
        return refused | {"spec": of["spec"] | spec}

    most = randomly.choice((1, 50, 100_000, 2**31 - 1))
    hpa = o.autoscaler(most, name=name, meta=IN_TENANT)
    limits = {"limits": [{"type": "Container", "max": {"cpu": randomly.choice(HUGE)}}]}
    return randomly.choice(
        (
            lambda: [workload(randomly.choice(("Deployment", "StatefulSet")), random_template(randomly), replicas=0)],
            lambda: [workload("CronJob", random_template(randomly))],
            lambda: [workload("DaemonSet", o.template(randomly.choice(HUGE), nodeSelector={"no": "node"}))],
            lambda: [workload("Deployment", too_large(randomly), replicas=randomly.choice((0, 1, most))), hpa],
            lambda: [hpa],
            lambda: [waiting(too_large(randomly))],
            lambda: [waiting(random_template(randomly), schedulingGates=[{"name": "wait"}])],
            lambda: [o.quota({"requests.cpu": randomly.choice(HUGE)}) | {"metadata": {"name": name, **IN_TENANT}}],
            lambda: [o.manifest("LimitRange", name, IN_TENANT, spec=limits)],
            lambda: [o.budget(maxUnavailable=0) | {"metadata": {"name": name, **IN_TENANT}}],
            lambda: [o.manifest("PersistentVolumeClaim", name, IN_TENANT, spec=o.claim_template()["spec"])],
        )
    )()


def answers(path, objects):
    """Everything that is said about the namespace `default`, apart from notes."""
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    source = ("--from", path, "-o", "json")
    found = check("--all", "-A", *source)
    assert found.exit_code == 0, found.stderr
    probes = {each["name"]: each for each in json.loads(found.stdout)["probes"] if each["namespace"] != TENANT}
    said = {name: each | {"lastEvaluationTime": None, "notes": None} for name, each in probes.items()}
    for question in (("--scale", "hpa-max", "-n", "default"), ("--drain", "n0"), ("--lose", o.ZONE)):
        planned = run_plan(*question, *source)
        assert planned.exit_code in (0, 1), planned.stderr
        said[question] = {key: json.loads(planned.stdout)[key] for key in ("verdict", "unplacedPods", "message")}
    return said


@batches(4, size=2)
@pytest.mark.usefixtures("few_orders")
def test_random_objects_in_one_namespace_leave_the_others_answers_unchanged(seeds, tmp_path):
    for seed in seeds:
        with naming(seed):
            randomly = random.Random(seed)
            cluster = others(randomly)
            added = [each for number in range(6) for each in random_objects(randomly, f"odd-{number}")]
            assert answers(tmp_path / "with.json", cluster + added) == answers(tmp_path / "without.json", cluster)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    cluster = [*nodes(3), *app("web", "n0 n1"), *app("db", "n1"), o.autoscaler(4)]
    return cluster, answers(tmp_path_factory.mktemp("tenants") / "without.json", cluster)


@pytest.mark.parametrize("name", [each for each in tenants.odd_objects("n2") if "annotations" not in each])
def test_the_costliest_objects_that_we_know_leave_the_others_answers_unchanged(name, undisturbed, tmp_path):
    cluster, expected = undisturbed
    assert answers(tmp_path / "with.json", [*cluster, *tenants.odd_objects("n2")[name]()]) == expected


def at_the_peak(folder, objects):
    """The workloads that are blamed, and the pools that are tight."""
    said = json.loads(check("--all", "-A", "-o", "json", "--from", write_objects(folder / "peak.yaml", objects)).stdout)
    return {each["name"] for each in said["probes"] if each["verdict"] == "AtRisk"}, said["tightPools"]


def test_a_workload_that_never_fits_at_the_peak_neither_hides_a_tight_pool_nor_gets_others_blamed(tmp_path):
    """The second large pod finds room only if it comes before the small ones."""
    cluster = [*nodes(3), *app("large", "n0", "3"), *app("small", "n0", "1")]
    cluster += [o.autoscaler(2, name="large"), o.autoscaler(5, name="small")]
    for most in range(2, 6):
        hopeless = [*tenants.autoscaled("odd", most, replicas=1), tenants.quota_of(0)]
        assert (
            at_the_peak(tmp_path, cluster + hopeless)
            == at_the_peak(tmp_path, cluster)
            == (set(), [{"pool": "", "pods": 1}])
        )


def test_a_term_with_many_namespaces_and_values_is_filed_a_few_times_and_still_found():
    filed = ShapeTerm(0, TENANT, convert(tenants.wide_term(), AffinityTerm))
    index = TermIndex([filed])
    assert sum(map(len, index._filed.values())) <= 8
    assert list(index.selecting("n7", {}, {"app": "n1499"})) == [filed]
    assert list(index.selecting("n7", {}, {"app": "web"})) == list(index.selecting("other", {}, {"app": "n1"})) == []


@pytest.mark.parametrize(("rule", "finds_a_node"), [("podAntiAffinity", True), ("podAffinity", False)])
def test_terms_over_unknown_keys_still_decide_where_their_own_pod_may_go(rule, finds_a_node, tmp_path):
    affinity = {rule: {o.REQUIRED: tenants.terms_over_unknown_keys(100)}}
    cluster = write_objects(tmp_path / "cluster.yaml", [*nodes(2), tenants.bound_pod("n0", affinity=affinity)])
    assert run_plan("--drain", "n0", "--from", cluster).exit_code == (0 if finds_a_node else 1)
