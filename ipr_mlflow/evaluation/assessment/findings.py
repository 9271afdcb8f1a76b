"""What an assessment shows, as findings. Each figure belongs to one of them."""

from ipr_mlflow.core.formats import exact, hundredths, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.acceptance import Acceptance
from ipr_mlflow.evaluation.assessment.checks import RECALIBRATE
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.assessment.promise import Promise, slight_gap
from ipr_mlflow.evaluation.assessment.segments import MIN_RATIO, MIN_ROWS, MIN_ROWS_TO_SEARCH
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.naming import listed
from ipr_mlflow.evaluation.resampling import MIN_BLOCKS

# With enough rows any gap is beyond chance; smaller ones than these are called slight.
SLIGHT_ERROR_GAP = 0.1
SLIGHT_SKILL = 0.02
SLIGHT_CORRECTION = 0.02
ERROR_SLACK = 0.05  # for the chance in the model's own calibration rows
# A confidence interval that reaches this far leaves the question open.
USEFUL_SKILL = 0.05
CLEAR_ERROR_RATIO = 4 / 3
CLEAR_SHARE_WIDTH = 0.1
MOST_NAMED = 3

TEST_MORE = "Test it on more rows.", "Use evaluate."


def accuracy(a: Assessment) -> Finding:
    subject = "Predictions" if a.target is None else f"Predictions of {a.target}"
    headline = f"{subject} are off by {a.write(a.error.value)} on average"
    explained = a.metrics["outcome_r2"]
    if explained > 0:
        headline += f", and explain {percent(explained)} of the variance"
    elif a.error.value and a.error.known:
        headline += ", and on these rows a constant would do as well"
    figures = {"error": a.error, "outcome_r2": Measured(explained)}
    return Finding(Verdict.NOTE, headline, figures=figures)


def coverage(a: Assessment) -> Finding:
    found, promise, level = a.measured["picp"], a.promise, a.confidence_level
    held, figures = f"{round_percent(level)} intervals held", {"picp": found}
    detail = f"{held} {percent(found.value)} of the targets."
    if promise.is_broken(found):
        return Finding(Verdict.FAILED, "Coverage is too low", detail, *RECALIBRATE, figures)
    if found.high < level:
        return Finding(Verdict.CAUTION, "Coverage is slightly low", detail, figures=figures)
    if found.low > level and found.value - level >= slight_gap(level):
        headline = "Coverage is higher than it needs to be"
        return Finding(Verdict.CAUTION, headline, detail, figures=figures)
    may_hardly_miss = 1 - found.high < (1 - level) / 10
    if may_hardly_miss or not promise.is_kept(found):
        detail = f"{held} {found.text(percent)} of the targets."
        if not found.known:
            detail += f" A verdict takes at least {MIN_BLOCKS} {a.resampled}."
        return _unknown(a, "coverage is right", detail, figures)
    return Finding(Verdict.PASSED, "Coverage is right", detail, figures=figures)


def skill(a: Assessment) -> Finding:
    found = a.measured["reliability_skill"]
    detail, figures = f"its skill is {number(found.value)}.", {"reliability_skill": found}
    if a.has_skill and found.value >= SLIGHT_SKILL:
        headline = "The error estimate beats a constant one"
        return Finding(Verdict.PASSED, headline, detail, figures=figures)
    if a.has_skill:
        headline = "The error estimate barely beats a constant one"
        return Finding(Verdict.CAUTION, headline, detail, figures=figures)
    if a.ranks_errors:
        detail += " It can still rank rows."
    if a.misleads:
        headline = "The error estimate is clearly worse than a constant"
        advice = "Retrain, or try another method.", "Use train --reliability."
        return Finding(Verdict.FAILED, headline, detail, *advice, figures)
    if found.high <= USEFUL_SKILL:
        return Finding(
            Verdict.CAUTION, "The error estimate shows no skill", detail, figures=figures
        )
    return _unknown(a, "the error estimate beats a constant one", detail, figures)


