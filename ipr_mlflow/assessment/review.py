"""The error that remains when the least reliable rows go to review."""

import numpy as np
import pandas as pd

from ipr_mlflow.assessment.resampling import Bootstrap, Range

REVIEWED_SHARES = (0.1, 0.2)
THRESHOLDS = np.arange(1, 1000) / 1000
COLUMNS = [
    *["threshold", "rows", "share", "error_reviewed", "error_kept"],
    *Range(0).columns("reduction"),
]


def review_table(judged: pd.DataFrame, bootstrap: Bootstrap) -> pd.DataFrame:
    """What `reliability < threshold` does, for thresholds that come nearest to each share.

    Ties can put a share out of reach: a constant estimate gives no threshold at all.
    """
    reliability, error = judged["reliability"].to_numpy(), judged["error"].to_numpy()
    shares = np.searchsorted(np.sort(reliability), THRESHOLDS) / len(reliability)
    usable = np.flatnonzero((shares > 0) & (shares <= 0.5))
    lines = []
    for aim in REVIEWED_SHARES if len(usable) else ():
        nearest = min(usable, key=lambda k: (abs(shares[k] - aim), abs(THRESHOLDS[k] - aim)))
        reviewed = reliability < THRESHOLDS[nearest]
        kept = bootstrap.contrast(error, ~reviewed)
        lines.append(
            {
                "threshold": THRESHOLDS[nearest],
                "rows": int(reviewed.sum()),
                "share": shares[nearest],
                "error_reviewed": error[reviewed].mean(),
                "error_kept": error[~reviewed].mean(),
                **Range(1 - kept.value, 1 - kept.high, 1 - kept.low).columns("reduction"),
            }
        )
    return pd.DataFrame(lines, columns=COLUMNS).drop_duplicates("rows")


def kept_curve(judged: pd.DataFrame) -> pd.DataFrame:
    """Mean error of the rows kept, by the share set aside, beside the best that any order gives."""
    # Tied rows go in no particular order, so each counts as their average.
    by_reliability = judged.groupby("reliability")["error"].agg(["mean", "size"])[::-1]
    ordered = np.repeat(by_reliability["mean"].to_numpy(), by_reliability["size"].to_numpy())
    n_kept = np.unique(np.ceil(np.linspace(0.1, 1, 91) * len(judged)).astype(int))[::-1]
    return pd.DataFrame(
        {
            "set_aside": 1 - n_kept / len(judged),
            "error": ordered.cumsum()[n_kept - 1] / n_kept,
            "best_possible": np.sort(judged["error"]).cumsum()[n_kept - 1] / n_kept,
        }
    )
