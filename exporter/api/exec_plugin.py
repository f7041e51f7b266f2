"""Runs a kubeconfig's credential plugin as client-go does.

The Python client's own runner uses another folder, takes a terminal on standard output for one on standard input,
and goes on without credentials when the plugin fails.
"""

from __future__ import annotations

import base64
import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import msgspec

from exporter.api.kubeconfig import Cluster, ExecConfig
from exporter.model.errors import InputError, shown
from exporter.model.redaction import MASK, redacted

_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"
_LIKE_A_SECRET = re.compile(r"(?=[\w.~+/=-]*\d)[\w.~+/=-]{12,}|[\w+/=-]{24,}")
_UNATTENDED_SECONDS = 300
_LONGEST_COMPLAINT = 300


class Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    def __repr__(self) -> str:
        return type(self).__name__


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: Credential


def _cluster_info(cluster: Cluster) -> dict[str, object]:
    info: dict[str, object] = msgspec.to_builtins(cluster)
    info.pop("extensions", None)
    if info.pop("certificate-authority", None):
        try:
            authority = Path(cluster.certificate_authority).read_bytes()
        except OSError as error:
            raise InputError(f"the file that certificate-authority names cannot be read: {error.strerror}") from None
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    return info | {
        "config": next(
            (extension.extension for extension in cluster.extensions if extension.name == _CONFIG_EXTENSION), None
        )
    }


def _complaint(plugin: ExecConfig, done: subprocess.CompletedProcess[bytes]) -> str:
    """What it wrote to standard error, less whatever it was given or gave, and whatever looks like a secret."""
    text = redacted((done.stderr or b"").decode(errors="replace"))
    given = (*(variable.value for variable in plugin.env), *(argument.rpartition("=")[2] for argument in plugin.args))
    for word in (*given, *re.findall(r'[^\s"]+', done.stdout.decode(errors="replace"))):
        text = text.replace(word, MASK) if len(word) > 5 else text
    text = " ".join(_LIKE_A_SECRET.sub(MASK, text).split())[:_LONGEST_COMPLAINT]
    return f"status {done.returncode}: {text}".removesuffix(": ")


def run_plugin(plugin: ExecConfig, cluster: Cluster) -> Credential:
    name = f"the credential plugin {shown(Path(plugin.command).name.partition(' ')[0])}"
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise InputError(f"{name} needs a terminal, and standard input is not one")
    spec = {"interactive": is_interactive} | (
        {"cluster": _cluster_info(cluster)} if plugin.provide_cluster_info else {}
    )
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=os.environ | variables,
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if sys.stderr.isatty() else subprocess.PIPE,  # it may show a link at which to log in
            timeout=None if is_interactive else _UNATTENDED_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} gave no answer in {_UNATTENDED_SECONDS} s") from None
    except ValueError:
        raise InputError(f"{name} has an invalid argument or environment variable") from None
    except OSError as error:
        raise InputError(" ".join(f"{name} cannot be run: {error.strerror}. {plugin.install_hint}".split())) from None
    if done.returncode:
        raise InputError(f"{name} failed ({_complaint(plugin, done)}); make `kubectl get nodes` work first")
    try:
        answer = msgspec.json.decode(done.stdout, type=_ExecCredential)
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"{name} printed no ExecCredential") from None
    found = answer.status
    if answer.api_version != plugin.api_version:
        raise InputError(f"{name} answered with an apiVersion other than {shown(plugin.api_version)}")
    if bool(found.client_certificate_data) != bool(found.client_key_data) or not (found.token or found.client_key_data):
        raise InputError(f"{name} gave neither a token nor a certificate with its key")
    return found
