"""What the default search gains over the starting values, and what it costs.

Run with `IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/tuning.py auto svr`. Each set of
`foundation/` gives its first 750 rows to tune and fit on, and the next 2,000 to test on.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.tuning import tune_with_history

TRAIN_ROWS, TEST_ROWS = 750, 2_000


def ratio(tuned, untuned):
    """Of two mean losses on the same rows, with its standard error."""
    value = tuned.mean() / untuned.mean()
    return value, (tuned - value * untuned).std() / untuned.mean() / len(tuned) ** 0.5


def losses(model, X, y):
    return (model.predict(X) - y) ** 2, model.predict_distribution(X).crps(y)


def measure(outcome, file):
    table = pd.read_csv(file, nrows=TRAIN_ROWS + TEST_ROWS)
    X, y = table.drop(columns="y"), table["y"]
    train, test = (X[:TRAIN_ROWS], y[:TRAIN_ROWS]), (X[TRAIN_ROWS:], y[TRAIN_ROWS:])
    model = ReliabilityRegressor(
        outcome, "variance" if "mlp" in outcome else "auto", random_state=0
    )

    started = time.process_time()
    model.fit(*train)
    fitted = time.process_time()
    tuned, trials = tune_with_history(model, *train)
    cost = (time.process_time() - fitted) / (fitted - started)

    kept = not trials["trial"][trials["best"]].any()
    squares, crps = losses(model, *test)
    tuned_squares, tuned_crps = (squares, crps) if kept else losses(tuned.fit(*train), *test)
    mse, mse_error = ratio(tuned_squares, squares)
    figures = {"rmse": mse**0.5, "rmse_se": mse_error / 2 / mse**0.5}
    figures["crps"], figures["crps_se"] = ratio(tuned_crps, crps)
    return figures | {"cost_in_fits": cost, "trials": len(trials), "kept": kept}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    files = sorted(Path(os.environ["IPR_DATA_DIR"], "foundation").glob("*.csv.gz"))
    for outcome in sys.argv[1:] or ["auto", "xgb", "svr", "nn", "mlp_ml"]:
        found = pd.DataFrame(
            [measure(outcome, file) for file in files], [f.name[:-7] for f in files]
        )
        means = np.exp(np.log(found[["rmse", "crps", "cost_in_fits"]]).mean())
        print(f"{outcome}\n{found.round(3).to_string()}\n{means.round(3).to_dict()}\n", flush=True)
