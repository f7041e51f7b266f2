"""A small cluster with one of each problem that the page has to explain."""

from tests.support import objects as o
from tests.support.pools import ago, capacity_pool

CRITICAL = {"capacity-exporter.io/severity": "Critical"}
SECRET = "hush"  # in every pod's name, and in the values of the templates


def app(namespace, name, on, *, waiting=0, pool, annotations=None, since=o.LONG_AGO, **spec):
    """A Deployment of pods with one CPU: one on each node of `on`, and some that the scheduler cannot place."""
    labels, selector = {"app": name}, {"nodeSelector": {"pool": pool}}
    meta = {"namespace": namespace} | o.owned_by("ReplicaSet", f"{name}-abc")
    of_pod = {"labels": labels | {o.HASH: "abc"}, "meta": meta, **selector}
    return [
        o.workload(
            "Deployment",
            o.template("1", labels, **selector),
            name=name,
            meta={"namespace": namespace, "annotations": annotations or {}},
            replicas=len(on) + waiting,
            **spec,
        ),
        *(o.running(f"{name}-{SECRET}-{number}", node, **of_pod) for number, node in enumerate(on)),
        *(o.pending(f"{name}-{SECRET}-w{number}", since=since, **of_pod) for number in range(waiting)),
    ]


def pool(name, nodes, cpu, most=None):
    names = [f"{name}-worker-in-zone-{'ab'[number % 2]}-{number}" for number in range(nodes)]
    made = [o.node(each, cpu, f"zone-{each.split('-')[-2]}", labels={"pool": name}) for each in names]
    limit = [capacity_pool(name, nodeSelector={"pool": name}, limits={"nodes": most})] if most else []
    return names, made + limit


def quota(namespace, hard, used):
    made = o.quota({"requests.cpu": hard}, {"requests.cpu": used})
    return made | {"metadata": made["metadata"] | {"namespace": namespace}}


def objects():
    dev, of_dev = pool("dev", 2, "16")
    payments, of_payments = pool("payments", 1, "2")
    general, of_general = pool("general", 2, "8", most=4)
    batch, of_batch = pool("batch", 1, "2", most=9)
    found = [*of_dev, *of_payments, *of_general, *of_batch]
    for number in range(9):  # each lacks the quota for a rollout
        found += [*app(f"dev-{number}", "tool", dev[:1], pool="dev"), quota(f"dev-{number}", "1", "1")]
    found += app("pay", "checkout", payments * 2, waiting=6, pool="payments", annotations=CRITICAL)
    found += app("jobs", "worker", batch * 2, waiting=3, pool="batch", since=ago().isoformat())
    for number in range(7):  # pool general can hold 32 of these pods, and the sale asks for 70
        found += app("shop", f"store-{number}", [general[number % 2]], pool="general")
    lost = {"meta": {"namespace": "lab"}, "owner": None, "nodeSelector": {"disk": SECRET}}
    return [
        *found,
        quota("shop", "100", "7"),
        o.pending(f"bare-{SECRET}", **lost),
        o.scenario("sale", scale=[{"namespaces": ["shop"], "replicas": 10}], countOn=["Autoscaler"]),
    ]
