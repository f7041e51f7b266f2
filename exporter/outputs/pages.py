"""What the routes of the page and its JSON answer. All of it runs on one thread, apart from the server's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from exporter.advice.step import Step, details_command
from exporter.model.conditions import timestamp
from exporter.model.words import closest
from exporter.outputs.concerns import (
    Concern,
    concerns_in_words,
    headline_for,
    plain_steps,
    steps_without_verdict,
)
from exporter.outputs.node_chart import NodeFilter, node_chart
from exporter.outputs.outage import outage_of
from exporter.outputs.overview import by_cause
from exporter.outputs.page import page_of, render
from exporter.outputs.page_advice import Advice, Adviser, evaluated_again
from exporter.outputs.pools_report import pools_data
from exporter.outputs.result_store import Published, ResultStore
from exporter.outputs.scenario_findings import by_reason, count_on_of, findings_in
from exporter.outputs.scenario_sizing import nodes_to_size, plan_command
from exporter.outputs.scope import Scope
from exporter.outputs.search import Filter, Place, hits_for
from exporter.outputs.summaries import Json, node_summary, pending_summary, queue_summary, scenario_summaries, summary
from exporter.pools.names import node_labels
from exporter.pools.usage import cluster_usage
from exporter.probes.explain import explain
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.queues.flavor_room import FlavorRooms, flavor_rooms

_CONCERNS_ON_OVERVIEW, _CONCERNS_PER_PAGE = 6, 25
_NODES_PER_PAGE = 50
_MOST_COMPARED = 2_000  # names, in the search for the one that was meant


class MissingError(Exception):
    """What a reader has asked for does not exist."""

    def __init__(self, kind: str, name: str, namespace: str = "") -> None:
        self.kind, self.name, self.namespace = kind, name, namespace


def _find(published: Published, key: ProbeKey) -> Result:
    if (result := published.results.get(key)) is None:
        raise MissingError("probe", key[1], key[0])
    return result


def _probe_details(published: Published, key: ProbeKey, advice: Advice) -> tuple[Result, Json]:
    result, evaluation = evaluated_again(published, _find(published, key))
    details = summary(result) | {"command": details_command(result.probe)}
    if evaluation is None:
        return result, details
    steps = [step._asdict() for step in advice.for_probe(result, evaluation) or ()]
    return result, details | {"nextSteps": steps, "nodes": [node_summary(node) for node in explain(evaluation)]}


def _steps_for(concern: Concern, advice: Advice) -> Sequence[Step]:
    if concern.steps:
        return concern.steps
    if concern.probes:
        steps = advice.for_probe(first := concern.probes[0])
        return () if steps is None else steps or plain_steps(first)
    if concern.waiting:
        return advice.for_pending(concern.waiting)
    return ()


class Pages:
    def __init__(self, store: ResultStore) -> None:
        self._store, self._adviser = store, Adviser()

    def _open(self, namespace: str = "", *, is_for_list: bool = False) -> tuple[Scope, Advice]:
        published = self._store.published
        advice = self._adviser.advice(published, is_for_list=is_for_list)
        return Scope(published, self._store.stats, advice.pending_groups, namespace), advice

    def _render(self, template: str, scope: Scope, advice: Advice, root: str = "./", **values: Any) -> str:
        snapshot = scope.published.snapshot
        return render(
            template,
            root=root,
            scope=scope,
            prospect=advice.prospect,
            outage=outage_of(self._store),
            as_of=snapshot and (snapshot.taken_at or snapshot.as_of),
            **values,
        )

    def overview_json(self, wanted: Filter) -> Json:
        published, silent_since = self._store.published, self._store.stats.source.silent_since()
        results, snapshot = list(filter(wanted.matches, published.worst_first)), published.snapshot
        return {
            "probes": [partial(summary, result) for result in results],  # the encoder makes and drops one at a time
            "causes": [common_cause.fields for common_cause in by_cause(results)],
            "poolUsage": pools_data(published.usage, None) if published.usage else None,
            "scenarios": scenario_summaries(published.scenarios.values()),
            "pools": [pool.fields for pool in published.pools],
            "pendingPods": pending_summary(published.census),
            **queue_summary(published.queues),
            "asOf": timestamp(snapshot.taken_at or snapshot.as_of) if snapshot else None,
            "apiServerSilentSince": timestamp(silent_since) if silent_since else None,
        }

    def probe_json(self, key: ProbeKey) -> Json:
        published = self._store.published
        return _probe_details(published, key, self._adviser.advice(published))[1]

    def _concerns(self, scope: Scope, advice: Advice, number: int, size: int) -> dict[str, Any]:
        """Without a snapshot nothing has an answer, and the one reason for that is at the top of every page."""
        concerns = scope.concerns if scope.published.snapshot else []
        paged = page_of(concerns, number, size)
        return {
            "lead": headline_for(concerns),
            "further": concerns_in_words(concerns[size:]),
            "concerns": paged._replace(rows=[replace(each, steps=_steps_for(each, advice)) for each in paged.rows]),
        }

    def overview_html(self, wanted: Filter, number: int) -> str:
        scope, advice = self._open(wanted.namespace, is_for_list=True)
        values: dict[str, Any] = {
            "wanted": wanted,
            "query": {name: value for name, value in asdict(wanted).items() if value},
            "probes": page_of(list(filter(wanted.matches, scope.results)), number),
        }
        if wanted.search or wanted.problem:
            hits = hits_for(wanted, scope.published, scope.namespaces) if wanted.search else []
            return self._render("search", scope, advice, hits=hits, **values)
        values |= self._concerns(scope, advice, 1, _CONCERNS_ON_OVERVIEW)
        is_discovering = self._store.stats.discovered_probes is not None
        return self._render("overview", scope, advice, is_discovering=is_discovering, **values)

    def problems_html(self, namespace: str, number: int) -> str:
        scope, advice = self._open(namespace, is_for_list=True)
        return self._render("problems", scope, advice, **self._concerns(scope, advice, number, _CONCERNS_PER_PAGE))

    def pools_html(self, number: int) -> str:
        """Render every pool, each followed by its zones if it has several."""
        scope, advice = self._open()
        usage = scope.published.usage
        pools, parts = (usage.pools, usage.parts) if usage else ([], [])
        zones = Counter(part.pool for part in parts)
        rows = [*pools, *(part for part in parts if zones[part.pool] > 1)]
        rows.sort(key=lambda row: (not row.pool, row.pool))
        rooms = flavor_rooms(scope.published.snapshot) if scope.published.snapshot else FlavorRooms()
        return self._render("pools", scope, advice, paged=page_of(rows, number), rooms=rooms)

    def nodes_html(self, place: Place, number: int) -> str:
        """Render a node, or a pool or a zone with its nodes. The figures are those of `pools --by node`."""
        scope, advice = self._open()
        snapshot, usage = scope.published.snapshot, scope.published.usage
        nodes = {labels[0] for labels in node_labels(snapshot) if place.has(labels)} if snapshot else set()
        growth = scope.growth_of({place.pool}) if place.pool else []
        asked = [(kind, name) for kind, name in place._asdict().items() if name]
        if not (snapshot and usage) or (asked and not (nodes or growth)):
            raise MissingError(*(asked[0] if asked else ("list of nodes", "")))
        rows = [row for row in cluster_usage(snapshot, snapshot.nodes.by_name).parts if row.part in nodes]
        rows.sort(key=lambda row: -row.fullness)
        sums = usage.parts if place.zone else usage.pools if place.pool else []
        totals = [row for row in sums if place.has(("", row.part or "", row.pool))]
        paged = page_of(rows, number, _NODES_PER_PAGE)
        return self._render("nodes", scope, advice, place=place, totals=totals, growth=growth, paged=paged)

    def scenario_html(self, name: str, namespace: str, number: int, root: str) -> str:
        scope, advice = self._open()
        published, snapshot = scope.published, scope.published.snapshot
        if (result := published.scenarios.get(name)) is None:
            raise MissingError("scenario", name)
        if result.outcome is None:
            steps = steps_without_verdict(result, published)
            return self._render("scenario", scope, advice, root, result=result, steps=steps)
        findings = findings_in(result.outcome, snapshot)
        nodes = nodes_to_size(by_reason(findings), snapshot)
        if snapshot and (sizing := advice.for_scenario(result, nodes)):  # its figures must be those of the advice
            result = replace(result, outcome=sizing.outcome, as_of=snapshot.as_of)
            findings = findings_in(sizing.outcome, snapshot)
        pools = {finding.reason.pool or "" for finding in findings}
        return self._render(
            "scenario",
            scope,
            advice,
            root,
            result=result,
            reasons=by_reason(findings),
            findings=page_of([finding for finding in findings if namespace in ("", finding.namespace)], number),
            namespace=namespace,
            sizing=snapshot and sizing and sizing.text,
            nodes=nodes,
            count_on=count_on_of(result.scenario, snapshot.config) if snapshot else (),
            command=plan_command(result.scenario, snapshot, nodes),
            growth=scope.growth_of(pools | set(result.outcome.added_nodes if result.outcome else ())),
        )

    def probe_html(self, key: ProbeKey, wanted: NodeFilter, number: int, root: str) -> str:
        scope, advice = self._open(key[0])
        result, details = _probe_details(scope.published, key, advice)
        nodes = details.get("nodes", [])
        return self._render(
            "probe",
            scope,
            advice,
            root,
            result=result,
            probe=details,
            steps=details.get("nextSteps") or plain_steps(result),
            chart=node_chart(nodes),
            nodes=page_of(list(filter(wanted.matches, nodes)), number),
            wanted=wanted,
        )

    def missing_html(self, missing: MissingError, root: str) -> str:
        scope, advice = self._open(missing.namespace)
        meant = None
        if missing.namespace:
            probes = {result.probe.name.rpartition("/")[2]: result for result in scope.results[:_MOST_COMPARED]}
            similar = probes.get(closest(missing.name.rpartition("/")[2], probes) or "")
            # A CapacityProbe replaces the discovered probe of its workload.
            meant = scope.by_workload.get((missing.namespace, missing.name), similar)
        return self._render("missing", scope, advice, root, missing=missing, meant=meant)
