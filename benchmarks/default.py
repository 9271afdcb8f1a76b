"""The default beside the best of release 0.3's four settings: `xgb` or `auto`, with or without
`log_target`. Each table gives up to 1,500 shuffled rows to fit on, and up to 3,000 to test on.

IPR_DATA_DIR holds the tables.
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from releases import HELP, fresh_process
from scipy.stats import gmean

from ipr_mlflow import ReliabilityRegressor

# The target, the columns to drop, and whether the target is positive and skewed enough for a log.
TABLES = {
    "ames": ("SalePrice", ["Order", "PID"], True),
    "bengaluru": ("price", [], True),
    "bike": ("cnt", ["instant", "dteday", "casual", "registered"], True),
    "comments": ("comments", [], False),
    "concrete": ("compressive_strength", [], True),
    "energy": ("Y1", ["Y2"], False),
    "kin8nm": ("y", [], False),
    "power_plant": ("PE", [], False),
}
TRAIN_ROWS, TEST_ROWS = 1_500, 3_000
LEVELS = np.arange(1, 100) / 100


def measure(name, settings):
    target, dropped, _ = TABLES[name]
    X = pd.read_csv(Path(os.environ["IPR_DATA_DIR"], f"{name}.csv.gz")).drop(columns=dropped)
    X = X.drop_duplicates().sample(frac=1, random_state=0).reset_index(drop=True)
    y, n_rows = X.pop(target).to_numpy(float), min(TRAIN_ROWS, int(0.7 * len(X)))
    X_test, y_test = X[n_rows:][:TEST_ROWS], y[n_rows:][:TEST_ROWS]
    with warnings.catch_warnings(action="ignore"):
        model = ReliabilityRegressor(**settings, random_state=0).fit(X[:n_rows], y[:n_rows])
    miss = y_test[:, None] - model.predict_distribution(X_test).quantile([*LEVELS]).to_numpy()
    error = y_test - model.predict(X_test)
    corrected = model.predict_reliability(X_test, corrected=True).corrected_prediction
    return {
        "crps": 2 * np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean(),
        "mae": np.abs(error).mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "sum": corrected.sum() / y_test.sum(),
    }


def compare(name, earlier):
    logs = [False, True] if TABLES[name][2] else [False]
    settings = [{"outcome": each, "log_target": log} for each in ("xgb", "auto") for log in logs]
    theirs = pd.DataFrame([earlier.apply(measure, [name, each]) for each in settings])
    ours = measure(name, {})
    return {
        "crps ÷ best": ours["crps"] / theirs.crps.min(),
        "mae ÷ best": ours["mae"] / theirs.mae.min(),
        "rmse ÷ xgb": ours["rmse"] / theirs.rmse[0],
        "corrected sum ÷ true": ours["sum"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help=HELP)
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    arguments = parser.parse_args()
    with fresh_process(arguments.release) as earlier:
        table = pd.DataFrame({name: compare(name, earlier) for name in arguments.tables}).T
    table.loc["geometric mean"] = gmean(table)
    print(table.round(3).to_string())
