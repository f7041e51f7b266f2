"""What 200 queues with 10,000 Workloads add to a cycle and to the memory. Smaller clusters get fewer of both.

Each measurement is a forked process, which starts from the same cluster without queues.
"""

import io
import json
import multiprocessing
import os
import random
import statistics
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from unittest.mock import patch

from exporter.api.health import FixedSource
from exporter.api.listing import decode_object
from exporter.cli import runtime
from exporter.cli.explaining import explain_pending
from exporter.cli.notation import parse_selector
from exporter.cluster.state import ClusterState
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.model import kinds
from exporter.model.conditions import timestamp
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.benchmarks import cluster
from tests.benchmarks.engine import cpu_seconds, disturb, state_of
from tests.benchmarks.figures import memory_mib, report
from tests.support import objects as o
from tests.support import queues as q

_NODES_PER_QUEUE, _JOBS_PER_QUEUE, _ADMITTED_PER_QUEUE, _QUEUES_PER_COHORT = 25, 50, 5, 10
_NEVER, _STUCK, _OF_OWN_SIZE = 0.005, 0.01, 0.2  # shares of the waiting jobs, of the admitted ones, and of all
_CHURN = 0.02  # of the jobs, between two cycles
_CYCLES, _PROBES = 5, 20  # an exporter without probes would not yet have paid for its first count
_FLAVORS = ("general", "compute", "reserved")  # each is a pool
_KINDS = {kind.name: kind for kind in (kinds.JOBS, kinds.PODS, *kinds.KUEUE_KINDS)}
# The other workloads take as long with queues as without, and their seconds would drown the difference in noise.
_ONLY_QUEUED = DiscoveryScope(selector=parse_selector(q.QUEUE_NAME, "--selector"))
_SAID = "couldn't assign flavors to pod set main: "


