"""Manifests for the live tests. The probe's pod is that of the seed-okd-88 case."""

from pathlib import Path

from tests.support.manifests import Object, read_objects

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
CRD = ROOT / "deploy" / "crd.yaml"
SMALL_POD = CASES / "seed-okd-88" / "pod.yaml"
WORKER, OTHER_WORKER = "192.168.124.214", "192.168.124.120"  # with room for 45 and 43


def case_cluster(name: str = "seed-okd-88") -> list[Object]:
    return read_objects(CASES / name / "cluster.yaml")


def node(name: str, cpu: str = "1500m", **more: str) -> Object:
    """By default with room for 10 of the probe's pod."""
    room = {"cpu": cpu, "memory": "16Gi", "pods": "110"} | more
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": room, "capacity": room}}


def container(**requests: object) -> Object:
    return {"name": "app", "image": "app", "resources": {"requests": requests}}


def pod(name: str, node_name: str = WORKER, cpu: str = "1500m") -> Object:
    """By default it takes the room of 10 of the probe's pod."""
    spec = {"nodeName": node_name, "containers": [container(cpu=cpu)]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def template(**spec: object) -> Object:
    return {"spec": {"containers": [container(cpu="150m", memory="100Mi")]} | spec}


def probe(name: str = "web", namespace: str = "default", **spec: object) -> Object:
    return {
        "apiVersion": "capacity-exporter.io/v1alpha1",
        "kind": "CapacityProbe",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec if "workloadRef" in spec else {"template": template()} | spec,
    }
