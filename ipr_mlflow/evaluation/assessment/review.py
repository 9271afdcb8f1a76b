"""The error that remains when the least reliable rows go to review."""

import numpy as np
import pandas as pd

from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.resampling import Bootstrap

REVIEWED_SHARES = (0.1, 0.2)
THRESHOLDS = np.arange(1, 1000) / 1000
COLUMNS = [
    *["threshold", "rows", "share", "error_reviewed", "error_kept"],
    *Measured(0).columns("reduction"),
]


def review_table(judged: pd.DataFrame, bootstrap: Bootstrap) -> pd.DataFrame:
    """What `reliability < threshold` does, for thresholds that come nearest to each share.

    Ties can put a share out of reach: a constant estimate gives no threshold at all.
    """
    reliability, error = judged["reliability"].to_numpy(), judged["error"].to_numpy()
    order = reliability.argsort()
    below = np.append(0, bootstrap.weights[order].cumsum())
    shares = below[np.searchsorted(reliability[order], THRESHOLDS)] / below[-1]
    usable = np.flatnonzero((shares > 0) & (shares <= 0.5))
    lines = []
    for aim in REVIEWED_SHARES if len(usable) else ():
        gaps = np.abs(shares - aim).round(9)  # the weights' unit must not decide a tie
        nearest = min(usable, key=lambda k: (gaps[k], abs(THRESHOLDS[k] - aim)))
        reviewed = reliability < THRESHOLDS[nearest]
        kept = bootstrap.contrast(error, ~reviewed)
        lines.append(
            {
                "threshold": THRESHOLDS[nearest],
                "rows": int(reviewed.sum()),
                "share": shares[nearest],
                "error_reviewed": bootstrap[reviewed].average(error[reviewed]),
                "error_kept": bootstrap[~reviewed].average(error[~reviewed]),
                **Measured(1 - kept.value, 1 - kept.high, 1 - kept.low).columns("reduction"),
            }
        )
    return pd.DataFrame(lines, columns=COLUMNS).drop_duplicates("rows")


def kept_curve(judged: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    """Mean error of the rows kept, by the share set aside, beside the best that any order gives."""
    set_aside = np.arange(91) / 100
    kept = (1 - set_aside) * weights.sum()
    totals = pd.DataFrame({"weight": weights, "error": weights * judged["error"]})

    def error_kept(order: pd.Series) -> np.ndarray:
        # Tied rows go in no particular order, so each counts as their average.
        sums = totals.groupby(order).sum().cumsum()
        return np.interp(kept, np.append(0, sums["weight"]), np.append(0, sums["error"])) / kept

    return pd.DataFrame(
        {
            "set_aside": set_aside,
            "error": error_kept(-judged["reliability"]),
            "best_possible": error_kept(judged["error"]),
        }
    )
