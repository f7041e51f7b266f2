from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.end_to_end.live.cluster import COUNT, OFTEN, Cluster
from tests.end_to_end.live.objects import case_cluster, probe
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter
from tests.support.proxy import FaultProxy


@pytest.fixture
def cluster(control_plane: ControlPlane) -> Cluster:
    """The seed-okd-88 case, and the probe `web`, whose answer is 88."""
    cluster = Cluster(control_plane)
    cluster.api.load([*case_cluster(), probe()])
    return cluster


@pytest.fixture
def plane_for_add_ons(control_plane: ControlPlane) -> Iterator[ControlPlane]:
    """For a test that installs other projects' definitions, which later tests must not find."""
    before = control_plane.definitions()
    yield control_plane
    control_plane.wipe()
    control_plane.remove_definitions(
        [name for name in control_plane.definitions() - before if not name.endswith(".capacity-exporter.io")]
    )


@pytest.fixture
def proxy(cluster: Cluster) -> Iterator[FaultProxy]:
    with FaultProxy(cluster.plane) as proxy:
        yield proxy


@pytest.fixture
def proxied(cluster: Cluster, proxy: FaultProxy) -> Path:
    """The exporter's kubeconfig, leading through the proxy."""
    return cluster.plane.write_kubeconfig("proxied", cluster.token, proxy.url)


@pytest.fixture
def serve(proxied: Path, start_exporter: Callable[..., Exporter]) -> Callable[..., Exporter]:
    """Starts an exporter behind the proxy, and unless told otherwise waits for its 88."""

    def start(*flags: str, wait: bool = True) -> Exporter:
        exporter = start_exporter("--kubeconfig", proxied, OFTEN, *flags)
        if wait:
            exporter.wait_until_ready()
            exporter.wait_for(COUNT, 88, probe="web")
        return exporter

    return start
