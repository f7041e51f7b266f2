"""Files that must agree with each other."""

import re
from collections.abc import Iterator
from types import ModuleType

import pytest
import yaml

import deploy.generate
import grafana.generate
from deploy.generate import CHART, DEPLOY, VERSION
from tests.end_to_end.deploy.helm import only
from tests.end_to_end.deploy.promtool import promtool
from tests.support.manifests import Object, read_objects
from tests.test_docs import anchors

ROOT = DEPLOY.parent


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # see grafana/__init__.py
@pytest.mark.usefixtures("helm_on_path")
@pytest.mark.parametrize("generator", [deploy.generate, grafana.generate], ids=["deploy", "grafana"])
def test_generated_files_are_current(generator: ModuleType) -> None:
    stale = [path for path, content in generator.files().items() if path.read_text() != content]
    assert not stale, "run `make generate`"


def test_the_chart_the_job_and_the_changelog_name_this_version() -> None:
    stale = [path for path, content in deploy.generate.with_this_version().items() if path.read_text() != content]
    assert not stale, "run `make generate`"
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == VERSION
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == VERSION
    job = only(read_objects(DEPLOY / "examples" / "job.yaml"), "Job")
    assert job["spec"]["template"]["spec"]["containers"][0]["image"] == f"capacity-exporter:{VERSION}"


def rights(objects: list[Object]) -> set[tuple[str, str]]:
    rules = only(objects, "ClusterRole")["rules"]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def test_the_exporter_writes_only_status_and_events_and_the_job_only_lists() -> None:
    exporter = rights(read_objects(DEPLOY / "rbac.yaml"))
    listed = {resource for verb, resource in exporter if verb == "list"}
    others = {(verb, resource) for verb, resource in exporter if verb not in ("list", "watch")}
    statuses = {("patch", "capacityprobes/status"), ("patch", "capacityscenarios/status")}
    assert others == {("get", "capacityprobes"), ("create", "events"), *statuses}
    assert not listed & {"secrets", "configmaps", "*"}
    (rule,) = only(read_objects(DEPLOY / "rbac.yaml"), "Role")["rules"]
    assert (rule["resourceNames"], rule["verbs"]) == (["cluster-autoscaler-status"], ["list", "watch"])
    job = rights(read_objects(DEPLOY / "examples" / "job.yaml"))
    not_read_by_check = {"capacityprobes", "capacityscenarios", "poddisruptionbudgets"}
    assert job == {("list", resource) for resource in listed - not_read_by_check}


def test_every_field_of_the_crds_is_described() -> None:
    def undescribed(schema: Object, path: str) -> Iterator[str]:
        if not schema.get("description"):
            yield path
        for name, child in schema.get("properties", {}).items():
            yield from undescribed(child, f"{path}.{name}")
        if "items" in schema:
            yield from undescribed(schema["items"], f"{path}[]")

    found = {
        crd["spec"]["names"]["kind"]: list(undescribed(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""))
        for crd in read_objects(DEPLOY / "crd.yaml")
    }
    kinds = ("CapacityPool", "CapacityProbe", "CapacityScenario")
    assert found == {kind: [".metadata"] for kind in kinds}  # it may have no description


def test_promtool_accepts_the_rules() -> None:
    done = promtool("check", "rules", DEPLOY / "alerts.yaml")
    assert done.returncode == 0, done.stdout


def test_each_alert_has_a_runbook_entry_and_a_row_with_its_wait() -> None:
    page = (ROOT / "docs" / "alerts.md").read_text()
    rules = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"][0]["rules"]
    alerts = {rule["alert"]: rule for rule in rules if "alert" in rule}
    assert re.findall(r"^### (\w+)$", page, re.MULTILINE) == list(alerts)
    for name, rule in alerts.items():
        assert "runbook_url" not in rule["annotations"]  # the source does not know where it is hosted
        assert re.search(rf"^\| \[{name}\]\(#{name.lower()}\) \|.*\| {rule['for']} \|", page, re.MULTILINE)


def test_the_pages_that_the_chart_the_examples_and_the_security_policy_name_exist() -> None:
    files = [ROOT / "SECURITY.md", *(each for each in DEPLOY.rglob("*") if each.suffix in (".yaml", ".txt", ".tpl"))]
    links = {link for file in files for link in re.findall(r"(docs/\w+\.md)(?:#([\w-]+))?", file.read_text())}
    assert [(page, anchor) for page, anchor in links if anchor not in {"", *anchors(ROOT / page)}] == []
