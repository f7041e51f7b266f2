"""python -m tests.conformance.queues MANAGER CRDS [CASES [SEED]], with Kueue's program and its folder of CRDs."""

import json
import sys
from collections import Counter
from pathlib import Path

from tests.conformance.queues.generator import generate
from tests.conformance.queues.kueue import real_kueue
from tests.support.checking import check_json
from tests.support.manifests import write_objects

SAVED = Path("build/conformance/queues")


def judged(status, expected):
    ours, theirs = (status["admittedJobs"], status["runnableJobs"]), (expected["admitted"], expected["running"])
    is_higher = any(mine > real for mine, real in zip(ours, theirs, strict=True))
    comparison = "equal" if ours == theirs else "higher" if is_higher else "lower"
    return f"{'exact' if status['exact'] else 'not exact'}, {comparison}"


def main(manager, crds, cases=100, first_seed=0):
    tally = Counter()
    with real_kueue(Path(manager), Path(crds)) as kueue:
        for seed in range(int(first_seed), int(first_seed) + int(cases)):
            case, folder = generate(seed), SAVED / str(seed)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                kueue.load(case.cluster, case.earlier)
                write_objects(folder / "cluster.yaml", kueue.objects())
                job = write_objects(folder / "job.yaml", [case.job])
                status = check_json("--podspec", job, "--kubeconfig", kueue.plane.kubeconfig)["status"]
                expected = kueue.submit_copies(case.job)
            except TimeoutError as error:
                verdict = "did not settle"
                print(seed, error, flush=True)
            else:
                (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
                verdict = judged(status, expected)
                print(seed, verdict, expected["admitted"], expected["running"], flush=True)
            tally[verdict] += 1
            kueue.clear()
    print(dict(sorted(tally.items())), f"The cases are in {SAVED}.")
    return int(bool(tally["exact, higher"] or tally["exact, lower"]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
