"""Describes what a loss takes down however much room there is, which sizing and the margin leave out."""

from collections import Counter

from exporter.advice.attempts import LeftOut
from exporter.model.words import agreeing, counted
from exporter.pending.refusal import limit_name
from exporter.scenarios.result import outages_in_words


def left_out_in_words(left_out: LeftOut) -> str:
    parts, by_domain = [], Counter[str]()
    for held in left_out.held_back:
        by_domain[held.domain] += held.pods
    for domain, pods in by_domain.most_common(1):
        own = [held for held in left_out.held_back if held.domain == domain]
        workloads = counted(len({(held.namespace, held.workload) for held in own}), "workload")
        reasons = ", ".join(sorted({limit_name(held.reason) for held in own}))
        verb = agreeing(pods, "stays", "stay")
        parts.append(f"if {domain} is lost, {counted(pods, 'pod')} of {workloads} {verb} down ({reasons})")
    if left_out.outages:
        parts.append(outages_in_words(left_out.outages))
    return ", and ".join(parts)
