"""What one namespace's odd objects add to a discovery cycle with its peak, in CPU time and in memory."""

import gc
import json
import statistics
import tracemalloc

from exporter.api.health import FixedSource
from exporter.api.listing import decode_object
from exporter.cli import runtime
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.discover.finder import DiscoveryScope
from exporter.model.kinds import CLUSTER_KINDS, DEPLOYMENTS
from tests.benchmarks.engine import cpu_seconds, disturb, state_of
from tests.benchmarks.figures import report
from tests.support.objects import autoscaler, pending, running
from tests.support.tenants import TENANT, odd_objects

_KINDS = {kind.name: kind for kind in CLUSTER_KINDS}


def _put(state, body):
    kind = _KINDS[body["kind"]]
    state.put(kind, decode_object(json.dumps(body).encode(), kind))
    return kind, body["metadata"]["namespace"], body["metadata"]["name"]


def _cycle(service, state, serial):
    """After a change to the nodes and to the pods' shapes, so that no index is kept."""
    disturb(state)
    _put(state, running("job", "node-00000", f"{serial + 1}m", meta={"namespace": "team-000"}))
    for entry in service.loop.scenarios._entries.values():
        entry.due_at = 0
    service.loop.cycle_soon()
    return cpu_seconds(service.loop.settle)


def _measured(state, objects):
    """The median cycle's seconds, the peak of allocated MiB, and the other namespaces' states."""
    service = Service(FixedSource(state), Settings(3600, discover=DiscoveryScope()))
    service.use_probes([])
    gc.collect()
    tracemalloc.start()
    added = [_put(state, body) for body in objects]
    _cycle(service, state, 0)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    seconds = statistics.median(_cycle(service, state, serial) for serial in range(1, 4))
    published = service.store.published
    assert published.scenarios["discovered/hpa-max"].outcome
    others = {
        key: (each.at_peak and each.at_peak[1], each.is_peak_unknown, each.doubts)
        for key, each in published.results.items()
        if key[0] != TENANT
    }
    for key in added:
        state.remove(*key)
    return seconds, peak, others


def run(nodes: int) -> None:
    runtime.tune_for_serving()
    state = state_of(nodes)
    for each in list(state.snapshot()[DEPLOYMENTS])[::5]:
        _put(state, autoscaler(2 * each.replicas, name=each.metadata.name, meta={"namespace": each.metadata.namespace}))
    _put(state, pending("waiting", "1000", meta={"namespace": "team-000"}))
    seconds, memory, others = _measured(state, [])
    report("A discovery cycle with the peak", seconds, "CPU s")
    for name, make in odd_objects("node-00001").items():
        with_them, peak, others_now = _measured(state, make())
        assert others_now == others, name
        report(f"  with {name}", with_them / seconds, "times", at_most=2)
        report("    and its memory grows by", peak - memory, "MiB", at_most=50)
    state_of.cache_clear()
