"""Compares `check`, `plan -f` and `pending` with what the real Kueue did in a saved case. Faults start with "wrong"."""

import json

from tests.conformance.queues.kueue import holds
from tests.support.checking import check_json, run_pending, run_plan
from tests.support.manifests import read_objects


def of_counts(status, expected):
    ours, theirs = (status["admittedJobs"], status["runnableJobs"]), (expected["admitted"], expected["running"])
    is_higher = any(mine > real for mine, real in zip(ours, theirs, strict=True))
    comparison = "equal" if ours == theirs else "higher" if is_higher else "lower"
    if not status["exact"]:
        return f"count: not exact, {comparison}"
    return "count: exact, equal" if ours == theirs else f"wrong count: exact, {comparison}"


def _of_plan(outcome, expected):
    """A job that has to wait may be Fits or Short, which only the end of every other job would settle."""
    real = "runs" if expected["running"] else "is stuck" if expected["admitted"] else "waits"
    said = "Fits, and waits" if outcome["verdict"] == "Fits" and outcome.get("waitingJobs") else outcome["verdict"]
    right = {"runs": ["Fits"], "is stuck": ["Short"], "waits": ["Short", "Fits, and waits"]}[real]
    return f"{'wrong ' * (said not in (*right, 'Tight'))}plan: {said} for a job that {real}"


def _job_of(found):
    return found["metadata"].get("namespace"), "job/" + found["metadata"].get("ownerReferences", [{}])[0].get(
        "name", ""
    )


def _of_earlier_jobs(listed, objects):
    states = {(group["namespace"], name): group["state"] for group in listed for name in group["names"]}
    lacking = {_job_of(pod) for pod in objects if pod["kind"] == "Pod" and not pod["spec"].get("nodeName")}
    for workload in (found for found in objects if found["kind"] == "Workload"):
        job = _job_of(workload)
        real = "waits" if not holds(workload, "Admitted") else "is stuck" if job in lacking else "runs"
        said, right = states.get(job, "nothing"), {"waits": ["Waiting", "Never"], "is stuck": ["Stuck"]}
        yield f"{'wrong ' * (said not in right.get(real, ['nothing']))}pending: {said} for a job that {real}"


def verdicts(folder):
    expected, cluster = json.loads((folder / "expected.json").read_text()), folder / "cluster.yaml"
    yield of_counts(check_json("--podspec", folder / "job.yaml", "--from", cluster)["status"], expected)
    yield _of_plan(json.loads(run_plan("-f", folder / "job.yaml", "--from", cluster, "-o", "json").stdout), expected)
    listed = json.loads(run_pending("-A", "--from", cluster, "-o", "json").stdout).get("queuedJobs", ())
    yield from _of_earlier_jobs(listed, read_objects(cluster))
