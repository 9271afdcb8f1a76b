"""Results in plain words."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ipr_mlflow.core.formats import counted, exact, hundredths, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.acceptance import Acceptance
from ipr_mlflow.evaluation.assessment.breakdowns import rules_out_shortfall
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.assessment.resampling import MIN_BLOCKS

# With enough rows any gap is beyond chance; smaller ones than these are called slight.
SLIGHT_COVERAGE_GAP = 0.01
SLIGHT_ERROR_GAP = 0.1
SLIGHT_SKILL = 0.02
SLIGHT_CORRECTION = 0.02
# A confidence interval that reaches this far leaves the question open.
USEFUL_SKILL = 0.05
CLEAR_ERROR_RATIO = 4 / 3
CLEAR_SHARE_WIDTH = 0.1
HEADLINE = (
    "reliability_corr",
    "reliability_rmse",
    "picp",
    "picp_raw",
    "outcome_rmse",
    "accept_share",
    "accept_precision",
)
RECALIBRATE = "Use evaluate --recalibrate."


class Finding(NamedTuple):
    """The top of the report is for readers who know no option, so only `how` may name one."""

    tone: Literal["good", "caution", "bad"]
    headline: str
    detail: str
    how: str = ""

    def __str__(self) -> str:
        return f"{self.headline}: {self.detail} {self.how}".rstrip()


def verdict(assessment: Assessment) -> list[str]:
    return [*map(str, findings(assessment))]


def findings(assessment: Assessment) -> list[Finding]:
    """Skill, coverage and the size of errors, then what failed, and what helps to decide."""
    if not assessment.error.known:
        return [_too_few(assessment)]
    main = [skill_finding, coverage_finding, error_size_finding, _weak_spots]
    for_decisions = [rule_finding, p_within_finding, _correction]
    found = [judge(assessment) for judge in main] + _failed_checks(assessment)
    found += [judge(assessment) for judge in for_decisions]
    return [finding for finding in found if finding]


def headline_metrics(metrics: dict[str, float]) -> list[str]:
    return [f"  {name:<18}{number(metrics[name])}" for name in HEADLINE if name in metrics]


def error_format(assessment: Assessment) -> Callable[[float], str]:
    return percent if assessment.relative else number


def _too_few(assessment: Assessment) -> Finding:
    return Finding(
        "caution",
        f"Too few {assessment.resampled} to judge",
        f"confidence intervals need at least {MIN_BLOCKS}, got {assessment.n_resampled}. "
        f"{_intervals_held(assessment)}, and {_mean_error(assessment)}.",
    )


def skill_finding(assessment: Assessment) -> Finding:
    skill, correlation, shares, units = assessment.skill, assessment.correlation, "", "It"
    if assessment.relative:
        # The correlation that is quoted is always the one that the run logs.
        correlation, units = assessment.measured["reliability_corr"], "In the target's units it"
        shares = "for errors as shares of the prediction, "
    detail = (
        f"{shares}its skill is {skill.text(hundredths)}, where a constant has 0. "
        f"{units} correlates {correlation.text(hundredths)} with the actual errors."
    )
    if assessment.has_skill:
        if skill.value < SLIGHT_SKILL:
            return Finding("caution", "The error estimate barely beats a constant one", detail)
        return Finding("good", "The error estimate beats a constant one", detail)
    if assessment.ranks_errors:
        detail += " It can still be used to rank rows."
    if assessment.misleads:
        return Finding(
            "bad",
            "The error estimate is clearly worse than a constant",
            f"{detail} Retrain, or try another method.",
        )
    if skill.high < -USEFUL_SKILL:
        detail += " That constant is these rows' own mean error, which no model knows beforehand."
    if skill.value > 0 and skill.high > USEFUL_SKILL:
        return _cannot_tell(assessment, "the error estimate beats a constant one", detail)
    return Finding("caution", "The error estimate shows no skill", detail)


def coverage_finding(assessment: Assessment) -> Finding:
    coverage, level = assessment.measured["picp"], assessment.confidence_level
    detail = f"{_intervals_held(assessment)}."
    slight = abs(coverage.value - level) < min(SLIGHT_COVERAGE_GAP, (1 - level) / 4)
    if coverage.high < level:
        if slight:
            return Finding("caution", "Coverage is slightly low", detail)
        return Finding(
            "bad", "Coverage is too low", f"{detail} Recalibrate on fresh rows.", RECALIBRATE
        )
    if coverage.low > level and not slight:
        detail += " They are safe, but may be wider than necessary."
        return Finding("caution", "Coverage is higher than it needs to be", detail)
    may_hardly_miss = 1 - coverage.high < (1 - level) / 10
    if may_hardly_miss or not rules_out_shortfall(coverage, level):
        return _cannot_tell(assessment, "coverage is right", detail)
    return Finding("good", "Coverage is right", detail)


def error_size_finding(assessment: Assessment) -> Finding:
    ratio = assessment.error_ratio
    if assessment.error.value == 0:
        return Finding(
            "caution",
            "Every prediction is exact",
            "check that the target varies, and that no column gives it away.",
        )
    detail = _mean_error(assessment)
    detail += f", a ratio of {ratio.text(hundredths)}." if ratio.known else "."
    slight = abs(ratio.value - 1) < SLIGHT_ERROR_GAP
    if not slight and (ratio.low > 1 or not assessment.expected_error):
        return Finding(
            "bad", "Errors are larger than expected", f"{detail} Recalibrate or retrain."
        )
    if not slight and ratio.high < 1:
        return Finding("caution", "Errors are smaller than expected", detail)
    if not 1 / CLEAR_ERROR_RATIO < ratio.low <= ratio.high < CLEAR_ERROR_RATIO:
        return _cannot_tell(assessment, "errors are as large as expected", detail)
    return Finding("good", "Errors are about as large as expected", detail)


def rule_finding(assessment: Assessment) -> Finding | None:
    if not (acceptance := assessment.acceptance) or not (review := acceptance.review):
        return None
    rule, precision = review.rule, review.precision
    goal, within = round_percent(rule.min_precision), f"within {tolerance_text(acceptance)}"
    if rule.threshold is None:
        # The rule's own message ends with the argument that would set a goal within reach.
        cause, argument, goal_in_reach = rule.message.partition(": ")[2].partition("min_precision=")
        return Finding("caution", "No row can skip review", cause.strip(), argument + goal_in_reach)
    if precision is None:
        detail = f"the goal is that {goal} of accepted rows are {within}, and none here is so sure."
        return Finding("caution", "None of these rows can skip review", detail)
    detail = (
        f"of the {counted(review.n_accepted, 'accepted rows')}, {precision.text(percent)} were "
        f"{within}. The goal is {goal}."
    )
    if precision.high < rule.min_precision:
        return Finding(
            "bad",
            "Accepted rows miss their goal",
            f"{detail} Recalibrate on fresh rows.",
            RECALIBRATE,
        )
    headline = f"{percent(review.share.value)} of rows can skip review"
    if precision.value >= rule.min_precision and rules_out_shortfall(precision, rule.min_precision):
        return Finding("good", headline, detail)
    return Finding(
        "caution", headline, f"{detail} These rows are too few to tell whether it is met."
    )


def p_within_finding(assessment: Assessment) -> Finding | None:
    if not (acceptance := assessment.acceptance):
        return None
    subject = "The chance of being close enough"
    detail = (
        f"the model predicted that {percent(acceptance.predicted)} of rows would be within "
        f"{tolerance_text(acceptance)}, and {acceptance.within.text(percent)} were."
    )
    if acceptance.gap < 0:
        detail += " Recalibrate on fresh rows."
        return Finding("bad", f"{subject} is too hopeful", detail, RECALIBRATE)
    if acceptance.gap > 0:
        return Finding("caution", f"{subject} is too cautious", detail)
    if acceptance.bins["gap"].any():
        worst = acceptance.bins.loc[acceptance.bins["gap"].abs().idxmax()]
        detail += f" But where it said {percent(worst.predicted)}, {percent(worst.within)} were."
        return Finding("caution", f"{subject} is calibrated only on average", detail)
    if not acceptance.within.high - acceptance.within.low <= CLEAR_SHARE_WIDTH:
        return _cannot_tell(assessment, f"{subject.lower()} is calibrated", detail)
    return Finding("good", f"{subject} is calibrated", detail)


def tolerance_text(acceptance: Acceptance) -> str:
    if acceptance.relative:
        return f"{round_percent(acceptance.tolerance)} of the prediction"
    return f"±{exact(acceptance.tolerance)}"


def _correction(assessment: Assessment) -> Finding | None:
    gain, metrics = assessment.correction, assessment.metrics
    if not (gain.low > 0 and gain.value >= SLIGHT_CORRECTION and assessment.error.value):
        return None
    return Finding(
        "good",
        "The corrected prediction is better",
        f"its typical error (RMSE) is {number(metrics['corrected_rmse'])} against the model's own "
        f"{number(metrics['outcome_rmse'])}, lower by {gain.text(percent)}.",
        "Ask for it with --corrected, or corrected=True.",
    )


def _cannot_tell(assessment: Assessment, claim: str, detail: str) -> Finding:
    return Finding("caution", f"Too few {assessment.resampled} to tell whether {claim}", detail)


def _weak_spots(assessment: Assessment) -> Finding | None:
    """Parts that fall short although the whole does not."""
    if assessment.measured["picp"].high < assessment.confidence_level:
        return None
    write, spots = error_format(assessment), []
    for line in assessment.by_expected_error.query("falls_short").itertuples():
        where = f"the expected error is {write(line.smallest)} to {write(line.largest)}"
        spots.append((line.coverage, line.rows, where))
    if assessment.by_group is not None:
        for line in assessment.by_group.query("falls_short").itertuples():
            spots.append((line.coverage, line.rows, f"{assessment.by_name} is {line.group}"))
    if not spots:
        return None
    coverage, rows, where = min(spots)
    others = (
        f", and it falls short in {counted(len(spots) - 1, 'other parts')}" if spots[1:] else ""
    )
    return Finding(
        "caution",
        "Coverage is uneven",
        f"it is {percent(coverage)} on the {counted(rows, 'rows')} where {where}{others}.",
    )


def _failed_checks(assessment: Assessment) -> list[Finding]:
    """Checks that fail under one headline are told once."""
    found: dict[str, Finding] = {}
    for outcome in assessment.checks:
        check, write = outcome.check, outcome.write
        detail = (
            f"{outcome.what} is {outcome.observed.text(write)}, where "
            f"{write(outcome.promised)} was expected. {check.remedy}"
        )
        if outcome.failed:
            found.setdefault(check.failure, Finding("bad", check.failure, detail, check.how))
    return list(found.values())


def _intervals_held(assessment: Assessment) -> str:
    return (
        f"{round_percent(assessment.confidence_level)} prediction intervals held "
        f"{assessment.measured['picp'].text(percent)} of {counted(assessment.n_rows, 'targets')}"
    )


def _mean_error(assessment: Assessment) -> str:
    write = error_format(assessment)
    of_what = " of the prediction" if assessment.relative else ""
    return (
        f"the mean error is {write(assessment.error.value)}{of_what} "
        f"where {write(assessment.expected_error)} was expected"
    )
