import os
from pathlib import Path

import pytest

from deploy.generate import DEPLOY
from tests.support.binaries import binary
from tests.support.controlplane import ControlPlane


@pytest.fixture
def installed(control_plane: ControlPlane) -> ControlPlane:
    """The control plane after `kubectl apply -k deploy`."""
    control_plane.install_crd(DEPLOY / "crd.yaml")
    control_plane.kubectl("apply", "-k", DEPLOY)
    return control_plane


@pytest.fixture
def exporter_kubeconfig(installed: ControlPlane) -> Path:
    return installed.service_account_kubeconfig("capacity-exporter", "capacity-exporter")


@pytest.fixture
def helm_on_path(monkeypatch: pytest.MonkeyPatch) -> None:
    """For deploy/generate.py."""
    monkeypatch.setenv("PATH", str(binary("helm").parent), prepend=os.pathsep)
