"""Finds the programs that the tests run, fetching conda-forge's builds into the user's cache on first use."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.locks import locked

KUBERNETES = "1.34.3"

_PACKAGES = {
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "kube-scheduler": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "etcd": "etcd",
    "prometheus": "prometheus",
    "helm": "kubernetes-helm",
    "node": "nodejs",
    "actionlint": "actionlint",
    "shellcheck": "shellcheck",
}


class UnavailableError(Exception):
    """This platform has no build of a program. tests/conftest.py turns it into a skip, except in CI."""


are_servers_wanted = True  # off under `make test-quick`


def skip_unless_servers_are_wanted() -> None:
    if not are_servers_wanted:
        pytest.skip("it needs a server, and --no-servers is given")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capacity-exporter-tests"


def binary(name: str, kubernetes: str | None = None) -> Path:
    """The path of a program. `kubernetes` ("1.33" or "1.33.4") picks the server's version, over KUBEBUILDER_ASSETS."""
    skip_unless_servers_are_wanted()
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and kubernetes is None and (Path(assets) / name).is_file():
        return Path(assets) / name
    package = _PACKAGES[name]
    version = {"kubernetes-server": kubernetes or KUBERNETES, "kubernetes-client": KUBERNETES}.get(package)
    prefix = cache_folder() / (f"{package}-{version}" if version else package)
    complete = prefix / ".complete"
    if not complete.exists():
        with locked(cache_folder() / "download.lock"):
            if not complete.exists():  # another worker may have fetched it while we waited
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(f"{package}={version}" if version else package, prefix))
                complete.touch()
    return prefix / "bin" / name


async def _install(spec: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve  # slow to import, and needed only once
    from rattler.exceptions import SolverError

    print(f"Fetching {spec} from conda-forge into {prefix}", file=sys.stderr)
    try:
        records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    except SolverError as error:
        raise UnavailableError(
            f"conda-forge has no {spec} for this platform; put the programs in a folder named by KUBEBUILDER_ASSETS"
        ) from error
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    print(binary(sys.argv[1]).parent)
