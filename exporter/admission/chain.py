"""The admission steps, in the API server's order."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec.structs import replace

from exporter.admission.classes import check_overhead, with_priority, with_runtime_class
from exporter.admission.defaults import with_api_defaults, with_default_tolerations
from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.label_keys import with_label_keys_merged
from exporter.admission.limit_ranger import check_bounds, with_limit_range_defaults
from exporter.admission.namespace import doubt_pod_security, with_namespace_selector
from exporter.admission.quota import Allowance, quota_allowance
from exporter.admission.validation import validate
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import LIMIT_RANGES, NAMESPACES
from exporter.model.objects import Namespace
from exporter.model.pod import Template, TemplateSpec

_SUSPICIOUSLY_FEW_MILLIBYTES = 100_000_000


@dataclass(frozen=True)
class Admitted:
    spec: TemplateSpec  # as far as admission got
    refusal: str | None = None
    allowance: Allowance | None = None  # how many copies the quotas admit, where any applies


def admit(template: Template, snapshot: Snapshot, diagnostics: Diagnostics) -> Admitted:
    meta, spec = template.metadata, template.spec
    diagnostics.require_kind(NAMESPACES)
    diagnostics.require_kind(LIMIT_RANGES)
    namespace = snapshot[NAMESPACES].get(meta.namespace) or Namespace()
    limit_ranges = snapshot[LIMIT_RANGES].in_namespace(meta.namespace)
    if spec.stated_resources and not snapshot.version.has_pod_level_resources:
        diagnostics.note(f"Kubernetes {snapshot.version.text} drops pod-level resources, so they are not counted")
        spec = replace(spec, stated_resources=None)
    spec = with_limit_range_defaults(with_api_defaults(spec), limit_ranges, diagnostics)
    try:
        if namespace.metadata.deletion_timestamp:
            raise RefusedError(
                f"unable to create new content in namespace {meta.namespace} because it is being terminated"
            )
        spec = with_namespace_selector(spec, namespace, snapshot.config, diagnostics)
        spec = with_priority(spec, snapshot, diagnostics)
        spec = with_runtime_class(with_default_tolerations(spec), snapshot, diagnostics)
        spec = with_label_keys_merged(spec, meta.labels)
        validate(meta, spec, snapshot.version)
        check_bounds(spec, limit_ranges)
        check_overhead(spec, snapshot)
    except RefusedError as refusal:
        return Admitted(spec, str(refusal))
    doubt_pod_security(spec, namespace, diagnostics)
    _doubt_unmodelled(spec, diagnostics)
    _note_likely_slips(spec, diagnostics)
    return Admitted(spec, allowance=quota_allowance(meta.namespace, spec, snapshot, diagnostics))


def _doubt_unmodelled(spec: TemplateSpec, diagnostics: Diagnostics) -> None:
    if spec.resource_claims:
        diagnostics.mark_inexact("resourceClaims: device claims are not modelled, so the count may be too high")
    if not spec.has_default_scheduler:
        diagnostics.mark_inexact(
            "schedulerName: another scheduler places this pod; the count is the default scheduler's"
        )
    if spec.scheduling_gates:
        diagnostics.mark_inexact("schedulingGates: the count is what fits once the gates are lifted")
    if spec.scheduling_group:
        diagnostics.mark_inexact("schedulingGroup: pods that are placed as a group are not modelled")
    if spec.node_name:
        diagnostics.mark_inexact("nodeName: such a pod bypasses the scheduler; the count is what fits on that node")


def _note_likely_slips(spec: TemplateSpec, diagnostics: Diagnostics) -> None:
    stated = [each.resources.requests for each in spec.containers + spec.init_containers]
    for requests in (*stated, spec.resources.requests):
        for name in ("memory", "ephemeral-storage"):
            amount = requests.get(name)
            if amount and amount.style == "decimal" and amount.milli < _SUSPICIOUSLY_FEW_MILLIBYTES:
                diagnostics.note(
                    f"{name}: {amount.milli}m counts thousandths of a byte; did you mean {amount.milli}Mi?"
                    if amount.milli % 1000
                    else f"{name}: {amount} is only that many bytes; did you leave out the unit, as in Mi?"
                )
