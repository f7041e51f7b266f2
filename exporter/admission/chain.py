"""The admission steps, in the API server's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from exporter.admission.classes import check_overhead, with_priority, with_runtime_class
from exporter.admission.defaults import with_container_defaults, with_default_tolerations, with_pod_level_defaults
from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.gated_fields import gated_field_errors
from exporter.admission.label_keys import with_label_keys_merged
from exporter.admission.limit_ranger import check_bounds, with_limit_range_defaults
from exporter.admission.namespace import doubt_pod_security, with_namespace_selector
from exporter.admission.observed import Sibling, as_observed, differences
from exporter.admission.quota import Allowance, quota_allowance
from exporter.admission.tolerations import check_whitelist, with_plugin_tolerations
from exporter.admission.validation import validate
from exporter.cluster.snapshot import Snapshot
from exporter.model.features import POD_LEVEL_DEFAULTS_LAST, POD_LEVEL_RESOURCES
from exporter.model.kinds import LIMIT_RANGES, NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES
from exporter.model.meta import Labels, Meta
from exporter.model.objects import Namespace
from exporter.model.pod import Template, TemplateSpec
from exporter.model.profile import Schedulers

POLICY_KINDS = (LIMIT_RANGES, PRIORITY_CLASSES, RUNTIME_CLASSES, NAMESPACES)
_SUSPICIOUSLY_FEW_MILLIBYTES = 100_000_000


@dataclass(frozen=True)
class Admitted:
    labels: Labels
    spec: TemplateSpec  # as far as admission got
    diagnostics: Diagnostics  # all that is known of this pod so far
    refusal: str | None = None
    allowance: Allowance | None = None  # how many copies the quotas admit, where any applies
    refused_by: str = ""  # as in a RefusedError


def admit(
    template: Template, snapshot: Snapshot, diagnostics: Diagnostics, siblings: Sequence[Sibling] = ()
) -> list[Admitted]:
    """One pod, unless the workload's pods show that webhooks make several kinds of it."""
    return [
        admitted if admitted.refusal else within_quota(template.metadata, admitted.spec, snapshot, admitted.diagnostics)
        for admitted in before_quota(template, snapshot, diagnostics, siblings)
    ]


def before_quota(
    template: Template, snapshot: Snapshot, diagnostics: Diagnostics, siblings: Sequence[Sibling]
) -> list[Admitted]:
    """Admit a pod through every plugin that runs before quota.

    Of the snapshot it reads only the configuration and the POLICY_KINDS.
    """
    meta, written, diagnostics = template.metadata, template.spec, diagnostics.copy()
    diagnostics.require_kind(NAMESPACES)
    diagnostics.require_kind(LIMIT_RANGES)
    namespace = snapshot[NAMESPACES].get(meta.namespace) or Namespace()
    limit_ranges = snapshot[LIMIT_RANGES].in_namespace(meta.namespace)

    version = snapshot.version
    if written.stated_resources and not version.has(POD_LEVEL_RESOURCES):
        diagnostics.note(f"Kubernetes {version} drops pod-level resources, so they are not counted")
        written = replace(written, stated_resources=None)
    written, defaults_last = with_container_defaults(written), version.has(POD_LEVEL_DEFAULTS_LAST)
    if not defaults_last:
        written = with_pod_level_defaults(written)
    spec = with_limit_range_defaults(written, limit_ranges, diagnostics)
    try:
        if namespace.metadata.deletion_timestamp:
            raise RefusedError(
                f"unable to create new content in namespace {meta.namespace} because it is being terminated",
                by="Namespace",
            )
        spec = with_namespace_selector(spec, namespace, snapshot.config, diagnostics)
        spec = with_default_tolerations(with_priority(spec, snapshot, diagnostics))
        spec = with_plugin_tolerations(spec, namespace, snapshot.config, diagnostics)
        spec = with_runtime_class(spec, snapshot, diagnostics)
    except RefusedError as refusal:
        return [Admitted(meta.labels, spec, diagnostics, str(refusal), refused_by=refusal.by)]

    def validated(observed: TemplateSpec, diagnostics: Diagnostics) -> Admitted:
        if observed is not spec and (changes := ", ".join(differences(spec, observed))):
            diagnostics.note(f"the running pods differ from the template, so the pod is counted with {changes}")
        stored = with_label_keys_merged(observed, meta.labels)
        if defaults_last:
            stored = with_pod_level_defaults(stored, after_admission=True)
        try:
            validate(meta, stored, version, gated_field_errors(stored, version, diagnostics))
            check_bounds(stored, limit_ranges)
            check_whitelist(stored, namespace, snapshot.config, diagnostics)
            check_overhead(spec, snapshot)
        except RefusedError as refusal:
            return Admitted(meta.labels, stored, diagnostics, str(refusal), refused_by=refusal.by)
        doubt_pod_security(stored, namespace, diagnostics)
        note_remarkable(stored, snapshot, diagnostics)
        return Admitted(meta.labels, stored, diagnostics)

    # Mutating webhooks run here, between the built-in plugins and validation.
    observed = as_observed(written, spec, siblings, snapshot, diagnostics) if siblings else [spec]
    return [validated(template_spec, diagnostics.copy()) for template_spec in observed]


def within_quota(meta: Meta, stored: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> Admitted:
    """The last step, for a pod that has passed all others."""
    allowance = quota_allowance(meta.namespace, stored, snapshot, diagnostics)
    return Admitted(meta.labels, stored, diagnostics, allowance=allowance)


def note_remarkable(stored: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> None:
    _doubt_unmodelled(stored, snapshot.config.schedulers, diagnostics)
    _note_likely_slips(stored, diagnostics)


def _doubt_unmodelled(spec: TemplateSpec, schedulers: Schedulers, diagnostics: Diagnostics) -> None:
    if not schedulers.knows(spec):
        diagnostics.mark_inexact(
            "schedulerName: another scheduler places this pod, but the count follows the default scheduler. "
            "Describe the other one with --scheduler-config or --equivalent-scheduler"
        )
    if spec.scheduling_gates:
        diagnostics.mark_inexact("schedulingGates: the count is what fits once the gates are removed")
    if spec.node_name:
        diagnostics.mark_inexact("nodeName: such a pod bypasses the scheduler; the count is what fits on that node")


def _note_likely_slips(spec: TemplateSpec, diagnostics: Diagnostics) -> None:
    stated = [container.resources.requests for container in spec.containers + spec.init_containers]
    for requests in (*stated, spec.resources.requests):
        for name in ("memory", "ephemeral-storage"):
            amount = requests.get(name)
            if amount and amount.style == "decimal" and amount.milli < _SUSPICIOUSLY_FEW_MILLIBYTES:
                diagnostics.note(
                    f"{name}: {amount.milli}m counts thousandths of a byte; did you mean {amount.milli}Mi?"
                    if amount.milli % 1000
                    else f"{name}: {amount} is only that many bytes; did you leave out the unit, as in Mi?"
                )
