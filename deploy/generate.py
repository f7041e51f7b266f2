"""Renders the plain manifests and the rules file from the chart, which is their only source. Needs helm on PATH."""

import json
import re
import subprocess
import textwrap
import tomllib
from pathlib import Path

import yaml

from exporter.model.crd_fields import fields_of

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "chart"
NAME = "capacity-exporter"
VERSION: str = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]
HEADER = "# Generated from deploy/chart by `make generate`. Do not edit.\n"

_HELM_ONLY = re.compile(r"^(# Source: | *helm\.sh/chart: | *app\.kubernetes\.io/managed-by: ).*\n", re.MULTILINE)
_NAMED_VERSION = re.compile(rf'(^version: |^appVersion: "|{NAME}:)\d+\.\d+\.\d+', re.MULTILINE)
_TEMPLATES = {
    "rbac.yaml": "rbac.yaml",
    "user-roles.yaml": "user-roles.yaml",
    "priorityclass.yaml": "priorityclass.yaml",
    "config.yaml": "config.yaml",
    "deployment.yaml": "deployment.yaml",
    "service.yaml": "service.yaml",
    "monitoring/servicemonitor.yaml": "servicemonitor.yaml",
    "monitoring/prometheusrule.yaml": "prometheusrule.yaml",
}


def render(template: str, *settings: str) -> str:
    """One of the chart's templates, without the marks of a Helm release. `settings` are as for `helm --set-string`."""
    command = ["helm", "template", NAME, str(CHART), f"--namespace={NAME}"]
    command += [f"--show-only=templates/{template}", "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true"]
    command += [f"--set-string={setting}" for setting in settings]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return _HELM_ONLY.sub("", text).removeprefix("---\n").replace("\n\n---", "\n---").rstrip() + "\n"


def rules(*settings: str) -> str:
    """The PrometheusRule's spec, which is a rules file. Cut out as text, to keep its comments."""
    return textwrap.dedent(render("prometheusrule.yaml", *settings).partition("\nspec:\n")[2])


def with_this_version() -> dict[Path, str]:
    """The files that people edit and that name the release, with the version that pyproject.toml gives."""
    paths = (CHART / "Chart.yaml", DEPLOY / "examples/job.yaml", DEPLOY / "../README.md", DEPLOY / "../docs/install.md")
    return {path: _NAMED_VERSION.sub(rf"\g<1>{VERSION}", path.read_text()) for path in paths}


def files() -> dict[Path, str]:
    """Every generated file's path and content."""
    texts = {name: render(template) for name, template in _TEMPLATES.items()}
    crds = (CHART / "crds" / f"capacity{name}.yaml" for name in ("probes", "scenarios", "pools"))
    texts["crd.yaml"] = "---\n".join(each.read_text() for each in crds)
    texts["alerts.yaml"] = rules()
    schemas = {
        each["spec"]["names"]["kind"]: list(fields_of(each["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))
        for each in yaml.safe_load_all(texts["crd.yaml"])
    }
    by_which_old_crds_show = {DEPLOY.parent / "exporter/api/crd_fields.json": json.dumps(schemas, indent=1) + "\n"}
    return {DEPLOY / name: HEADER + text for name, text in texts.items()} | by_which_old_crds_show


if __name__ == "__main__":
    for generate in (with_this_version, files):  # the manifests take the version from the chart
        for path, content in generate().items():
            path.write_text(content)
