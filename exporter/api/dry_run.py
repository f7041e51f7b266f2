"""Has the API server admit a pod, webhooks and all, without storing it."""

from __future__ import annotations

import re
import secrets
from http import HTTPStatus
from typing import Any

from msgspec.structs import replace

from exporter.admission.chain import Admitted, admit, note_remarkable, within_quota
from exporter.admission.defaults import with_api_defaults, with_default_tolerations
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.label_keys import with_label_keys_merged
from exporter.admission.observed import differences
from exporter.admission.observed_refusal import RESOURCE_QUOTA, policy_behind
from exporter.admission.quota import Allowance
from exporter.api.connection import ApiError, Connection
from exporter.api.discovery import Discovery
from exporter.api.listing import advice, located
from exporter.api.probe_api import Body
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.config import AutoscalerConfig
from exporter.model.errors import InputError, shown
from exporter.model.features import SPREAD_KEYS_MERGED
from exporter.model.meta import convert, to_plain
from exporter.model.pod import Template
from exporter.model.workload_kinds import WorkloadKind, is_read_on_demand
from exporter.model.workloads import WorkloadRef
from exporter.probes.spec import Probe
from exporter.workloads.adapters import adapter_of, is_daemon_set
from exporter.workloads.decoding import reshaped
from exporter.workloads.naming import kind_named
from exporter.workloads.revisions import FRESH, NextPod

# The request was understood and turned down. Anything else says nothing about the pod.
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
_REFUSALS_OF_ANY_STATUS = ("denied the request", "conflict with its namespace whitelist")
_NOT_ABOUT_THE_POD = ("cannot create resource", "does not support dry run")


class ServerAdmission:
    """Stands in for the simulated admission. The quotas' further copies are still worked out here."""

    def __init__(self, connection: Connection, probe: Probe) -> None:
        self._connection = connection
        self._probe = probe
        self._answers: dict[str, Template | str] = {}  # by ReplicaSet: the pod as stored, or the refusal

    def __call__(self, pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> list[Admitted]:
        if pod.replica_set not in self._answers:
            self._answers[pod.replica_set] = self._create(self._manifest(pod))
        answer, meta = self._answers[pod.replica_set], pod.template.metadata
        if isinstance(answer, str):  # there is no stored pod, so the report shows the one that we expected
            expected = admit(pod.template, snapshot, diagnostics, pod.siblings)[0]
            if policy_behind(answer) == RESOURCE_QUOTA:
                return [Admitted(expected.labels, expected.spec, expected.diagnostics, allowance=Allowance(0, answer))]
            return [Admitted(expected.labels, expected.spec, diagnostics.copy(), answer)]
        diagnostics = diagnostics.copy()
        changes = ", ".join(differences(with_default_tolerations(with_api_defaults(pod.template.spec)), answer.spec))
        diagnostics.note(f"the API server admits the pod{f', with {changes}' if changes else ''}")
        spec = answer.spec
        if not snapshot.version.has(SPREAD_KEYS_MERGED):  # the scheduler does it instead
            spec = with_label_keys_merged(spec, answer.metadata.labels)
        note_remarkable(spec, snapshot, diagnostics)
        return [within_quota(replace(meta, labels=answer.metadata.labels), spec, snapshot, diagnostics)]

    def _get(self, kind: kinds.Kind[Any], name: str) -> Body:
        """By a list, the only verb that the other reads need."""
        query = {"fieldSelector": f"metadata.name={name}"}
        try:
            kind = located(Discovery(self._connection), kind, AutoscalerConfig()) or kind
            found: list[Body] = self._connection.fetch(Body, kind.path(self._probe.namespace), query)["items"]
        except ApiError as error:
            raise InputError(advice(error, kind)) from error
        if not found:
            raise InputError(f"{kind.name} {shown(name)} has just been deleted")
        return found[0]

    def _template_in(self, kind: WorkloadKind, source: Body) -> Body:
        spec = (reshaped(kind, source) if is_read_on_demand(kind) else source)["spec"]
        if "workloadRef" in spec and (lender := kind_named(reference := convert(spec["workloadRef"], WorkloadRef))):
            return self._template_in(lender, self._get(lender, reference.name))
        template: Body = spec["jobTemplate"]["spec"]["template"] if "jobTemplate" in spec else spec["template"]
        return template

    def _manifest(self, pod: NextPod) -> Body:
        """Return the pod to send. It starts from the source, since a webhook may read what our views drop."""
        probe, reference = self._probe, self._probe.spec.workload_ref
        written, owner = probe.written_template, None
        own_kind = reference and kind_named(reference)
        if reference and own_kind and (pod.replica_set or written is None):
            kind = kinds.REPLICA_SETS if pod.replica_set else own_kind
            source = self._get(kind, pod.replica_set or reference.name)
            if written is None or pod.is_frozen:
                written = self._template_in(kind, source)
            if not adapter_of(kind).CHILD_KIND:  # a vertical autoscaler goes by the owner
                identity = {key: source["metadata"][key] for key in ("name", "uid")}
                owner = {"apiVersion": kind.api_version, "kind": kind.name, "controller": True} | identity
        assert written is not None
        unique = secrets.token_hex(5)
        metadata = {
            "generateName": f"{pod.replica_set or probe.name}-"[-58:].lstrip(".-"),
            "labels": {key: unique if value == FRESH else value for key, value in pod.template.metadata.labels.items()},
            "annotations": (written.get("metadata") or {}).get("annotations"),
            "ownerReferences": [owner] if owner else None,
        }
        spec = _with_claims(written["spec"], pod)
        if own_kind and is_daemon_set(own_kind):  # with those that its controller adds
            spec["tolerations"] = to_plain(pod.template.spec.tolerations)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _create(self, manifest: Body) -> Template | str:
        path = kinds.PODS.path(self._probe.namespace)
        try:
            return self._connection.fetch(Template, path, {"dryRun": "All"}, method="POST", body=manifest)
        except ApiError as error:
            message = str(error).partition(": ")[2]
            is_denial = error.status in _REFUSALS or any(words in message for words in _REFUSALS_OF_ANY_STATUS)
            if not is_denial or any(words in message for words in _NOT_ABOUT_THE_POD):
                raise InputError(f"--dry-run=server: {error}") from error
            return re.sub(r'^pods "[^"]*" is forbidden: ', "", message)


def _with_claims(spec: Body, pod: NextPod) -> Body:
    """Add a StatefulSet's claim templates as volumes of the pod, since its containers mount them."""
    volumes = {entry.get("name"): entry for entry in spec.get("volumes") or ()}
    for volume in pod.template.spec.volumes:
        if volume.ephemeral and "ephemeral" not in volumes.get(volume.name, ()):
            claim = {"spec": to_plain(volume.ephemeral.volume_claim_template.spec)}
            volumes[volume.name] = {"name": volume.name, "ephemeral": {"volumeClaimTemplate": claim}}
    return spec | {"volumes": list(volumes.values())}
