"""The few findings with which the console, the run and the report open, and what to do next."""

from collections.abc import Sequence

from ipr_mlflow.evaluation.assessment import findings
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.finding import Finding, Verdict, gravest_first

# When coverage fails, the tails and the totals fail with it. These checks may tell why it does.
CAUSES = ("corrected_prediction", "unfamiliar")
USE_IT = Finding(
    Verdict.NOTE, "", remedy="Use it on rows like these.", how="Watch it with monitor."
)


def in_sentences(found: Sequence[Finding]) -> list[str]:
    """How good the model is, whether and on which rows it can be trusted, and what to do next."""
    advice = " ".join(finding.advice for finding in to_act_on(found))
    return [*(finding.sentence for finding in found), f"Next: {advice}"]


def main_findings(a: Assessment) -> list[Finding]:
    """Accuracy, coverage and skill are always told. The rest is told only if it found something."""
    coverage = findings.coverage(a)
    if not a.error.known:
        return [findings.accuracy(a), coverage, *a.own_intervals, *a.new_rows]
    checks = [found for name, found in a.checks.items() if name in CAUSES or not coverage.failed]
    others = [
        findings.error_size(a),
        findings.uneven_coverage(a),
        *checks,
        findings.p_within(a),
        findings.worst_groups(a) or (None if a.new_rows else findings.worst_rows(a)),
        findings.correction(a),
    ]
    quiet = (Verdict.PASSED, Verdict.UNKNOWN)
    told: list[Finding | None] = [findings.accuracy(a), coverage, *a.own_intervals, *a.new_rows]
    told += [findings.skill(a), findings.review_rule(a)]
    told += [found for found in others if found and found.verdict not in quiet]
    return [found for found in told if found]


def to_act_on(found: Sequence[Finding]) -> list[Finding]:
    """One finding for each remedy of a failure. Without a failure, the gravest with any advice."""
    advising = gravest_first(finding for finding in found if finding.advice)
    failures = {finding.advice: finding for finding in advising if finding.failed}
    return list(failures.values()) or advising[:1] or [USE_IT]
