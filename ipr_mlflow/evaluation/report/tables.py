"""The report's tables, as text. A line maps each column's heading to its cell."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from ipr_mlflow.conformal.metrics import METRICS
from ipr_mlflow.core.formats import counted, hundredths, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.acceptance import Acceptance
from ipr_mlflow.evaluation.assessment.forecasts import Forecasts
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.finding import Measured, Verdict

LEAST_SERIES = 10  # lines of their table
COVERAGE = {
    Verdict.FAILED: ("coverage is too low", "words short"),
    Verdict.UNKNOWN: ("too few rows to tell coverage", "words"),
    Verdict.PASSED: ("coverage is high enough", "words sound"),
}


class Cell(NamedTuple):
    text: str
    note: str = ""  # in small type, under the text
    style: str = ""  # classes of report.css
    bar: float = 0.0  # from 0 to 1


Table = list[dict[str, Cell]]


def parts(a: Assessment, lines: pd.DataFrame, heading: str) -> Table:
    return [{heading: Cell(x.group), **_summary(a, x)} for x in lines.itertuples()]


def parts_with_width(a: Assessment, lines: pd.DataFrame, heading: str) -> Table:
    widths = (Cell(a.write(width)) for width in lines["width"])
    return [
        line | {"Mean width": width}
        for line, width in zip(parts(a, lines, heading), widths, strict=True)
    ]


def levels(a: Assessment) -> Table:
    return [
        {
            "Level": Cell(round_percent(x.level), style="chosen" * (x.level == a.confidence_level)),
            "Mean width": Cell(a.write(x.width)),
            "Coverage": _marked(_with_interval(x, "coverage", percent), x.falls_short),
        }
        for x in a.by_level.itertuples()
    ]


def groups(a: Assessment) -> Table:
    assert a.by_group is not None
    lines = []
    for x in a.by_group.itertuples():
        cells = {"Group": _name(x, a.by_group), **_summary(a, x)}
        if x.less_reliable:
            error = cells["Actual error"]
            cells["Actual error"] = error._replace(note=f"{error.note}, clearly larger")
        if not x.ranked:
            cells["Rows"] = cells["Rows"]._replace(note="not ranked")
        lines.append(cells)
    return lines


def series(a: Assessment, forecasts: Forecasts) -> Table:
    shown = forecasts.by_series.head(max(LEAST_SERIES, forecasts.by_series["falls_short"].sum()))
    return [{"Series": _name(x, shown), **_summary(a, x)} for x in shown.itertuples()]


def review(a: Assessment) -> Table:
    return [
        {
            "Review where": Cell(f"reliability < {x.threshold:g}", style="code"),
            "Rows": Cell(f"{x.rows:,}", percent(x.share)),
            "Their error": Cell(a.write(x.error_reviewed)),
            "Error of the rest": Cell(a.write(x.error_kept)),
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
    assert a.least_reliable is not None
    lines = []
    for x in a.least_reliable.itertuples():
        line = {
            "Row": Cell(f"row {x.row}", style="words"),
            "Actual error": Cell(a.write(x.error), f"expected {a.write(x.expected_error)}"),
            "Target": Cell(number(x.target), f"predicted {number(x.prediction)}"),
        }
        if "reasons" in a.least_reliable:
            line["Reasons"] = Cell(x.reasons or "no column stands out", style="words")
        lines.append(line)
    return lines


def segments(a: Assessment) -> Table:
    return [
        {
            "Where": Cell(x.segment, style="words"),
            "Rows": Cell(f"{x.rows:,}", f"of {x.out_of:,}"),
            "Times the mean": _with_interval(x, "ratio", hundredths),
            "Actual error": Cell(a.write(x.error), f"expected {a.write(x.expected_error)}"),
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
            "Value": Cell(number(value), a.measured.get(name, Measured(value)).ends(number)),
            "Meaning": Cell(METRICS[name].meaning, style="words"),
        }
        for name, value in a.metrics.items()
    ]


def _name(line: Any, table: pd.DataFrame) -> Cell:
    """With the verdict on its coverage, unless the section's answer gives the same for all."""
    note, style = COVERAGE[line.verdict]
    return Cell(line.group, note if table["verdict"].nunique() > 1 else "", style)


def _summary(a: Assessment, line: Any) -> dict[str, Cell]:
    return {
        "Rows": Cell(f"{line.rows:,}"),
        "Expected": Cell(a.write(line.expected_error)),
        "Actual error": _with_interval(line, "error", a.write),
        "Coverage": _marked(_with_interval(line, "coverage", percent), line.falls_short),
    }


def _span(line: Any, write: Callable[[float], str]) -> Cell:
    return Cell(" to ".join(dict.fromkeys([write(line.smallest), write(line.largest)])))


def _marked(cell: Cell, falls_short: bool) -> Cell:
    return Cell(f"▼\N{NO-BREAK SPACE}{cell.text}", cell.note, "short") if falls_short else cell


def _with_interval(line: Any, name: str, write: Callable[[float], str]) -> Cell:
    found = Measured(*(getattr(line, column) for column in Measured(0).columns(name)))
    return Cell(write(found.value), found.ends(write))
