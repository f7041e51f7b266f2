"""What a namespace's own labels and annotations do to a pod: node selectors and Pod Security."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.model.config import POD_NODE_SELECTOR, ClusterConfig
from exporter.model.objects import NODE_SELECTOR, PROJECT_NODE_SELECTOR, Namespace
from exporter.model.pod import TemplateSpec

ENFORCE = "pod-security.kubernetes.io/enforce"
_BASELINE_CAPABILITIES = frozenset(
    (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
        *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    )
)


def with_namespace_selector(
    spec: TemplateSpec, namespace: Namespace, config: ClusterConfig, diagnostics: Diagnostics
) -> TemplateSpec:
    for owner, text in (
        ("project", namespace.annotation(PROJECT_NODE_SELECTOR)),
        ("namespace", namespace.annotation(NODE_SELECTOR) if POD_NODE_SELECTOR in config.admission_plugins else ""),
    ):
        if not text.strip():
            continue
        pairs = [[word.strip() for word in part.replace("==", "=").split("=")] for part in text.split(",")]
        if any(len(pair) != 2 or pair[0].endswith("!") for pair in pairs):
            diagnostics.mark_inexact(f"the {owner}'s node selector is not a list of key=value pairs")
            continue
        selector = {pair[0]: pair[1] for pair in pairs}
        if any(spec.node_selector.get(key, value) != value for key, value in selector.items()):
            raise RefusedError(
                f"pod node label selector conflicts with its {owner} node label selector", by="Namespace"
            )
        diagnostics.note(f"the {owner} adds the node selector {text}")
        spec = replace(spec, node_selector=spec.node_selector | selector)
    return spec


def _beyond_baseline(spec: TemplateSpec) -> Iterator[str]:
    containers = spec.containers + spec.init_containers
    if spec.host_network or spec.host_pid or spec.host_ipc:
        yield "host namespaces"
    if any(port.host_port for container in containers for port in container.ports):
        yield "host ports"
    if any(volume.host_path for volume in spec.volumes):
        yield "hostPath volumes"
    for context in (spec.security_context, *(container.security_context for container in containers)):
        if context.privileged or not _BASELINE_CAPABILITIES.issuperset(context.capabilities.add):
            yield "privileged containers or added capabilities"
        profiles = (context.seccomp_profile, context.app_armor_profile)
        unconfined = any(profile and profile.type == "Unconfined" for profile in profiles)
        if unconfined or context.proc_mount != "Default" or context.se_linux_options or context.sysctls:
            yield "custom seccomp, AppArmor, SELinux, procMount or sysctl settings"


def _beyond_restricted(spec: TemplateSpec) -> Iterator[str]:
    pod = spec.security_context
    for container in spec.containers + spec.init_containers:
        own = container.security_context
        non_root = pod.run_as_non_root if own.run_as_non_root is None else own.run_as_non_root
        if not (
            non_root
            and 0 not in (pod.run_as_user, own.run_as_user)
            and own.allow_privilege_escalation is False
            and "ALL" in own.capabilities.drop
            and set(own.capabilities.add) <= {"NET_BIND_SERVICE"}
            and (own.seccomp_profile or pod.seccomp_profile)
        ):
            yield "a security context that is not restricted"
    if any(volume.is_scheduled and not (volume.persistent_volume_claim or volume.ephemeral) for volume in spec.volumes):
        yield "inline disks"


def doubt_pod_security(spec: TemplateSpec, namespace: Namespace, diagnostics: Diagnostics) -> None:
    """A doubt rather than a refusal, because exemptions are in the API server's configuration, out of sight."""
    level = namespace.metadata.labels.get(ENFORCE, "privileged")
    if level == "privileged":
        return
    uses = [*_beyond_baseline(spec), *(() if level == "baseline" else _beyond_restricted(spec))]
    if uses:
        diagnostics.mark_inexact(
            f"the namespace enforces Pod Security {level}, "
            f"which may refuse the pod because it has {', '.join(dict.fromkeys(uses))}"
        )
