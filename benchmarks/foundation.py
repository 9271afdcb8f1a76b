"""CRPS beside that of the foundation models TabICL and TabPFN, as R. Izbicki published it.

IPR_DATA_DIR holds the sets in `foundation/`, and `../reference/foundation.csv` has the published
means over 4 or 5 splits. Times are CPU seconds on one thread. With --results, finished splits are
kept and not run again.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid
from scipy.stats import gmean
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from ipr_mlflow import ReliabilityRegressor

DATA = Path(os.environ["IPR_DATA_DIR"])
LEVELS = np.arange(1, 200) / 200
KEY = ["outcome", "rows", "set", "split"]


def published_crps(quantiles, y, y_train):
    """Its mean, as the published figures take it: from a density on a grid of 200 points."""
    margin = 0.05 * np.ptp(y_train)
    grid = np.linspace(y_train.min() - margin, y_train.max() + margin, 200)
    cdf = np.array([np.interp(grid, row, LEVELS, left=0, right=1) for row in quantiles])
    cdf = np.gradient(cdf, grid, axis=1).cumsum(axis=1)
    cdf /= cdf[:, -1:].clip(1e-300)
    return trapezoid((cdf - (grid >= y[:, None])) ** 2, grid).mean()


def measure(outcome, n_rows, name, split):
    X = pd.read_csv(DATA / f"foundation/{name}.csv.gz", nrows=n_rows)
    y = X.pop("y").to_numpy(float)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=split)
    started = time.process_time()
    model = ReliabilityRegressor(outcome, random_state=0).fit(X, y)
    seconds = time.process_time() - started
    distribution = model.predict_distribution(X_test)
    quantiles = distribution.quantile(LEVELS.tolist()).to_numpy()
    outputs = model.predict_reliability(X_test, 0.9)
    covered = (outputs.lower <= y_test) & (y_test <= outputs.upper)
    crps = published_crps(quantiles, y_test, y)
    return {"crps": crps, "coverage": covered.mean(), "fit_seconds": seconds}


def run(published, outcome, most_splits, file):
    records = pd.read_csv(file).to_dict("records") if file and file.exists() else []
    done = {tuple(record[name] for name in KEY) for record in records}
    for split in range(most_splits):
        for case in published[published.splits > split].itertuples():
            if (key := (outcome, case.rows, case.set, split)) not in done:
                records.append(dict(zip(KEY, key, strict=True)) | measure(*key))
                if file:
                    pd.DataFrame(records).to_csv(file, index=False)
    results = pd.DataFrame(records)
    return results[(results.outcome == outcome) & (results.split < most_splits)]


def summarise(results, published):
    """Our CRPS over that of the better foundation model, and of the best other method."""
    means = results.groupby(["rows", "set"])[["crps", "coverage", "fit_seconds"]].mean()
    table = means.join(published.set_index(["rows", "set"]), how="inner")
    table["to_foundation"] = table.crps / table[["tabicl", "tabpfn"]].min(axis=1)
    table["to_best_other"] = table.crps / table.best_other
    table = table[["to_foundation", "to_best_other", "coverage", "fit_seconds"]]
    return table, table.groupby("rows").agg(gmean)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 5_000])
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--outcome", default="auto")
    parser.add_argument("--splits", type=int, default=5, help="at most so many of each set")
    parser.add_argument("--results", type=Path, help="a CSV file with every measurement")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    published = pd.read_csv(DATA.parent / "reference/foundation.csv")
    published = published[published.rows.isin(arguments.rows)]
    published = published[published.set.isin(arguments.sets or published.set)]
    with threadpool_limits(1):
        results = run(published, arguments.outcome, arguments.splits, arguments.results)
    for table in summarise(results, published):
        print(table.round(3).to_string(), end="\n\n")
