"""The figures of a conformance run."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence

from tests.conformance.trial import Trial


def summarise(trials: Sequence[Trial]) -> str:
    exact = [trial for trial in trials if trial.answer.exact]
    inexact = [trial for trial in trials if not trial.answer.exact]
    gaps = [trial.answer.total - trial.verdict.total for trial in inexact]
    refusers = Counter(trial.verdict.refused_by for trial in trials)
    causes = Counter(cause for trial in inexact for cause in {_general(text) for text in trial.answer.inexact_because})
    rows = [
        ("Cases", len(trials)),
        ("  with an answer above zero", sum(trial.verdict.total > 0 for trial in trials)),
        *((f"  ended by {refuser}", count) for refuser, count in refusers.most_common()),
        ("  copies that the scheduler placed", sum(trial.verdict.total for trial in trials)),
        (f"Marked exact ({len(exact) / max(len(trials), 1):.1%})", len(exact)),
        ("  split compared too", sum(trial.split_compared for trial in exact)),
        ("  message compared too", sum(trial.message_compared for trial in exact)),
        ("  disagreements", sum(bool(trial.disagreements()) for trial in exact)),
        ("Marked not exact", len(inexact)),
        ("  equal to the scheduler's total", sum(gap == 0 for gap in gaps)),
        ("  lower", sum(gap < 0 for gap in gaps)),
        ("  higher", sum(gap > 0 for gap in gaps)),
        ("  with an upper bound below the scheduler's total", sum(bool(trial.disagreements()) for trial in inexact)),
        *((f"  because: {cause}", count) for cause, count in causes.most_common()),
    ]
    lines = [f"{count:6}  {label}" for label, count in rows]
    if placed := [trial for trial in inexact if trial.verdict.total]:
        for what, ratios in (
            ("count", sorted(trial.answer.total / trial.verdict.total for trial in placed)),
            ("upper bound", sorted(trial.answer.at_most / trial.verdict.total for trial in placed)),
        ):
            spread = f"least {ratios[0]:.0%}, median {statistics.median(ratios):.0%}, most {ratios[-1]:.0%}"
            lines.append(f"        the {what} against the scheduler's total, where not exact: {spread}")
    lines.append(f"\n{'Rule':24}{'cases':>8}{'above 0':>9}{'exact':>7}")
    for rule in sorted({rule for trial in trials for rule in trial.case.rules}):
        mixed = [trial for trial in trials if rule in trial.case.rules]
        above_zero, marked = sum(t.verdict.total > 0 for t in mixed), sum(t.answer.exact for t in mixed)
        lines.append(f"{rule:24}{len(mixed):8}{above_zero:9}{marked:7}")
    return "\n".join(lines)


def _general(cause: str) -> str:
    return re.sub(r"\"[^\"]*\"|'[^' ]*'", "...", cause)
