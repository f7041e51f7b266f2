"""The product's side of a comparison, from and to plain dictionaries."""

from exporter.cluster.state import ClusterState
from exporter.model.kinds import CLUSTER_KINDS
from exporter.model.meta import convert
from exporter.model.pod import Template
from exporter.probes import pipeline
from exporter.probes.result import Result
from exporter.probes.spec import Probe, ProbeSpec

KINDS = {kind.name: kind for kind in CLUSTER_KINDS}


def view_of(manifest):
    return convert(manifest, KINDS[manifest["kind"]].view)


def state_of(objects):
    state = ClusterState()
    for each in objects:
        state.put(KINDS[each["kind"]], view_of(each))
    return state


def snapshot_of(objects):
    return state_of(objects).snapshot()


def evaluate(snapshot, pod, **fields):
    meta = pod["metadata"]
    return pipeline.evaluate(
        Probe(meta["namespace"], meta["name"], ProbeSpec(convert(pod, Template), **fields)), snapshot
    )


def by_node(snapshot, copies):
    return {name: count for name, count in zip(snapshot.nodes.names, copies.tolist(), strict=True) if count}


def failovers(evaluated):
    """For the probe's survive keys."""
    result = Result(evaluated.probe).answered(evaluated.answer, evaluated.snapshot)
    return result.with_all_failovers(evaluated.snapshot).failovers


def everything_about(evaluated):
    """All that an answer tells, in a form that compares."""
    answer = evaluated.answer
    arrays = {"copies": answer.copies.tolist(), "eligible": answer.eligible.tolist()}
    fields = (
        *("fitting", "quota", "preempting", "limited_by", "message", "rejected", "requests", "largest", "required"),
        *("domains", "node_labels", "nodes_now", "doubts", "notes", "at_most"),
    )
    return arrays | {name: getattr(answer, name) for name in fields}