def error_size(a: Assessment) -> Finding:
    ratio = a.error_ratio
    if a.error.value == 0:
        remedy = "Check that the target varies, and that no column gives it away."
        return Finding(Verdict.CAUTION, "Every prediction is exact", remedy=remedy)
    detail = f"the model expected to be off by {a.write(a.expected_error)}."
    figures = {"error_ratio": ratio}
    slight = abs(ratio.value - 1) < SLIGHT_ERROR_GAP
    if not slight and (ratio.low > 1 + ERROR_SLACK or not a.expected_error):
        headline = "Errors are larger than expected"
        return Finding(Verdict.FAILED, headline, detail, *RECALIBRATE, figures)
    if not slight and ratio.high < 1 - ERROR_SLACK:
        return Finding(Verdict.CAUTION, "Errors are smaller than expected", detail, figures=figures)
    if not 1 / CLEAR_ERROR_RATIO < ratio.low <= ratio.high < CLEAR_ERROR_RATIO:
        return _unknown(a, "errors are as large as expected", detail, figures)
    return Finding(Verdict.PASSED, "Errors are about as large as expected", detail, figures=figures)


def worst_rows(a: Assessment) -> Finding:
    """Large errors are no fault where the model expects them."""
    if a.n_sampled < MIN_ROWS_TO_SEARCH or not a.error.known:
        return Finding(Verdict.UNKNOWN, f"Too few {a.resampled} to tell where the model is worst")
    if a.segments.empty:
        headline = f"No set of rows was shown to have {MIN_RATIO} times the mean error"
        return Finding(Verdict.UNKNOWN, headline)
    worst = a.segments.iloc[0]
    headline, detail = f"Errors are largest where {worst.segment}", hundredths(worst.ratio)
    figures = {"ratio": Measured(worst.ratio, worst.ratio_low, worst.ratio_high)}
    if worst.error > CLEAR_ERROR_RATIO * worst.expected_error:
        detail += " times the mean, which is more than the model expects."
        return Finding(Verdict.CAUTION, headline, detail, figures=figures)
    return Finding(Verdict.NOTE, headline, f"{detail} times the mean.", figures=figures)


def worst_groups(a: Assessment) -> Finding | None:
    """It reads out the top of their ranking, down to the last that is clearly above the mean."""
    if a.by_group is None:
        return None
    if (is_clear := a.by_group["less_reliable"]).any():
        names = [
            f"{x.group} ({a.write(x.error)}{'' if x.less_reliable else ', perhaps by chance'})"
            for x in a.by_group.loc[: is_clear[::-1].idxmax()].itertuples()
        ]
        headline = f"By {a.by_name}, errors are largest for {listed(names, MOST_NAMED)}"
        return Finding(Verdict.NOTE, headline)
    if a.by_group["ranked"].sum() < 2:
        headline = f"Too few rows to tell which {a.by_name} is worst"
        return Finding(Verdict.UNKNOWN, headline, f"that takes two of {MIN_ROWS} rows or more.")
    return Finding(Verdict.UNKNOWN, f"No {a.by_name} was shown to have clearly larger errors")


def uneven_coverage(a: Assessment) -> Finding | None:
    """Where all rows together fall short, it names only the groups or series that stand apart."""
    named = [] if a.by_group is None else [(f"for {a.by_name}", a.by_group, len(a.by_group))]
    others = [("where the expected error is", a.by_expected_error.assign(group=bin_names(a)))]
    if found := a.forecasts:
        named.append(("for series", found.by_series, found.n_series))
        others += [("at", found.by_horizon), ("for the", found.by_size)]
    tables = [(where, table) for where, table, _ in named] + others
    if coverage(a).failed:
        tables = [(where, table) for where, table, n in named if table["falls_short"].sum() < n / 2]
    parts = [
        f"{where} {x.group} ({percent(x.coverage)})"
        for where, table in tables
        for x in table.query("falls_short").itertuples()
    ]
    if not parts:
        return None
    advice = ("", "")
    if a.by_group is not None and a.by_group["falls_short"].any():
        advice = f"Calibrate each {a.by_name} by itself.", "Use train --calibrate-by."
    detail = f"it is too low {listed(parts, MOST_NAMED)}."
    return Finding(Verdict.CAUTION, "Coverage is uneven", detail, *advice)


