"""A few of the least reliable rows, and the columns that make them so."""

import numpy as np
import pandas as pd

from ipr_mlflow.decisions.reasons import SMALLEST_REASON
from ipr_mlflow.regressor import ReliabilityRegressor

N_ROWS, N_REASONS = 5, 3
# Explaining a row takes several made-up rows for each column, and these methods refit the
# outcome model for every one of them.
MAX_COLUMNS, REFITTING = 300, ("lcv", "sav", "sab")


def least_reliable(
    model: ReliabilityRegressor,
    table: pd.DataFrame,
    target: np.ndarray,
    judged: pd.DataFrame,
    level: float,
    *,
    show_rows: bool,
) -> pd.DataFrame | None:
    """None where explaining would take too long. No rows where all are equally reliable.

    Only with `show_rows` does it hold the rows' index, inputs, prediction and target.
    """
    if table.shape[1] > MAX_COLUMNS or model.reliability in REFITTING:
        return None
    if not np.ptp(judged["reliability"]):
        return pd.DataFrame()
    worst = np.lexsort((-judged["expected_error"], judged["reliability"]))[:N_ROWS]
    rows, found = table.iloc[worst], judged.iloc[worst].reset_index(drop=True)
    if not show_rows:
        shares = model.explain(rows).to_numpy()
        return found.assign(reasons=[_named(table.columns, line) for line in shares])
    outputs = model.predict_reliability(rows, level, reasons=N_REASONS)
    return found.assign(
        row=[*map(str, rows.index)],
        target=target[worst],
        **{name: outputs[name].to_numpy() for name in ("prediction", "reasons")},
    )


def _named(columns: pd.Index, shares: np.ndarray) -> str:
    """The columns that add most to a row's expected error. Its last share is the baseline."""
    largest = np.argsort(-shares[:-1], kind="stable")[:N_REASONS]
    return ", ".join(str(columns[k]) for k in largest if shares[k] > SMALLEST_REASON * shares.sum())
