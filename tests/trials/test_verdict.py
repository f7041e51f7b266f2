"""The search for an order of placement that contradicts the first."""

from tests.support import objects as o
from tests.support.planning import app


def test_a_release_in_which_pods_wait_for_room_is_searched_for_a_rare_order_that_strands_one(plan):
    """The real controllers and scheduler once failed to finish such a release, although its new pods are smaller."""
    cluster, release = [], []
    for number, cpu in enumerate((16, 4, 16, 4, 16, 4, 4, 4, 4)):
        cluster.append(o.node(f"n{number}", str(cpu), "abc"[number % 3], memory="32Gi" if cpu == 16 else "16Gi"))
    surging, halving = {"maxSurge": "100%", "maxUnavailable": 1}, {"maxSurge": 0, "maxUnavailable": "50%"}
    for name, millicores, pods_per_node, rules, strategy in (
        ("app-0", 500, "726265242", {}, {"rollingUpdate": surging}),
        ("app-1", 1000, "808070010", o.spread(labels={"app": "app-1"}, maxSkew=3), {"rollingUpdate": halving}),
        ("app-2", 500, "323243222", {}, {}),
        ("app-3", 2000, "111110101", o.apart(labels={"app": "app-3"}), {"type": "Recreate"}),
    ):
        hosts = " ".join(f"n{number}" for number, pods in enumerate(pods_per_node) for _ in range(int(pods)))
        for objects, size in ((cluster, millicores), (release, millicores * 4 // 5)):
            containers = [o.container(cpu=f"{size}m", memory=f"{2 * size}Mi")]
            deployment, *pods = app(name, hosts, pod=rules | {"containers": containers}, strategy=strategy)
            objects += [deployment, *pods] if objects is cluster else [deployment]
    assert plan.verdict(cluster, release=release) == "Tight"