class _Queues:
    """Each queue has a namespace, and has just enough quota for the jobs that it has admitted."""

    def __init__(self, state: ClusterState, nodes: int) -> None:
        self._state, self._nodes, self._chance, self._serial = state, nodes, random.Random(0), count()
        self._names = [f"team-{number:03}" for number in range(max(1, nodes // _NODES_PER_QUEUE))]
        self._jobs = {(name, is_admitted): deque() for name in self._names for is_admitted in (True, False)}
        self._admitted = {}
        self._put(q.flavor(pool, {"pool": pool}) for pool in _FLAVORS)
        for name in self._names:
            for number in range(_JOBS_PER_QUEUE):
                self._submit(name, is_admitted=number < _ADMITTED_PER_QUEUE)
            self._put([q.local_queue(to=name, namespace=name), self._cluster_queue(name)])

    def _put(self, objects) -> None:
        for body in objects:
            self._state.put(kind := _KINDS[body["kind"]], decode_object(json.dumps(body).encode(), kind))

    def _cluster_queue(self, name: str) -> dict:
        sizes = map(self._admitted.get, self._jobs[name, True])
        used = sum((Counter(cpu=pods * cpu, memory=pods * memory) for pods, cpu, memory in sizes), Counter())
        quotas = {pool: {key: used[key] * (pool == "general") for key in ("cpu", "memory")} for pool in _FLAVORS}
        reserved = [{"name": "general", "resources": [{"name": key, "total": str(used[key])} for key in used]}]
        number = self._names.index(name)
        return q.cluster_queue(
            name,
            q.group(**quotas),
            status={"flavorsReservation": reserved},
            cohortName=f"cohort-{number // _QUEUES_PER_COHORT}",
            queueingStrategy="BestEffortFIFO" if number % 5 else "StrictFIFO",
        )

    def _submit(self, queue: str, *, is_admitted: bool) -> None:
        chance, number = self._chance, next(self._serial)
        is_amiss = chance.random() < (_STUCK if is_admitted else _NEVER)
        pods, cpu = chance.choice((1, 1, 1, 2, 2, 4, 8)), chance.choice((1, 1, 2, 3, 4))
        memory = chance.choice((1, 2, 4, 6, 8)) * 2**30 + number * 2**10 * (chance.random() < _OF_OWN_SIZE)
        if is_amiss:
            pods, cpu = (2, 60) if is_admitted else (1_000 + number % 100, cpu)
        container = o.container(cpu=str(cpu), memory=str(memory))
        template = o.template(labels={"app": f"run-{number}"}, containers=[container])
        job = q.job(f"run-{number}", pods, template=template, meta={"namespace": queue})
        more = {"priority": chance.choice((0, 0, 100)), "created": timestamp(1.7e9 + number)}
        if is_admitted:
            hosts = [None if is_amiss else f"node-{chance.randrange(self._nodes):05}" for _ in range(pods)]
            objects = q.admitted(job, hosts, queue, in_flavor="general", **more)
        else:
            lacking = f"insufficient unused quota for cpu in flavor general, {pods * cpu} more needed"
            objects = [job, q.workload(job, said="" if is_amiss else _SAID + lacking, **more)]
        self._put(objects)
        self._jobs[queue, is_admitted].append(number)  # little else is kept, since it would count as the exporter's
        if is_admitted:
            self._admitted[number] = pods, cpu, memory

    def _end(self, queue: str, number: int) -> None:
        self._state.remove(kinds.JOBS, queue, f"run-{number}")
        self._state.remove(kinds.KUEUE_WORKLOADS, queue, f"job-run-{number}")
        for pod in range(self._admitted.pop(number, (0,))[0]):
            self._state.remove(kinds.PODS, queue, f"run-{number}-{pod}")

    def churn(self) -> None:
        """In many queues, one job ends and another is admitted, and a waiting one gives way to a new one."""
        for queue in self._chance.choices(self._names, k=int(_CHURN * len(self._names) * _JOBS_PER_QUEUE / 2)):
            for is_admitted in (True, False):
                self._end(queue, self._jobs[queue, is_admitted].popleft())
                self._submit(queue, is_admitted=is_admitted)
            self._put([self._cluster_queue(queue)])


def _cycles(nodes: int, *, discovers: bool, has_queues: bool) -> tuple[float, float, Counter[str]]:
    """Return a cycle's CPU seconds, the peak of memory, and the jobs by state."""
    Path("/proc/self/clear_refs").write_text("5")
    state, seconds = state_of(nodes), []
    queues = _Queues(state, nodes) if has_queues else None
    service = Service(FixedSource(state), Settings(3600, discover=_ONLY_QUEUED if discovers else None))
    service.use_probes(read_probe(cluster.probe(number, nodes)) for number in range(_PROBES))
    service.loop.settle()
    for _ in range(_CYCLES):
        disturb(state)
        if queues:
            queues.churn()
        service.loop.cycle_soon()
        seconds.append(cpu_seconds(service.loop.settle))
    published, states = service.store.published, Counter()
    assert all(result.answer for result in published.results.values())
    for (_, job_state), jobs in published.queues.counts.items() if queues else ():
        states[job_state] += jobs
    return statistics.median(seconds), memory_mib(os.getpid(), "VmHWM"), states


def _questions(nodes: int) -> list[tuple[str, float]]:
    """Each has a snapshot of its own, so none gains from another's work on it."""
    queues = _Queues(state := state_of(nodes), nodes)
    waiting = {"kind": "Job", "name": f"run-{_JOBS_PER_QUEUE - 1}"}
    probe = read_probe(o.probe(namespace=cluster.namespace_of(0, nodes), workloadRef=waiting))

    def pending() -> None:
        unused = dict.fromkeys(("namespace", "kubeconfig", "context", "output"))
        with (
            patch("exporter.cli.reading.ClusterReader.read", lambda *_: state.snapshot()),
            redirect_stdout(io.StringIO()),
        ):
            explain_pending(None, ("in memory",), all_namespaces=True, config=state.config, **unused)

    of_pending = cpu_seconds(pending)
    queues.churn()
    snapshot = state.snapshot()
    return [
        ("`pending -A`, once the cluster is read", of_pending),
        ("One job probe, after Workloads have changed", cpu_seconds(lambda: evaluate(probe, snapshot).answer)),
    ]


def _forked(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments, **options).result()


@patch("exporter.controller.loop.disruptions_of", lambda _: [])  # the scenarios' benchmark has those
def run(nodes: int) -> None:
    runtime.tune_for_serving()
    state_of(nodes)
    for discovers in (False, True):
        seconds, mib, _ = _forked(_cycles, nodes, discovers=discovers, has_queues=False)
        more_seconds, more_mib, states = _forked(_cycles, nodes, discovers=discovers, has_queues=True)
        queues = max(1, nodes // _NODES_PER_QUEUE)
        what = f"{queues} queues with {queues * _JOBS_PER_QUEUE:,} Workloads add to a cycle"
        report(what + ", with --discover" * discovers, more_seconds - seconds, "CPU s", at_most=1)
        report("  and to the peak of memory", more_mib - mib, "MiB", at_most=40)
    for job_state, jobs in states.items():
        report(f"  jobs that are {job_state}", jobs, "")
    for what, seconds in _forked(_questions, nodes):
        report(what, seconds, "CPU s")
