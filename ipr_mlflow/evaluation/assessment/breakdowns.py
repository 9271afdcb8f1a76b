"""Errors and coverage part by part: for each level, each bin of expected error and each group."""

from typing import Literal

import numpy as np
import pandas as pd

from ipr_mlflow.columns.schema import Column
from ipr_mlflow.conformal.metrics import error_bins
from ipr_mlflow.evaluation.assessment.binning import bin_column
from ipr_mlflow.evaluation.assessment.resampling import CONFIDENCE, Bootstrap, Measured
from ipr_mlflow.evaluation.assessment.segments import stands_out

BY_BINS = 10  # for a `by` column of dates or of many numbers
MIN_ROWS_TO_JUDGE = 30  # unless a smaller part falls short all the same
# Coverage is called right only if its confidence interval rules out a shortfall of this much, and
# twice the misses that the level allows.
WORST_SHORTFALL = 0.05

Standing = Literal["too low", "unclear", "right", "too few rows"]


def rules_out_shortfall(coverage: Measured, level: float) -> bool:
    return coverage.low >= level - min(WORST_SHORTFALL, 1 - level)


def by_level(judged_at: dict[float, pd.DataFrame], bootstrap: Bootstrap) -> pd.DataFrame:
    return pd.DataFrame(
        {"level": level, **_summary(judged, level, bootstrap, len(judged_at))}
        for level, judged in judged_at.items()
    )


def by_expected_error(judged: pd.DataFrame, level: float, bootstrap: Bootstrap) -> pd.DataFrame:
    # Estimates that differ by rounding alone belong in one bin.
    codes = error_bins(judged["expected_error"].astype(np.float32))
    ends = judged["expected_error"].groupby(codes).agg(smallest="min", largest="max")
    return ends.join(summaries(codes, judged, level, bootstrap)).reset_index(drop=True)


def by_group(
    by: pd.Series, judged: pd.DataFrame, level: float, bootstrap: Bootstrap
) -> pd.DataFrame:
    """A group is `less_reliable` if its errors are clearly above the mean."""
    if isinstance(by.dtype, pd.PeriodDtype):
        by = by.astype(str)
    bins = bin_column(Column.of(by), by, BY_BINS)
    table = summaries(bins.codes, judged, level, bootstrap)
    table.insert(0, "group", [bins.labels[code] for code in table.index])
    error = judged["error"].to_numpy()
    table["less_reliable"] = [
        stands_out(error, bins.codes == code, bootstrap, len(table)) for code in table.index
    ]
    return table.reset_index(drop=True)


def worst_first(parts: pd.DataFrame) -> pd.DataFrame:
    """Parts that fall short, then the others by coverage. The smallest say nothing, and go last."""
    small = parts["standing"] == "too few rows"
    keys = parts["coverage"].mask(small, -parts["rows"]), small, ~parts["falls_short"]
    return parts.iloc[np.lexsort(keys)]


def summaries(
    codes: np.ndarray, judged: pd.DataFrame, level: float, bootstrap: Bootstrap
) -> pd.DataFrame:
    parts = judged.groupby(codes).indices
    lines = [
        _summary(judged.iloc[rows], level, bootstrap[rows], len(parts)) for rows in parts.values()
    ]
    return pd.DataFrame(lines, index=list(parts))


def _summary(
    judged: pd.DataFrame, level: float, bootstrap: Bootstrap, n_lines: int
) -> dict[str, object]:
    coverage = bootstrap.share(judged["coverage"])
    # In a long table some line falls short by chance, so the lines share that risk.
    falls_short = bootstrap.share(judged["coverage"], 1 - (1 - CONFIDENCE) / n_lines).high < level
    return {
        "rows": len(judged),
        "expected_error": bootstrap.average(judged["expected_error"]),
        **bootstrap.mean(judged["error"]).columns("error"),
        **coverage.columns("coverage"),
        "falls_short": falls_short,
        "standing": "too low" if falls_short else _standing(coverage, level, len(judged)),
        "width": bootstrap.average(judged["width"]),
    }


def _standing(coverage: Measured, level: float, n_rows: int) -> Standing:
    if n_rows < MIN_ROWS_TO_JUDGE or not coverage.known:
        return "too few rows"
    return "right" if rules_out_shortfall(coverage, level) and coverage.high >= level else "unclear"
