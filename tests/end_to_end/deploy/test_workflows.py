"""The GitHub workflows, as far as they can be checked without GitHub."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deploy.generate import DEPLOY, VERSION
from tests.support.binaries import binary

ROOT = DEPLOY.parent
WORKFLOWS = sorted((ROOT / ".github" / "workflows").iterdir())
RELEASE = yaml.safe_load((ROOT / ".github" / "workflows" / "release.yml").read_text())


def test_actionlint_and_shellcheck_pass():
    command = [binary("actionlint"), f"-shellcheck={binary('shellcheck')}", *WORKFLOWS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_each_action_is_pinned_to_a_commit_and_names_its_version():
    actions = [each for path in WORKFLOWS for each in re.findall(r"uses: (?!\./)(.*)", path.read_text())]
    assert actions
    assert [each for each in actions if not re.fullmatch(r"[\w/-]+@[0-9a-f]{40} # v\d+\.\d+\.\d+", each)] == []


def test_only_the_job_that_publishes_may_write_and_it_waits_for_the_tests():
    writers = []
    for workflow in (yaml.safe_load(path.read_text()) for path in WORKFLOWS):
        for name, job in workflow["jobs"].items():
            writers += [name] * ("write" in job.get("permissions", workflow["permissions"]).values())
    assert writers == ["publish"]
    assert RELEASE["jobs"]["publish"]["needs"] == ["names", "test"]


@pytest.mark.parametrize(
    ("tag", "status", "outputs"),
    [
        (f"v{VERSION}", 0, [f"version={VERSION}", "image=ghcr.io/my-team/exporter", "charts=ghcr.io/my-team/charts"]),
        (f"v{VERSION}1", 1, []),
    ],
)
def test_the_tag_must_be_the_version_and_the_names_come_from_the_repository(tmp_path, tag, status, outputs):
    (script,) = (step["run"] for step in RELEASE["jobs"]["names"]["steps"] if "run" in step)
    output = tmp_path / "output"
    output.touch()
    variables = {"GITHUB_REF_NAME": tag, "GITHUB_REPOSITORY": "My-Team/Exporter", "GITHUB_OUTPUT": str(output)}
    variables["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), os.defpath))
    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, env=variables, capture_output=True)
    assert (done.returncode, output.read_text().split()) == (status, outputs)
