"""What a snapshot of a real cluster keeps about the pods that other projects' controllers move and update."""

from tests.scenarios.test_argo_rollouts import WIDE_START, revision, web
from tests.support.checking import run_plan
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import definition, node
from tests.support.planning import nodes
from tests.trials.test_operators import MEMBERS, STRICT, annotated


def saved(plane, tmp_path):
    path = tmp_path / "snapshot.json"
    assert run("snapshot", "--kubeconfig", plane.kubeconfig, "-o", path).returncode == 0
    return path


def test_a_budgets_annotation(control_plane, tmp_path):
    control_plane.api.load([*nodes(2), *MEMBERS, annotated(STRICT)])
    result = run_plan("--from", saved(control_plane, tmp_path), "--drain", "n0")
    assert (result.exit_code, "an operator is expected" in result.stdout) == (0, True), result.output


def test_the_step_of_a_rollout(start_control_plane, tmp_path):
    plane, crd = start_control_plane(), definition("Rollout", "argoproj.io/v1alpha1", "Namespaced")
    plane.install_crd(write_objects(tmp_path / "crd.yaml", [crd]))
    plane.api.create_when_served(web("v2", 4, WIDE_START, currentStepIndex=2))
    plane.api.load([node("n0", "6"), *revision("v1", 2), *revision("v2", 2)])
    release = write_objects(tmp_path / "release.yaml", [web("v2", 4, WIDE_START)])
    result = run_plan("--from", saved(plane, tmp_path), "-f", release)
    assert result.exit_code == 0, result.output
