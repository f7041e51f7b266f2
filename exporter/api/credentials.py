"""Chooses between the kubeconfigs and the pod's service account."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kubernetes.config.incluster_config import SERVICE_TOKEN_FILENAME

from exporter.api.access import Access
from exporter.api.kubeconfig import Cluster, Context, Kubeconfig, User, existing
from exporter.model.errors import InputError

_DEFAULT_PATH = "~/.kube/config"


@dataclass
class Login:
    """Finds credentials as kubectl does: `kubeconfig`, $KUBECONFIG, ~/.kube/config, then the service account."""

    kubeconfig: str | None = None
    context: str | None = None
    in_cluster: bool = False
    prefers_service_account: bool = False  # to ~/.kube/config, as the exporter does
    warning: str = field(default="", init=False)  # where kubectl would have chosen otherwise
    _first_context: str = field(default="", init=False)

    def load(self) -> Access:
        """Read afresh, so that rotated credentials are picked up."""
        if self.in_cluster and not self.kubeconfig:
            return _service_account()
        named = self.kubeconfig or os.environ.get("KUBECONFIG", "")
        paths = named or _DEFAULT_PATH
        files = existing(paths)
        may_use_account = "KUBERNETES_SERVICE_HOST" in os.environ and not (self.kubeconfig or self.context)
        if may_use_account and not named and self.prefers_service_account:
            if files:
                self.warning = (
                    f"using the pod's service account, and not {paths} as kubectl would; set KUBECONFIG for that"
                )
            return _service_account()
        if not (files or may_use_account):
            raise InputError(f"no kubeconfig at {paths}; pass --kubeconfig, set KUBECONFIG, or run in a cluster")
        try:
            config = Kubeconfig(files)
            if not (config.is_empty and may_use_account):
                # `kubectl config use-context` in another terminal must not move a running exporter to another cluster.
                context = config.context(
                    self._first_context if self._first_context in config.contexts else self.context
                )
                self._first_context = context.name
                access, user = Access(replace(context, namespace=context.namespace or _own_namespace())), context.user
                if access.server.startswith("http:") and (
                    user.token or user.token_file or user.plugin or user.username
                ):
                    self.warning = "the kubeconfig's server is not https, so as with kubectl no credentials are sent"
                return access
        except InputError as error:
            raise InputError(f"cannot use kubeconfig {paths}: {error}") from None
        return _service_account()


def _account_folder() -> Path:
    return Path(os.environ.get("CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR") or Path(SERVICE_TOKEN_FILENAME).parent)


def _own_namespace() -> str:
    """The namespace of the pod that we run in, which kubectl uses where no context names one. Elsewhere, default."""
    with suppress(OSError):
        if "KUBERNETES_SERVICE_HOST" in os.environ and (_account_folder() / "token").is_file():
            return os.environ.get("POD_NAMESPACE") or (_account_folder() / "namespace").read_text().strip() or "default"
    return "default"


def _service_account() -> Access:
    folder = _account_folder()
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{name}", "") for name in ("HOST", "PORT"))
    try:
        if not (host and port):
            raise InputError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set")
        server = f"https://{f'[{host}]' if ':' in host else host}:{port}"
        cluster = Cluster(server, certificate_authority=str(folder / "ca.crt"))
        return Access(Context("", cluster, User(token_file=str(folder / "token")), _own_namespace()))
    except InputError as error:
        raise InputError(
            f"cannot use the pod's service account in {folder}: {error}. Mount its token, or pass --kubeconfig"
        ) from None
