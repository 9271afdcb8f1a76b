"""A few of the least reliable rows, with their data and what makes them so."""

import numpy as np
import pandas as pd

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
) -> pd.DataFrame:
    """They have no `reasons` where explaining would take too long."""
    worst = np.lexsort((-judged["expected_error"], judged["reliability"]))[:N_ROWS]
    is_slow = table.shape[1] > MAX_COLUMNS or model.reliability in REFITTING
    rows = table.iloc[worst]
    outputs = model.predict_reliability(rows, level, reasons=None if is_slow else N_REASONS)
    return judged.iloc[worst].assign(
        row=[*map(str, rows.index)],
        target=target[worst],
        **{name: outputs[name].to_numpy() for name in ("prediction", "reasons") if name in outputs},
    )
