"""conda-forge's buildah and podman, and a base image that needs no registry. All of it stays in the tests' cache."""

import asyncio
import os
import ssl
import subprocess
import tempfile
from pathlib import Path

from rattler import VirtualPackage, install, solve

from tests.support.binaries import cache_folder

_HOME = cache_folder() / "containers"
_TOOLS = _HOME / "tools"
_POLICY = f"--signature-policy={_TOOLS}/etc/containers/policy.json"
_BASE = "localhost/capacity-exporter-base"
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
# The tools' defaults exceed the hard limits of some hosts.
LIMITS = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")


def environment() -> dict[str, str]:
    return {**os.environ, "PATH": f"{_TOOLS}/bin:{os.environ['PATH']}", "CONTAINERS_CONF": f"{_HOME}/containers.conf"}


def command(tool: str, *arguments: str) -> list[str]:
    return [f"{_TOOLS}/bin/{tool}", f"--root={_HOME}/storage", f"--runroot={_HOME}/run", *arguments]


def build(context: Path, tag: str) -> None:
    """Builds on the image that BASE_IMAGE names, or else on Debian from debootstrap."""
    _fetch_tools()
    base = os.environ.get("BASE_IMAGE") or _bootstrap()
    options = [f"--build-arg=BASE_IMAGE={base}", f"--tag={tag}", "--network=host", _POLICY, *LIMITS]
    print(_buildah("build", *options, str(context)))


def remove(tag: str) -> None:
    _buildah("rmi", "--force", tag)


def _buildah(*arguments: str) -> str:
    done = subprocess.run(command("buildah", *arguments), env=environment(), check=True, stdout=subprocess.PIPE)
    return done.stdout.decode().strip()


def _fetch_tools() -> None:
    async def fetch() -> None:
        records = await solve(["conda-forge"], ["buildah", "podman"], virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=_TOOLS, show_progress=False)

    config = _HOME / "containers.conf"
    if not config.exists():
        asyncio.run(fetch())
        config.write_text(f'[engine]\nhelper_binaries_dir = ["{_TOOLS}/lib/podman"]\nevents_logger = "none"\n')


def _bootstrap() -> str:
    if _BASE in _buildah("images", "--format={{.Name}}").split():
        return _BASE
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "root"
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
        # The build downloads through the host's network, so it must trust what the host trusts.
        (root / _BUNDLE.lstrip("/")).write_bytes(Path(ssl.get_default_verify_paths().cafile or _BUNDLE).read_bytes())
        container = _buildah("from", _POLICY, "scratch")
        _buildah("add", container, str(root), "/")
    variables = ["PATH=/usr/sbin:/usr/bin", f"SSL_CERT_FILE={_BUNDLE}", f"PIP_CERT={_BUNDLE}"]
    _buildah("config", *(f"--env={variable}" for variable in variables), container)
    _buildah("commit", "--rm", _POLICY, container, _BASE)
    return _BASE
