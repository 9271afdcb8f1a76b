"""The report's tables, as text. A line maps each column's heading to its cell."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ipr_mlflow.conformal.metrics import METRICS
from ipr_mlflow.core.formats import counted, hundredths, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.acceptance import Acceptance
from ipr_mlflow.evaluation.assessment.breakdowns import worst_first
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.assessment.resampling import Measured
from ipr_mlflow.evaluation.report.wording import error_format


class Cell(NamedTuple):
    text: str
    note: str = ""  # in small type, under the text
    style: str = ""  # classes of report.css
    bar: float = 0.0  # from 0 to 1


Table = list[dict[str, Cell]]


def bins(a: Assessment) -> Table:
    write = error_format(a)
    return [
        {
            "Bin": _span(x, write),
            **summary(x, write),
        }
        for x in a.by_expected_error.itertuples()
    ]


def levels(a: Assessment) -> Table:
    return [
        {
            "Level": Cell(round_percent(x.level), style="chosen" * (x.level == a.confidence_level)),
            "Mean width": Cell(error_format(a)(x.width)),
            "Coverage": _marked(_with_interval(x, "coverage", percent), x.falls_short),
        }
        for x in a.by_level.itertuples()
    ]


def groups(a: Assessment) -> Table:
    standings = {
        "too low": ("coverage is too low", "words short"),
        "unclear": ("coverage is unclear", "words"),
        "right": ("coverage is right", "words sound"),
        "too few rows": ("too few rows to judge", "words faint"),
    }
    return [
        {"Group": Cell(x.group, *standings[x.standing]), **summary(x, error_format(a))}
        for x in worst_first(a.by_group).itertuples()
    ]


def checks(a: Assessment) -> Table:
    styles = {"passes": "words sound", "unclear": "words", "fails": "words short"}
    return [
        {
            "Answer": Cell(x.check.answer, x.check.outputs, "words"),
            "Measured by": Cell(
                x.what, f"{x.check.remedy} {x.check.how}" if x.failed else "", "words"
            ),
            "Expected": Cell(x.write(x.promised)),
            "Observed": Cell(x.write(x.observed.value), _ends(x.observed, x.write)),
            "Result": Cell(x.result, style=styles.get(x.result, "words faint")),
        }
        for x in a.checks
    ]


def review(a: Assessment) -> Table:
    write = error_format(a)
    return [
        {
            "Review where": Cell(f"reliability < {x.threshold:g}", style="code"),
            "Rows": Cell(f"{x.rows:,}", percent(x.share)),
            "Their error": Cell(write(x.error_reviewed)),
            "Error of the rest": Cell(write(x.error_kept)),
            "Lower by": _with_interval(x, "reduction", percent),
        }
        for x in a.review.itertuples()
    ]


def p_within(acceptance: Acceptance) -> Table:
    return [
        {
            "p_within": _span(x, hundredths),
            "Rows": Cell(f"{x.rows:,}"),
            "Predicted": Cell(percent(x.predicted)),
            "Within": _marked(_with_interval(x, "within", percent), x.gap < 0),
        }
        for x in acceptance.bins.itertuples()
    ]


def least_reliable(a: Assessment) -> Table:
    write, lines = error_format(a), []
    for place, x in enumerate(() if a.least_reliable is None else a.least_reliable.itertuples(), 1):
        shown = hasattr(x, "row")
        line = {
            "Row": Cell(f"row {x.row}", style="words")
            if shown
            else Cell(f"no. {place}", style="words"),
            "Actual error": Cell(write(x.error), f"expected {write(x.expected_error)}"),
        }
        if shown:
            line["Target"] = Cell(number(x.target), f"predicted {number(x.prediction)}")
        lines.append(line | {"Reasons": Cell(x.reasons or "no column stands out", style="words")})
    return lines


def segments(a: Assessment) -> Table:
    write = error_format(a)
    return [
        {
            "Where": Cell(x.segment, style="words"),
            "Rows": Cell(f"{x.rows:,}", f"of {x.out_of:,}"),
            "Times the mean": _with_interval(x, "ratio", hundredths),
            "Actual error": Cell(write(x.error), f"expected {write(x.expected_error)}"),
            "Coverage": Cell(percent(x.coverage)),
        }
        for x in a.segments.itertuples()
    ]


def drivers(a: Assessment) -> Table:
    return [
        {
            "Column": Cell(x.column, style="words"),
            "Explains": Cell(percent(x.explained), bar=x.explained),
            "Most error is expected where": Cell(x.worst, counted(x.rows, "rows"), "words"),
            "Actual errors there": (
                Cell(f"{hundredths(x.ratio)} times the mean", style="words")
                if x.confirmed
                else Cell("not clearly larger", style="words faint")
            ),
        }
        for x in a.drivers.itertuples()
    ]


def metrics(a: Assessment) -> Table:
    return [
        {
            "Metric": Cell(name, style="code"),
            "Value": Cell(number(value), _ends(a.measured.get(name, Measured(value)), number)),
            "Meaning": Cell(METRICS[name].meaning, style="words"),
        }
        for name, value in a.metrics.items()
    ]


def summary(line: Any, write: Callable[[float], str]) -> dict[str, Cell]:
    return {
        "Rows": Cell(f"{line.rows:,}"),
        "Expected": Cell(write(line.expected_error)),
        "Actual error": _with_interval(line, "error", write),
        "Coverage": _marked(_with_interval(line, "coverage", percent), line.falls_short),
    }


def _span(line: Any, write: Callable[[float], str]) -> Cell:
    return Cell(" to ".join(dict.fromkeys([write(line.smallest), write(line.largest)])))


def _marked(cell: Cell, falls_short: bool) -> Cell:
    return Cell(f"▼\N{NO-BREAK SPACE}{cell.text}", cell.note, "short") if falls_short else cell


def _with_interval(line: Any, name: str, write: Callable[[float], str]) -> Cell:
    found = Measured(*(getattr(line, column) for column in Measured(0).columns(name)))
    return Cell(write(found.value), _ends(found, write))


def _ends(found: Measured, write: Callable[[float], str]) -> str:
    return f"{write(found.low)} to {write(found.high)}" if found.known else ""