def review_rule(a: Assessment) -> Finding | None:
    if not (acceptance := a.acceptance) or not (review := acceptance.review):
        return None
    rule, precision, figures = review.rule, review.precision, review.measured
    goal, within = round_percent(rule.min_precision), f"within {tolerance_text(acceptance)}"
    if rule.threshold is None:
        # The rule's own message ends with the argument that would set a goal within reach.
        cause, argument, goal_in_reach = rule.message.partition(": ")[2].partition("min_precision=")
        how = argument + goal_in_reach
        return Finding(Verdict.CAUTION, "No row can skip review", cause.strip(), how=how)
    if precision is None:
        detail = f"the goal is that {goal} of accepted rows are {within}, and none here is so sure."
        return Finding(Verdict.CAUTION, "None of these rows can skip review", detail)
    share = f"{percent(review.share.value)} of rows"
    were = f"{percent(precision.value)} were {within}, for a goal of {goal}."
    if precision.value >= rule.min_precision and Promise(rule.min_precision).is_kept(precision):
        headline = f"{share} can skip review"
        return Finding(Verdict.PASSED, headline, f"of those, {were}", figures=figures)
    detail = f"of the {share} that it accepts, {were}"
    if precision.high < rule.min_precision:
        headline = "The review rule misses its goal"
        return Finding(Verdict.FAILED, headline, detail, *RECALIBRATE, figures)
    if precision.value < rule.min_precision:
        headline = "The review rule missed its goal here, perhaps by chance"
        return Finding(Verdict.CAUTION, headline, detail, *TEST_MORE, figures)
    return _unknown(a, "the review rule meets its goal", detail, figures)


def p_within(a: Assessment) -> Finding | None:
    if not (acceptance := a.acceptance):
        return None
    subject, figures = "The chance of being close enough", {"within": acceptance.within}
    detail = (
        f"{percent(acceptance.within.value)} of rows were within {tolerance_text(acceptance)}, "
        f"where {percent(acceptance.predicted)} were expected."
    )
    if acceptance.gap < 0:
        return Finding(Verdict.FAILED, f"{subject} is too hopeful", detail, *RECALIBRATE, figures)
    if acceptance.gap > 0:
        return Finding(Verdict.CAUTION, f"{subject} is too cautious", detail, figures=figures)
    if acceptance.bins["gap"].any():
        worst = acceptance.bins.loc[acceptance.bins["gap"].abs().idxmax()]
        detail = f"where it said {percent(worst.predicted)}, {percent(worst.within)} of rows were."
        headline = f"{subject} is calibrated only on average"
        return Finding(Verdict.CAUTION, headline, detail, figures=figures)
    if not acceptance.within.high - acceptance.within.low <= CLEAR_SHARE_WIDTH:
        return _unknown(a, f"{subject.lower()} is calibrated", detail, figures)
    return Finding(Verdict.PASSED, f"{subject} is calibrated", detail, figures=figures)


def correction(a: Assessment) -> Finding | None:
    gain = a.correction
    if not (gain.low > 0 and gain.value >= SLIGHT_CORRECTION and a.error.value):
        return None
    return Finding(
        Verdict.NOTE,
        "The corrected prediction is better",
        f"its RMSE is lower by {percent(gain.value)}.",
        "Use the corrected prediction.",
        "Ask for it with --corrected.",
        {"correction": gain},
    )


def bin_names(a: Assessment) -> list[str]:
    ends = a.by_expected_error[["smallest", "largest"]].map(a.write).to_numpy()
    return [" to ".join(dict.fromkeys(pair)) for pair in ends]


def tolerance_text(acceptance: Acceptance) -> str:
    if acceptance.relative:
        return f"{round_percent(acceptance.tolerance)} of the prediction"
    return f"±{exact(acceptance.tolerance)}"


def _unknown(a: Assessment, claim: str, detail: str, figures: dict[str, Measured]) -> Finding:
    headline = f"Too few {a.resampled} to tell whether {claim}"
    return Finding(Verdict.UNKNOWN, headline, detail, *TEST_MORE, figures)
