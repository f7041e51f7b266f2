"""Objects for the installation tests, and what a kubelet would give a pod."""

from pathlib import Path

from tests.support.controlplane import ControlPlane


def install_operator_stand_ins(plane: ControlPlane) -> None:
    """Definitions that accept any ServiceMonitor or PrometheusRule."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    known = {crd["spec"]["names"]["kind"] for crd in plane.api.items("CustomResourceDefinition")}
    for kind in {"ServiceMonitor", "PrometheusRule"} - known:
        plural = f"{kind.lower()}s"
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        plane.api.create({**definition, "metadata": {"name": f"{plural}.monitoring.coreos.com"}})
        plane.api.path(kind, api_version="monitoring.coreos.com/v1")  # waits until it is served


def in_cluster(plane: ControlPlane, namespace: str, account: str, folder: Path) -> dict[str, str]:
    """Writes a service account's credentials into the folder, and returns the variables that lead to the server."""
    folder.mkdir()
    (folder / "token").write_text(plane.service_account_token(namespace, account))
    (folder / "ca.crt").write_bytes(plane.ca_file.read_bytes())
    (folder / "namespace").write_text(namespace)
    return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}
