"""The sentences with which each section of the report opens."""

from collections.abc import Sequence

import pandas as pd

from ipr_mlflow.core.formats import counted, hundredths, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.breakdowns import rules_out_shortfall, worst_first
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.assessment.segments import MIN_RATIO, MIN_ROWS, MIN_ROWS_TO_SEARCH
from ipr_mlflow.evaluation.report.wording import (
    CLEAR_ERROR_RATIO,
    coverage_finding,
    error_format,
    error_size_finding,
    findings,
    p_within_finding,
    rule_finding,
)

MAX_NAMED = 5


def overall(a: Assessment) -> str:
    """The whole report in one sentence."""
    subject = "Predictions" if a.target is None else f"Predictions of {a.target}"
    error = error_format(a)(a.error.value)
    start = f"{subject} are off by {error} on average"
    intervals = f"their {round_percent(a.confidence_level)} intervals"
    coverage = a.measured["picp"]
    held = f"held {percent(coverage.value)} of the true values"
    if coverage.high < a.confidence_level:
        return f"{start}, and {intervals} are too narrow: they {held}."
    if not rules_out_shortfall(coverage, a.confidence_level):
        start += f", and {intervals} {held}, on too few {a.resampled} to be sure of them"
    else:
        start += f", and {intervals} are wide enough: they {held}"
    faults = [finding.headline for finding in findings(a) if finding.tone == "bad"]
    return f"{start}, but {faults[0][0].lower()}{faults[0][1:]}." if faults else f"{start}."


def error_size(a: Assessment) -> str:
    write, bins = error_format(a), a.by_expected_error
    answer = f"{error_size_finding(a).headline}."
    if len(bins) == 1:
        return f"{answer} Rows do not differ in their expected error."
    first, last = bins.iloc[0], bins.iloc[-1]
    return (
        f"{answer} The most reliable rows are off by {write(first.error)} where "
        f"{write(first.expected_error)} was expected, and the least reliable by "
        f"{write(last.error)} where {write(last.expected_error)} was."
    )


def coverage(a: Assessment) -> str:
    answer = (
        f"{coverage_finding(a).headline}. At the level of {round_percent(a.confidence_level)}, "
        f"{percent(a.metrics['picp'])} of the targets fell inside their interval, "
        f"{percent(a.metrics['miss_below'])} below and {percent(a.metrics['miss_above'])} above."
    )
    short = a.by_level.query("falls_short and level != @a.confidence_level")["level"]
    if short.empty:
        return answer
    return f"{answer} Intervals hold too few at {_listed([*map(round_percent, short)])}."


def least_reliable_groups(a: Assessment) -> str:
    assert a.by_group is not None
    write, by_error = error_format(a), a.by_group.sort_values("error", ascending=False)
    overall_error = f"a mean error of {write(a.error.value)} for all rows"

    def named(groups: pd.DataFrame) -> str:
        return _listed([f"{x.group} (off by {write(x.error)})" for x in groups.itertuples()])

    if len(clear := by_error.query("less_reliable")):
        return f"Predictions are least reliable for {named(clear)}, against {overall_error}."
    large = by_error[by_error["rows"] >= MIN_ROWS]
    if len(large) < 2:
        return f"Too few rows to tell: that takes two groups of {MIN_ROWS} rows or more."
    return (
        f"None clearly stands out. Predictions were least reliable for {named(large.head(1))}, "
        f"against {overall_error}, but that gap is small or could be chance."
    )


def groups(a: Assessment) -> str:
    table = worst_first(a.by_group)
    counts, all_groups = table["standing"].value_counts(), counted(len(table), "groups")
    failing = [f"{x.group} ({percent(x.coverage)})" for x in table.itertuples() if x.falls_short]
    if failing:
        answer = f"Coverage is too low in {len(failing)} of {all_groups}: {_listed(failing)}."
    else:
        answer = f"None of the {all_groups} is shown to fall short."
    others = {
        "right": "Coverage is right in {}.",
        "unclear": "It could be right or too low in {}.",
        "too few rows": "Too small to judge: {}.",
    }
    sentences = (
        text.format(counted(counts[k], "groups")) for k, text in others.items() if k in counts
    )
    return " ".join([answer, *sentences])


