"""The report's sections. Each asks a question, and opens with the findings that answer it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.evaluation.assessment import findings
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.assessment.segments import MIN_ROWS
from ipr_mlflow.evaluation.finding import Finding, Verdict, gravest_first
from ipr_mlflow.evaluation.naming import listed
from ipr_mlflow.evaluation.report import tables
from ipr_mlflow.evaluation.report.tables import Table


@dataclass(frozen=True)
class Section:
    question: str
    findings: Sequence[Finding]
    explanation: str = ""
    tables: Sequence[Table] = ()
    figure: str = ""  # its name in `figures`
    asked_for: bool = False  # by an option, so it is open whatever it found

    @property
    def answer(self) -> Finding:
        return gravest_first(self.findings)[0]

    @property
    def is_open(self) -> bool:
        """A section that found nothing wrong folds away."""
        return self.asked_for or self.answer.verdict in (Verdict.FAILED, Verdict.CAUTION)


def sections(a: Assessment) -> list[Section]:
    makers = [_groups, _series, _horizons, _acceptance, _coverage, _error_size, _checks]
    makers += [_worst_rows, _drivers, _review, _least_reliable, _metrics]
    return [section for make in makers if (section := make(a))]


def _groups(a: Assessment) -> Section | None:
    if a.by_group is None or not (worst := findings.worst_groups(a)):
        return None
    return Section(
        f"Which {a.by_name} is worst?",
        [worst, parts_coverage(a, a.by_group, "groups")],
        f"Groups are ranked by their actual error. Those of under {MIN_ROWS} rows are not ranked, "
        "and come last. Larger errors are no fault if the model expects them.",
        [tables.groups(a)],
        asked_for=True,
    )


def _series(a: Assessment) -> Section | None:
    if not (found := a.forecasts):
        return None
    shown = "It shows their data." if found.shows_values else "--show-rows adds their values."
    return Section(
        "Which series fail?",
        [parts_coverage(a, found.by_series, "series", found.n_series)],
        "The table has the series that fail, then others that miss most. The chart lays the latest "
        f"whole forecasts of a few series end to end. {shown}",
        [tables.series(a, found)],
        "fan_chart",
    )


def _horizons(a: Assessment) -> Section | None:
    if not (found := a.forecasts):
        return None
    return Section(
        "Do intervals hold at every horizon, and for series of every size?",
        [
            parts_coverage(a, found.by_horizon, "horizons"),
            parts_coverage(a, found.by_size, "sizes"),
        ],
        "Each forecast was answered from its series' errors up to its cutoff. Its horizon is how "
        "far it looks past that. A series' size is that of its mean forecast.",
        [
            tables.parts_with_width(a, found.by_horizon, "Horizon"),
            tables.parts_with_width(a, found.by_size, "Size"),
        ],
    )


def _acceptance(a: Assessment) -> Section | None:
    if not a.acceptance:
        return None
    review = a.acceptance.review
    explanation = (
        "The output p_within is the chance that a row's error is within "
        f"{findings.tolerance_text(a.acceptance)}. In each bin, as many rows should be within as "
        "it predicted."
    )
    if review and review.rule.threshold is not None:
        explanation += f" A familiar row is accepted from {round(review.rule.threshold, 4)} up."
        if not review.own:
            explanation += (
                " That threshold comes from these rows, and is no part of the model. Each row was "
                "judged by one that was found without it."
            )
    return Section(
        "Which rows can skip review?" if review else "Which rows are close enough?",
        [found for found in (findings.review_rule(a), findings.p_within(a)) if found],
        explanation,
        [tables.p_within(a.acceptance)],
    )


def _coverage(a: Assessment) -> Section:
    found = [findings.coverage(a)]
    others = a.by_level[a.by_level["falls_short"] & (a.by_level["level"] != a.confidence_level)]
    if len(others):
        levels = listed([*map(round_percent, others["level"])])
        found.append(Finding(Verdict.CAUTION, f"Intervals hold too few at {levels}"))
    return Section(
        "Do the intervals hold?",
        found,
        f"{percent(a.metrics['miss_below'])} of the targets fell below their interval, and "
        f"{percent(a.metrics['miss_above'])} above. Any level can be asked for.",
        [tables.levels(a)],
        "coverage_by_level",
    )


def _error_size(a: Assessment) -> Section:
    bins = a.by_expected_error.assign(group=findings.bin_names(a))
    found = [findings.error_size(a)]
    if bins["falls_short"].any():
        found.append(parts_coverage(a, bins, "bins"))
    return Section(
        "Are errors as large as expected?",
        found,
        "Rows are sorted into bins by their expected error, as in the picture at the top. In each "
        "bin the actual error should match it.",
        [tables.parts(a, bins, "Bin")],
    )


def _checks(a: Assessment) -> Section:
    return Section(
        "Do the mean, quantiles, chances and totals hold?",
        list(a.checks.values()),
        "A check fails on a gap that is beyond chance and large enough to matter. It passes only "
        "if the rows rule out a serious gap.",
    )


def _worst_rows(a: Assessment) -> Section:
    explanation = ""
    if (a.segments["out_of"] < a.n_sampled).any():
        explanation = (
            "A search finds rules that look bad by chance. So it looked at half of the rows, and "
            "its rules were measured on the other half. Rules from the next section use all rows."
        )
    question = f"Apart from {a.by_name}, where" if a.by_name else "Where"
    return Section(
        f"{question} is the model worst?",
        [findings.worst_rows(a)],
        explanation,
        [tables.segments(a)],
    )


def _drivers(a: Assessment) -> Section:
    question = f"Which {'other ' * bool(a.by_name)}columns make a prediction less reliable?"
    if not a.ranks_errors:
        headline = "The expected error was not shown to follow the actual one"
        return Section(
            question, [Finding(Verdict.UNKNOWN, headline, "what moves it may be noise.")]
        )
    if a.drivers.empty:
        return Section(question, [Finding(Verdict.NOTE, "No single column does")])
    first = a.drivers.iloc[0]
    detail = f"it explains {percent(first.explained)} of the differences in expected error."
    return Section(
        question,
        [Finding(Verdict.NOTE, f"Most of all {first.column}", detail)],
        "Of columns that say the same, one gets the credit. This shows association, not cause.",
        [tables.drivers(a)],
    )


def _review(a: Assessment) -> Section:
    question = "Does it help to review the least reliable rows?"
    if a.review.empty:
        detail = "too many rows share one reliability for a threshold to pick the worst."
        return Section(question, [Finding(Verdict.NOTE, "It cannot", detail)])
    found = Finding(Verdict.UNKNOWN, "It was not shown to do better than reviewing at random")
    for line in a.review.query("reduction_low > 0").head(1).itertuples():
        detail = (
            f"reliability < {line.threshold:g} picks the worst {percent(line.share)}, and the rest "
            f"are off by {a.write(line.error_kept)}."
        )
        found = Finding(Verdict.PASSED, "It does", detail)
    explanation = "The output reliability ranks rows from 0, the least reliable, to 1."
    return Section(question, [found], explanation, [tables.review(a)], "error_of_rows_kept")


def _least_reliable(a: Assessment) -> Section | None:
    if a.least_reliable is None:
        return None
    explanation = "Beside each value is what it adds to the expected error, in the target's units."
    if "reasons" not in a.least_reliable:
        explanation = "Their reasons would take too long for this model."
    elif not a.ranks_errors:
        explanation += " The expected error was not shown to follow the actual one."
    shown = f"This table shows data of {counted(len(a.least_reliable), 'rows')}"
    return Section(
        "Which rows are least reliable, and why?",
        [Finding(Verdict.NOTE, shown)],
        explanation,
        [tables.least_reliable(a)],
        asked_for=True,
    )


def _metrics(a: Assessment) -> Section:
    level, width = round_percent(a.confidence_level), number(a.metrics["interval_width"])
    return Section(
        "What are all the metrics?",
        [Finding(Verdict.NOTE, f"{level} intervals are {width} wide on average")],
        "These are the figures that the run logs, in the target's units.",
        [tables.metrics(a)],
    )


def parts_coverage(
    a: Assessment, parts: pd.DataFrame, plural: str, n_parts: int | None = None
) -> Finding:
    """On a table from `breakdowns`, which may have only the worst of `n_parts`."""
    n_parts = n_parts or len(parts)
    of_all = f"of {n_parts:,} {plural}"
    if len(failing := parts.query("falls_short")):
        names = listed([f"{x.group} ({percent(x.coverage)})" for x in failing.itertuples()])
        return Finding(
            Verdict.FAILED, f"Coverage is too low in {len(failing)} {of_all}", f"{names}."
        )
    if n_unknown := int((parts["verdict"] == Verdict.UNKNOWN).sum()):
        count = f"{'at least ' * (n_parts > len(parts))}{n_unknown} {of_all}"
        headline = f"Too few {a.resampled} to tell whether coverage is right in {count}"
        return Finding(Verdict.UNKNOWN, headline)
    return Finding(Verdict.PASSED, f"Coverage is high enough in {n_parts:,} {of_all}")
