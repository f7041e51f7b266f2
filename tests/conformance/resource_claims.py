"""What the resource claim controller does for a pod. The real one would also clear the claims of invented pods."""

from tests.support.api import Api
from tests.support.manifests import Object


def from_templates(pod: Object) -> list[Object]:
    return [each for each in pod["spec"].get("resourceClaims", []) if "resourceClaimTemplateName" in each]


def create_claims(api: Api, pod: Object) -> list[str]:
    """Returns their names."""
    name, namespace, statuses = pod["metadata"]["name"], pod["metadata"]["namespace"], []
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod["metadata"]["uid"], "controller": True}
    for entry in from_templates(pod):
        template = api.get("ResourceClaimTemplate", entry["resourceClaimTemplateName"], namespace)
        metadata = {
            "name": f"{name}-{entry['name']}",
            "namespace": namespace,
            "ownerReferences": [owner],
            "annotations": {"resource.kubernetes.io/pod-claim-name": entry["name"]},
        }
        api.create(
            {
                "apiVersion": "resource.k8s.io/v1",
                "kind": "ResourceClaim",
                "metadata": metadata,
                "spec": template["spec"]["spec"],
            }
        )
        statuses.append({"name": entry["name"], "resourceClaimName": metadata["name"]})
    if statuses:
        api.patch_status("Pod", name, {"resourceClaimStatuses": statuses}, namespace)
    return [each["resourceClaimName"] for each in statuses]