def acceptance(a: Assessment) -> str:
    return " ".join(str(found) for found in (rule_finding(a), p_within_finding(a)) if found)


def checks(a: Assessment) -> str:
    def named(result: str) -> list[str]:
        return [outcome.check.answer.lower() for outcome in a.checks if outcome.result == result]

    if not a.error.known:
        return f"Too few {a.resampled} to tell."
    failed, unclear = named("fails"), named("unclear")
    answer = f"None of the {len(a.checks)} checks failed."
    if failed:
        answer = f"Not all. The check failed for {_listed(failed)}."
    return f"{answer} More rows are needed to be sure of {_listed(unclear)}." if unclear else answer


def review(a: Assessment) -> str:
    write = error_format(a)
    if a.review.empty:
        return "It cannot: too many rows share one reliability for a threshold to pick the worst."
    helping = a.review.query("reduction_low > 0")
    if helping.empty:
        return (
            f"Not clearly: the mean error of the rows kept stays near {write(a.error.value)}. "
            "Reviewing rows at random may do as well."
        )
    line = helping.iloc[0]
    return (
        f"Yes. Reviewing the least reliable {percent(line.share)} lowers the mean error of the "
        f"rest from {write(a.error.value)} to {write(line.error_kept)}."
    )


def segments(a: Assessment) -> str:
    if a.n_sampled < MIN_ROWS_TO_SEARCH:
        return f"Too few rows to tell: the search needs at least {MIN_ROWS_TO_SEARCH} rows."
    if a.segments.empty:
        return f"No set of rows was shown to have {MIN_RATIO} times the mean error or more."
    worst, write = a.segments.iloc[0], error_format(a)
    as_expected = worst.error <= CLEAR_ERROR_RATIO * worst.expected_error
    return (
        f"Where {worst.segment}. On this {percent(worst.share)} of the rows, errors are "
        f"{hundredths(worst.ratio)} times the mean. The model expects "
        f"{'' if as_expected else 'only '}{write(worst.expected_error)} there, and is off by "
        f"{write(worst.error)}."
    )


def drivers(a: Assessment) -> str:
    if not a.ranks_errors:
        return (
            "None can be named: the expected error was not shown to follow the actual errors, so "
            "what moves it may be noise."
        )
    if a.drivers.empty:
        return "No single column explains the expected error on these rows."
    first, write = a.drivers.iloc[0], error_format(a)
    return (
        f"Most of all {first.column}, which explains {percent(first.explained)} of the "
        f"differences in expected error between rows. The model expects most error where "
        f"{first.worst}: {write(first.expected_error)}, against {write(a.expected_error)} for all."
    )


def least_reliable(a: Assessment) -> str:
    rows, write = a.least_reliable, error_format(a)
    if rows is None:
        return "That would take too long for this model. Ask for the reasons of the rows you need."
    if rows.empty:
        return "There are none: every row is as reliable as the others."
    first = rows["reasons"].iloc[0]
    return (
        f"The {counted(len(rows), 'least reliable rows')} here are expected to be off by "
        f"{write(rows['expected_error'].mean())}, against {write(a.expected_error)} for all. "
        + (f"The reasons for the first: {first}." if first else "")
    ).strip()


def metrics(a: Assessment) -> str:
    return (
        f"Predictions are off by {number(a.metrics['outcome_mae'])} on average, and "
        f"{round_percent(a.confidence_level)} intervals are {number(a.metrics['interval_width'])} "
        "wide. These figures are in the target's units, and are those that the run logs."
    )


def _listed(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMED:
        names = [*names[: MAX_NAMED - 1], f"{len(names) - MAX_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
