"""Stand-ins for Kueue's CustomResourceDefinitions. They accept any object, and no Kueue acts on them."""

from tests.support.manifests import write_objects
from tests.support.objects import definition

GROUP = "kueue.x-k8s.io"


def install_kueue_stand_ins(plane, version="v1beta2"):
    api = f"{GROUP}/{version}"
    definitions = [
        *(definition(kind, api) for kind in ("ClusterQueue", "Cohort", "ResourceFlavor")),
        *(definition(kind, api, "Namespaced") for kind in ("LocalQueue", "Workload")),
        definition("Topology", api, plural="topologies"),
        definition("WorkloadPriorityClass", api, plural="workloadpriorityclasses"),
    ]
    plane.install_crd(write_objects(plane.folder / "kueue.yaml", definitions))
    for each in definitions:
        plane.api.path(each["spec"]["names"]["kind"], api_version=api)  # waits until it is served
