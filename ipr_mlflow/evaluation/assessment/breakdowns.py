"""Errors and coverage part by part: for each level, each bin of expected error and each group."""

import numpy as np
import pandas as pd

from ipr_mlflow.columns.schema import Column
from ipr_mlflow.conformal.metrics import error_bins
from ipr_mlflow.evaluation.assessment.binning import OTHERS, bin_column
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.assessment.segments import MIN_ROWS, stands_out
from ipr_mlflow.evaluation.finding import Verdict
from ipr_mlflow.evaluation.resampling import Bootstrap, shared_confidence

BY_BINS = 10  # for a `by` column of dates or of many numbers


def by_level(judged_at: dict[Promise, pd.DataFrame], bootstrap: Bootstrap) -> pd.DataFrame:
    return pd.DataFrame(
        {"level": promise.level, **summary(judged, promise, bootstrap, len(judged_at))}
        for promise, judged in judged_at.items()
    )


def by_expected_error(judged: pd.DataFrame, promise: Promise, bootstrap: Bootstrap) -> pd.DataFrame:
    # Estimates that differ by rounding alone belong in one bin.
    codes = error_bins(judged["expected_error"].astype(np.float32))
    ends = judged["expected_error"].groupby(codes).agg(smallest="min", largest="max")
    return ends.join(summaries(codes, judged, promise, bootstrap)).reset_index(drop=True)


def by_group(
    by: pd.Series, judged: pd.DataFrame, promise: Promise, bootstrap: Bootstrap, least_named: int
) -> pd.DataFrame:
    """The groups by their mean error, the largest first. Those too small to rank come last.

    A group is `less_reliable` if its errors are clearly above the mean. Values that fewer than
    `least_named` rows have share one line.
    """
    if isinstance(by.dtype, pd.PeriodDtype):
        by = by.astype(str)
    bins = bin_column(Column.from_values(by), by, BY_BINS, least_named)
    is_named = np.bincount(bins.codes)[bins.codes] >= least_named
    codes, names = pd.factorize(np.where(is_named, np.array(bins.labels)[bins.codes], OTHERS))
    table = summaries(codes, judged, promise, bootstrap)
    table.insert(0, "group", names[table.index])
    error = judged["error"].to_numpy()
    table["less_reliable"] = [
        stands_out(error, codes == code, bootstrap, len(table)) for code in table.index
    ]
    table["ranked"] = table["rows"] >= MIN_ROWS
    return table.sort_values(["ranked", "error"], ascending=False, ignore_index=True)


def summaries(
    codes: np.ndarray, judged: pd.DataFrame, promise: Promise, bootstrap: Bootstrap
) -> pd.DataFrame:
    parts = judged.groupby(codes).indices
    lines = [
        summary(judged.iloc[rows], promise, bootstrap[rows], len(parts)) for rows in parts.values()
    ]
    return pd.DataFrame(lines, index=list(parts))


def summary(
    judged: pd.DataFrame, promise: Promise, bootstrap: Bootstrap, n_lines: int
) -> dict[str, object]:
    """One of a table's `n_lines`. Its `verdict` is that on its coverage."""
    coverage = bootstrap.share(judged["coverage"])
    strict = bootstrap.share(judged["coverage"], shared_confidence(n_lines))
    verdict = promise.verdict(coverage, strict)
    return {
        "rows": len(judged),
        "expected_error": bootstrap.average(judged["expected_error"]),
        **bootstrap.mean(judged["error"]).columns("error"),
        **coverage.columns("coverage"),
        "verdict": verdict,
        "falls_short": verdict is Verdict.FAILED,
        "width": bootstrap.average(judged["width"]),
    }
