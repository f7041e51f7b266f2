"""The shared builders, with defaults that suit the seed-okd-88 case, whose pod is the probe's."""

from pathlib import Path

from tests.support import objects
from tests.support.manifests import Object, read_objects

ROOT = Path(__file__).parents[3]
CASES = ROOT / "tests" / "cases"
CRD = ROOT / "deploy" / "crd.yaml"
SMALL_POD = CASES / "seed-okd-88" / "pod.yaml"
WORKER, OTHER_WORKER = "192.168.124.214", "192.168.124.120"  # with room for 45 and 43


def case_cluster(name: str = "seed-okd-88") -> list[Object]:
    return read_objects(CASES / name / "cluster.yaml")


def node(name: str, cpu: str = "1500m", **more: str) -> Object:
    """By default with room for 10 of the probe's pod."""
    return objects.node(name, cpu, more=more)


def pod(name: str, node_name: str = WORKER, cpu: str = "1500m") -> Object:
    """By default it takes the room of 10 of the probe's pod. It has no status, so creating it is one watch event."""
    return {key: value for key, value in objects.running(name, node_name, cpu, owner=None).items() if key != "status"}


def template(**spec: object) -> Object:
    return {"spec": {"containers": [objects.container("app", "150m", memory="100Mi")]} | spec}


def probe(name: str = "web", namespace: str = "default", **spec: object) -> Object:
    return objects.probe(name, namespace, **(spec if "workloadRef" in spec else {"template": template()} | spec))
