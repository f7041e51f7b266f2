"""python -m tests.conformance.queues MANAGER CRDS [CASES [SEED]], with Kueue's program and its folder of CRDs."""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from tests.conformance.queues.generator import generate
from tests.conformance.queues.judge import of_counts, verdicts
from tests.conformance.queues.kueue import real_kueue
from tests.support.checking import check_json
from tests.support.manifests import write_objects

SAVED = Path("build/conformance/queues")
_SECONDS_UNTIL_STUCK = 30


def _record(kueue, seed, folder):
    """Return the verdict on the count that `check` gives through the API server."""
    case = generate(seed)
    folder.mkdir(parents=True, exist_ok=True)
    kueue.load(case.cluster, case.earlier)
    write_objects(folder / "cluster.yaml", kueue.objects())
    job = write_objects(folder / "job.yaml", [case.job])
    status = check_json("--podspec", job, "--kubeconfig", kueue.plane.kubeconfig)["status"]
    expected = kueue.submit_copies(case.job)
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
    return of_counts(status, expected)


def main(manager, crds, cases=100, first_seed=0):
    tally, recorded = Counter(), []
    with real_kueue(Path(manager), Path(crds)) as kueue:
        for seed in range(int(first_seed), int(first_seed) + int(cases)):
            try:
                verdict = _record(kueue, seed, SAVED / str(seed))
                recorded.append(seed)
            except TimeoutError:
                verdict = "did not settle"
            print(seed, verdict, flush=True)
            tally[f"live, {verdict}"] += 1
            kueue.clear()
    time.sleep(_SECONDS_UNTIL_STUCK)
    for seed in recorded:
        tally.update(found := list(verdicts(SAVED / str(seed))))
        for fault in (verdict for verdict in found if verdict.startswith("wrong")):
            print(seed, fault)
    print(*(f"{count:5} {verdict}" for verdict, count in sorted(tally.items())), f"The cases are in {SAVED}.", sep="\n")
    return int(any("wrong" in verdict for verdict in tally))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
