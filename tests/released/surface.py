"""Lists what the product offers, one fact to a line. A later release may add lines, and may lose none."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import click
import yaml

from exporter.cli.main import main
from tests.support.exporter import Exporter, run
from tests.support.manifests import read_objects
from tests.support.web import fetch

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ZONE = "topology.kubernetes.io/zone"

_DATA_MAPS = ("requests", "largestRequests", "free", "groups", "failover")  # their keys are data, and not names
_SCHEMA_FACTS = ("type", "format", "default", "minimum", "minLength", "maxLength", "maxItems", "pattern")


def commands() -> Iterator[str]:
    for name, command in {"capacity-exporter": main, **main.commands}.items():
        yield f"command {name}"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            takes = "no value" if option.is_flag else "repeated values" if option.multiple else "a value"
            yield from (f"flag {name} {flag} takes {takes}" for flag in option.opts)
            subject = f"flag {name} {option.opts[-1]}"
            yield from (f"{subject} may be {choice}" for choice in getattr(option.type, "choices", ()))
            if option.envvar:
                yield f"{subject} is also {option.envvar}"
            if isinstance(option.default, str | int | float) and not option.is_flag:
                yield f"{subject} defaults to {option.default}"


def exit_statuses(release: Path) -> Iterator[str]:
    check = "check --workload deployment/web -n shop"
    for line in (
        check,
        f"{check} --min 34",
        f"{check} --min 35",
        f"{check} --required",
        f"{check} --required --survive {ZONE}",
        f"{check} --required --survive no-such-key",
        f"{check} --max-limit 1 --min 34",
        f"{check} --add-nodes no-such-node:1",
        "check --workload deployment/cache -n shop",
        "check --workload deployment/cache -n shop --required",
        "check --workload deployment/missing",
        "check",
        "serve --listen nowhere",
    ):
        yield f"exit {run(*line.split(), '--from', release / 'snapshot.json').returncode} from {line}"
    for line in ("--version", "--help", "snapshot", "no-such-command"):
        yield f"exit {run(line).returncode} from {line}"


def _json_keys(value: object, path: str) -> Iterator[str]:
    yield f"{path} is {'null' if value is None else type(value).__name__}"
    if isinstance(value, dict):
        is_data = path.rpartition(".")[2] in _DATA_MAPS
        for key, item in value.items():
            yield from _json_keys(item, f"{path}.{'*' if is_data else key}")
    elif isinstance(value, list):
        for item in value:
            yield from _json_keys(item, f"{path}[]")


def check_json(release: Path) -> Iterator[str]:
    everything = f"--explain --group-by {ZONE} --survive {ZONE} --add-nodes worker-c1:2"
    probes = read_objects(release / "cluster" / "5-probes.yaml")
    for probe in (each for each in probes if each["metadata"]["name"] != "typo"):
        flags = ("--from", release / "snapshot.json", "--podspec", "-", "-o", "json", *everything.split())
        yield from _json_keys(json.loads(run("check", *flags, stdin=json.dumps(probe)).stdout), "json check ")


def served(release: Path) -> Iterator[str]:
    """The routes, their JSON and the series, from the release's own snapshot and probes."""
    with Exporter("--from", release / "snapshot.json", release / "cluster" / "5-probes.yaml") as exporter:
        exporter.wait_until_ready()
        exporter.process.wait_until(
            lambda: len(exporter.metrics().series("capacity_probe_failover_instances")) == 2, "survive"
        )
        for path in ("/", "/healthz", "/readyz", "/metrics", "/probes/shop/web", "/probes/shop/missing"):
            response = fetch(exporter.url + path)
            yield f"route {path} gives {response.status} {response.headers['Content-Type'].partition(';')[0]}"
        for path in ("/api/v1/probes", "/api/v1/probes/shop/web", "/api/v1/probes/dev/typo"):
            yield from _json_keys(json.loads(fetch(exporter.url + path).data), f"json {path} ")
        for probe in json.loads(fetch(f"{exporter.url}/api/v1/probes").data)["probes"]:
            yield f"json state of {probe['namespace']}/{probe['name']} is {probe['state']}"
        metrics = exporter.metrics()
    yield from (f"series {name} is a {kind}" for name, kind in re.findall(r"# TYPE (capacity\S+) (\S+)", metrics.text))
    for sample in (each for each in metrics.samples if each.name.startswith("capacity_")):
        yield f"series {sample.name} has exactly the labels {{{','.join(sorted(sample.labels))}}}"
        for label in sample.labels.keys() & {"reason", "resource", "unit", "source", "severity", "result", "kind"}:
            yield f"series {sample.name} has {label}={sample.labels[label]!r}"


def _schema(schema: dict, path: str) -> Iterator[str]:
    yield from (f"{path} has {fact} {schema[fact]}" for fact in _SCHEMA_FACTS if fact in schema)
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    for validation in schema.get("x-kubernetes-validations", ()):  # where a rule has taken an enum's place
        for field, values in re.findall(r"\|\| self\.(\w+) in \[(.*)\]$", validation["rule"]):
            yield from (f"{path}.{field} may be {value}" for value in re.findall(r"\w+", values))
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        yield f"{path} keeps unknown fields"
    if "properties" in schema:
        yield f"{path} requires exactly {sorted(schema.get('required', []))}"
    for name, child in schema.get("properties", {}).items():
        yield from _schema(child, f"{path}.{name}")
    for key, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if key in schema:
            yield from _schema(schema[key], path + suffix)


def custom_resources() -> Iterator[str]:
    for crd in read_objects(DEPLOY / "crd.yaml"):
        spec = crd["spec"]
        for version in (each for each in spec["versions"] if each["served"]):
            subject = f"crd {spec['group']}/{version['name']} {spec['names']['kind']}"
            yield f"{subject} is {spec['scope']}"
            yield from (
                f"{subject} is called {name}" for name in (spec["names"]["plural"], *spec["names"]["shortNames"])
            )
            yield from (f"{subject} has the column {each['name']}" for each in version["additionalPrinterColumns"])
            yield from _schema(version["schema"]["openAPIV3Schema"], f"crd {spec['names']['kind']}")


def alerts() -> Iterator[str]:
    for group in yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]:
        for rule in group["rules"]:
            subject = f"alert {rule['alert']}" if "alert" in rule else f"recording rule {rule['record']}"
            yield subject
            yield from (f"{subject} has the label {name}" for name in rule.get("labels", ()))
            yield from (f"{subject} has the annotation {name}" for name in rule.get("annotations", ()))
    for path in (ROOT / "grafana").glob("*.json"):
        yield f"dashboard {json.loads(path.read_text())['uid']}"


def chart_values() -> Iterator[str]:
    values = yaml.safe_load((DEPLOY / "chart" / "values.yaml").read_text())
    yield from (line for key, value in values.items() for line in _json_keys(value, f"value {key}"))


def surface(release: Path) -> set[str]:
    """`release` is the folder whose snapshot and probes are asked about."""
    parts = commands(), exit_statuses(release), check_json(release), served(release)
    return set().union(*parts, custom_resources(), alerts(), chart_values())
