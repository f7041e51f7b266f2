"""A seed gives a few nodes, queues in cohorts, jobs that are submitted first, and the job whose copies are counted."""

import random
from typing import NamedTuple

from tests.support import objects as o
from tests.support import queues as q

RACK, POOL = "example.com/rack", "pool"
_SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}
_TOLERATION = {"key": "spot", "operator": "Exists"}


class QueueCase(NamedTuple):
    cluster: list[dict]
    earlier: list[dict]  # jobs
    job: dict


class _Generator:
    """Every name ends in the seed, since all cases share one Kueue."""

    def __init__(self, seed):
        self.random, self.seed = random.Random(seed), seed
        self.has_topology, self.has_gpus, self.preempts = (self.chance(share) for share in (0.3, 0.3, 0.3))
        self.pools = ["a", "b", "c"][: self.random.choice([1, 2, 2, 3])]
        self.tainted = {pool for pool in self.pools[1:] if self.chance(0.4)}
        self.levels = [RACK, o.HOST] if self.chance(0.8) else [RACK]

    def chance(self, share):
        return self.random.random() < share

    def name(self, word):
        return f"{word}-{self.seed}"

    def nodes(self):
        for pool in self.pools:
            for number in range(self.random.randint(1, 4)):
                labels, cpu = {POOL: pool, RACK: f"rack-{self.random.randint(1, 2)}"}, self.random.choice([3, 4, 6, 8])
                more = {o.GPU: str(self.random.choice([2, 4]))} if self.has_gpus else {}
                taints = {"taints": [_SPOT]} if pool in self.tainted else {}
                node = o.node(self.name(f"{pool}{number}"), str(cpu), labels=labels, more=more, **taints)
                node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
                yield node
                if self.chance(0.25):
                    name, meta = node["metadata"]["name"], {"namespace": self.name("team0")}
                    yield o.running(f"on-{name}", name, str(self.random.randint(1, 2)), owner=None, meta=meta)

    def flavors(self):
        if self.has_topology:
            yield q.topology(*self.levels, name=self.name("racks"))
        for pool in self.pools:
            spec = {"topologyName": self.name("racks")} if self.has_topology and self.chance(0.85) else {}
            if pool in self.tainted:
                spec |= self.random.choice([{"nodeTaints": [_SPOT]}, {"tolerations": [_TOLERATION]}, {}])
            yield q.flavor(self.name(pool), {POOL: pool} if spec or self.chance(0.9) else None, **spec)

    def groups(self, *, may_borrow):
        def quota(most):
            nominal = self.random.randint(0, most)
            limits = {"borrowingLimit": self.random.randint(0, 5), "lendingLimit": self.random.randint(0, nominal)}
            chosen = {key: amount for key, amount in limits.items() if may_borrow and self.chance(0.25)}
            return {key: str(amount) for key, amount in ({"nominalQuota": nominal} | chosen).items()}

        most = {"cpu": 14} | ({o.GPU: 8} if self.has_gpus and self.chance(0.9) else {})
        most |= {"pods": 14} if self.chance(0.15) else {}
        pools = self.random.sample(self.pools, self.random.choice([len(self.pools)] * 3 + [1]))
        return [q.group(**{self.name(pool): {name: quota(top) for name, top in most.items()} for pool in pools})]

    def policies(self):
        spec = {"queueingStrategy": "StrictFIFO"} if self.chance(0.25) else {}
        spec |= {"flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}} if self.chance(0.3) else {}
        if self.preempts:
            reclaim = self.random.choice(["Never", "LowerPriority", "Any"])
            spec["preemption"] = {
                "withinClusterQueue": self.random.choice(["Never", "LowerPriority"]),
                "reclaimWithinCohort": reclaim,
                "borrowWithinCohort": {
                    "policy": "LowerPriority" if reclaim != "Never" and self.chance(0.3) else "Never"
                },
            }
        return spec

    def queues(self, teams):
        cohorts = [self.name(word) for word in ("left", "right")[: self.random.choice([0, 1, 1, 2])]]
        for cohort in cohorts if cohorts[1:] else ():
            own = {"resourceGroups": self.groups(may_borrow=True)} if self.chance(0.5) else {}
            yield q.kueue("Cohort", cohort, spec={"parentName": self.name("root")} | own)
        for team in teams:
            cohort = {"cohortName": self.random.choice(cohorts)} if cohorts else {}
            yield o.manifest("Namespace", team)
            yield q.cluster_queue(team, *self.groups(may_borrow=bool(cohort)), **cohort, **self.policies())
            yield q.local_queue("jobs", team, team)

    def job(self, name, team, priorities):
        template = o.template(str(self.random.choice([1, 1, 2, 3])), {"app": name}, terminationGracePeriodSeconds=0)
        spec, resources = template["spec"], template["spec"]["containers"][0]["resources"]
        if self.has_gpus and self.chance(0.7):
            resources["limits"] = {o.GPU: str(self.random.choice([1, 1, 2]))}
        spec |= {"tolerations": [_TOLERATION]} if self.chance(0.5) else {}
        if self.chance(0.15):
            spec["nodeSelector"] = self.random.choice([{POOL: self.random.choice(self.pools)}, {RACK: "rack-1"}])
        if self.chance(0.1):
            spec |= o.apart(labels={"app": name})
        if self.has_topology and self.chance(0.7):
            wish, level = self.random.choice(["required", "preferred"]), self.random.choice(self.levels)
            template["metadata"]["annotations"] = {f"kueue.x-k8s.io/podset-{wish}-topology": level}
        pods = self.random.choice([1, 2, 2, 3, 4])
        meta = {"namespace": team, "labels": {"kueue.x-k8s.io/priority-class": self.random.choice(priorities)}}
        if pods > 1 and self.chance(0.15):
            meta["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": str(self.random.randint(1, pods - 1))}
        return q.job(name, pods, template=template, meta=meta)


def generate(seed):
    made = _Generator(seed)
    teams = [made.name(f"team{number}") for number in range(made.random.randint(1, 3))]
    priorities = {made.name(f"priority{value}"): value for value in (1, 2, 3)}
    classes = [q.kueue("WorkloadPriorityClass", name, value=value) for name, value in priorities.items()]
    cluster = [*made.nodes(), *made.flavors(), *made.queues(teams), *classes]
    earlier = [
        made.job(f"old-{number}", made.random.choice(teams), list(priorities)[:2])
        for number in range(made.random.randint(0, 6))
    ]
    return QueueCase(cluster, earlier, made.job("new", teams[0], list(priorities)))
