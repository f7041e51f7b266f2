"""Finds the API server and the credentials for it."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.incluster_config import SERVICE_TOKEN_FILENAME, InClusterConfigLoader
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from exporter.model.errors import InputError

_CONNECTIONS = 48  # a watch per kind, and a few to spare


def _exists(paths: str) -> bool:
    return any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path)


@contextmanager
def _client_errors() -> Iterator[list[str]]:
    """The client only logs a credential plugin's failure, on the root logger. This collects it instead."""
    errors: list[str] = []
    thread = threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            errors.append(" ".join(record.getMessage().split()))
        return record.thread != thread

    logging.root.addFilter(divert)
    try:
        yield errors
    finally:
        logging.root.removeFilter(divert)


@dataclass(frozen=True)
class Login:
    """In order: `kubeconfig`, $KUBECONFIG, the pod's service account, ~/.kube/config."""

    kubeconfig: str | None = None
    context: str | None = None
    in_cluster: bool = False

    def load(self) -> Any:
        """A client configuration, read afresh so that rotated credentials are picked up."""
        configuration = Configuration(host="")  # the default host is localhost
        configuration.disable_compression = False
        paths = self.kubeconfig or os.environ.get("KUBECONFIG", "")
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not (self.context or _exists(paths))
        if not self.kubeconfig and (self.in_cluster or in_pod):
            _load_service_account(configuration)
        else:
            self._load_kubeconfig(configuration, paths or "~/.kube/config")
        configuration.retries = False
        configuration.keep_alive = True
        configuration.connection_pool_maxsize = _CONNECTIONS
        return configuration

    def _load_kubeconfig(self, configuration: Any, paths: str) -> None:
        if not _exists(paths):
            raise InputError(f"no kubeconfig at {paths}; pass --kubeconfig, set KUBECONFIG, or run in a cluster")
        try:
            merger = KubeConfigMerger(paths)
            merged = merger.config
            # As in kubectl the first file's context wins; the client would take the last's, and so another cluster.
            current = next(filter(None, (each.get("current-context") for each in merger.config_files.values())), None)
            loader = KubeConfigLoader(merged, self.context or current, config_base_path=None)
            with _client_errors() as errors:
                loader.load_and_set(configuration)
            name = loader.current_context["context"].get("user")
            user = merged["users"].get_with_name(name, safe=True) if merged.safe_get("users") else None
            cluster = merged["clusters"].get_with_name(loader.current_context["context"]["cluster"])["cluster"]
            configuration.disable_compression = cluster.safe_get("disable-compression") is True
        # The client has no validation: a file of the wrong shape fails with whatever Python raises.
        except (ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(f"cannot use kubeconfig {paths}: {' '.join(str(error).split())}") from error
        if not configuration.host:
            raise InputError(f"cannot use kubeconfig {paths}: its cluster has no server")
        uses_plugin = user is not None and "exec" in (user.safe_get("user") or ())
        if uses_plugin and not (configuration.api_key or configuration.cert_file):
            cause = "; ".join(errors)[:300]
            raise InputError(f"the credential plugin in {paths} failed ({cause}); make `kubectl get nodes` work first")


def _load_service_account(configuration: Any) -> None:
    folder = Path(os.environ.get("CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR") or Path(SERVICE_TOKEN_FILENAME).parent)
    try:
        InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt")).load_and_set(configuration)
    except (ConfigException, OSError) as error:
        raise InputError(
            f"cannot use the pod's service account: {error} Mount its token, or pass --kubeconfig"
        ) from error
