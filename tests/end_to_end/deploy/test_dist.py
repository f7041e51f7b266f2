"""What `make dist` builds installs and runs outside the checkout."""

import re
import subprocess
import sys
import tarfile

import pytest
import yaml
from click.testing import CliRunner

import deploy.dist
from deploy.generate import DEPLOY, NAME, VERSION
from tests.end_to_end.deploy.cluster import install_operator_stand_ins
from tests.end_to_end.deploy.helm import helm, pod_of, release
from tests.support.binaries import binary
from tests.support.exporter import environment
from tests.support.manifests import parse_objects, read_objects
from tests.test_packaging import uv

ROOT = DEPLOY.parent
IMAGE = "registry.example.com:5000/team/exporter"
REPOSITORY = "https://github.com/Example/exporter"
ARCHIVE = f"{NAME}-{VERSION}.tgz"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    binary("helm")  # skips the test where there is none
    folder = tmp_path_factory.mktemp("dist")
    variables = (f"DIST={folder}", f"IMAGE={IMAGE}", f"REPOSITORY={REPOSITORY}")
    # The environment is in use by the other tests, so make must not sync it.
    subprocess.run(["make", "--old-file=env", "dist", *variables], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """The versions that the image installs."""
    path = tmp_path_factory.mktemp("locked") / "requirements.txt"
    uv("export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "--output-file", path)
    return path


def test_the_wheel_answers_in_a_fresh_environment(dist, locked, tmp_path):
    (wheel,) = dist.glob(f"*-{VERSION}-py3-none-any.whl")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", "--constraints", locked, wheel)
    (sample,) = tmp_path.glob("env/lib/*/site-packages/exporter/cli/sample")
    command = [tmp_path / "env/bin" / NAME, "check", "--from", sample, "--workload=deployment/web", "-n", "shop"]
    done = subprocess.run(command, cwd=tmp_path, env=environment({"PYTHONPATH": ""}), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "34\n"), done.stderr


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_the_image_needs_no_compiler(locked, tmp_path, processor):
    """Its base has none, so each dependency must have a wheel for the base's Python."""
    python = re.search(r"BASE_IMAGE=\S+/python:([\d.]+)", (ROOT / "Dockerfile").read_text())[1]
    platform = (f"--python-platform={processor}-manylinux_2_36", f"--python-version={python}", "--only-binary=:all:")
    uv("pip", "install", "--dry-run", "--python", sys.executable, "--target", tmp_path, *platform, "-r", locked)


def test_the_chart_installs_with_the_released_image_and_links_to_its_tag(dist, control_plane, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install_operator_stand_ins(control_plane)
    notes = release(control_plane, NAME, {"prometheusRule": {"enabled": True}}, chart=dist / ARCHIVE)

    (container,) = control_plane.api.get("Deployment", NAME, "ops")["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"{IMAGE}:{VERSION}"
    assert "WARNING" not in notes
    (rules,) = parse_objects(control_plane.kubectl("get", "prometheusrules", "-n=ops", "-o=yaml").stdout)
    alerts = [each for each in rules["spec"]["groups"][0]["rules"] if "alert" in each]
    assert {each["annotations"]["runbook_url"] for each in alerts} == {
        f"{REPOSITORY}/blob/v{VERSION}/docs/alerts.md#{each['alert'].lower()}" for each in alerts
    }
    links = re.findall(r"\S*(?:docs|deploy)/\S+", notes)
    assert links
    assert [each for each in links if not (ROOT / each.removeprefix(f"{REPOSITORY}/raw/v{VERSION}/")).is_file()] == []
    assert all(each.startswith(REPOSITORY) for each in links)
    with tarfile.open(dist / ARCHIVE) as archive:
        assert {f"{NAME}/LICENSE", f"{NAME}/crds/capacityprobes.yaml"} <= set(archive.getnames())


def test_install_yaml_installs_what_kustomize_does_with_the_released_image(dist, control_plane, monkeypatch):
    plane = control_plane
    monkeypatch.chdir(dist)
    for command in re.findall(r"^#   kubectl (.*)", (dist / "install.yaml").read_text(), re.MULTILINE):
        assert "PodSecurity" not in plane.kubectl(*command.split()).stderr

    (container,) = plane.api.get("Deployment", NAME, NAME)["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"{IMAGE}:{VERSION}"
    assert container["env"] == [{"name": "CAPACITY_EXPORTER_DISCOVER", "value": "true"}]
    plane.api.create_when_served(*read_objects(DEPLOY / "examples" / "small.yaml"))
    kustomized = plane.kubectl("kustomize", DEPLOY).stdout.replace(f"image: {NAME}:", f"image: {IMAGE}:")
    assert sorted(map(yaml.dump, read_objects(dist / "install.yaml"))) == sorted(
        map(yaml.dump, parse_objects(kustomized))
    )


DIGEST = f"sha256:{'0' * 64}"


@pytest.mark.usefixtures("helm_on_path")
@pytest.mark.parametrize(
    ("given", "named"), [("", f"{NAME}:{VERSION}"), ("a/b:110", "a/b:110"), (f"a/b:1@{DIGEST}", f"a/b@{DIGEST}")]
)
def test_the_chart_and_install_yaml_name_the_same_image(tmp_path, given, named):
    assert CliRunner().invoke(deploy.dist.main, [str(tmp_path), "--image", given]).exit_code == 0
    for objects in (
        read_objects(tmp_path / "install.yaml"),
        parse_objects(helm("template", tmp_path / ARCHIVE).stdout),
    ):
        assert pod_of(objects)["spec"]["containers"][0]["image"] == named


@pytest.mark.parametrize("flag", ["--image=ghcr.io/Example/exporter", "--repository=example/exporter"])
def test_a_name_that_would_not_work_builds_nothing(tmp_path, flag):
    assert CliRunner().invoke(deploy.dist.main, [str(tmp_path), flag]).exit_code == 2
    assert list(tmp_path.iterdir()) == []
