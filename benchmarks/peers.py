"""Run ipr-mlflow beside its peers on the same 70/30 splits, and print the tables of the docs.

Times are CPU seconds on one thread. With --results, finished rows are kept and not run again.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import CONTENDERS, INTERVAL_PEERS, LEVEL, LEVELS, QUANTILE_PEERS
from scipy.stats import gmean
from sets import REAL_SETS, load
from sklearn.model_selection import GroupShuffleSplit
from threadpoolctl import threadpool_limits

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import reliability_metrics

KEY = ["dataset", "seed", "contender"]
METRICS = ["interval_score", "picp", "picp_worst_bin", "reliability_corr"]
BELOW = [f"below_{level:.2f}" for level in LEVELS]


def split(X, y, seed):
    """The same encoded matrix for everyone. Copies of a row stay on one side."""
    copies = X.assign(_target=y).groupby([*X, "_target"], sort=False, dropna=False).ngroup()
    train, test = next(GroupShuffleSplit(1, test_size=0.3, random_state=seed).split(X, y, copies))
    rows = Reader(X.iloc[train], keep_table=False, plain=True).rows(Labelled.checked(X, y))
    return rows[train], rows[test]


def measure(contender, train, test, seed):
    started = time.process_time()
    predict = CONTENDERS[contender](train.features, train.target, seed)
    fitted = time.process_time()
    outputs = predict(test.features)
    seconds = {"fit_seconds": fitted - started, "predict_seconds": time.process_time() - fitted}
    quantiles = outputs.pop("quantiles", None)
    metrics = reliability_metrics(test.target, pd.DataFrame(outputs), LEVEL)
    figures = {name: metrics[name] for name in METRICS} | seconds
    return figures if quantiles is None else figures | judge_quantiles(test.target, quantiles)


def judge_quantiles(target, quantiles):
    """CRPS as twice the mean pinball loss, and the share of targets below each quantile."""
    miss = target[:, None] - quantiles
    below = dict(zip(BELOW, (miss < 0).mean(axis=0), strict=True))
    crps = 2 * np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean()
    return {"crps": crps, "test_rows": len(target), **below}


def run(sets, contenders, file):
    records = pd.read_csv(file).to_dict("records") if file and file.exists() else []
    done = {tuple(record[name] for name in KEY) for record in records}
    for name in sets:
        X, y = load(name)
        for seed in range(4 if len(X) < 2_000 else 2 if len(X) < 10_000 else 1):
            train, test = split(X, y, seed)
            for contender in contenders:
                if (key := (name, seed, contender)) not in done:
                    print(*key, file=sys.stderr)
                    figures = measure(contender, train, test, seed)
                    records.append(dict(zip(KEY, key, strict=True)) | figures)
                    if file:
                        pd.DataFrame(records).to_csv(file, index=False)
    return pd.DataFrame(records)


def summarise(results):
    """Our figures on each set beside the best peer's, and their geometric means."""
    means = results.drop(columns="seed").groupby(["dataset", "contender"], sort=False).mean()
    ours = means.xs("ipr", level="contender")
    by_set = ours[METRICS[1:]].copy()
    for metric, peers in {"interval_score": INTERVAL_PEERS, "crps": QUANTILE_PEERS}.items():
        theirs = means[metric].unstack().filter([peer.__name__ for peer in peers])
        by_set[f"{metric}_peer"] = theirs.idxmin(axis=1)
        by_set[f"{metric}_ratio"] = ours[metric] / theirs.min(axis=1)
    seconds = (means.fit_seconds + means.predict_seconds).unstack()
    by_set["time_ratio"] = seconds.ipr / seconds.mapie_cv_plus
    # Seeds share rows, so the standard error is that of one split.
    errors = np.sqrt(np.outer(1 / ours.test_rows, LEVELS * (1 - LEVELS)))
    by_set["quantile_excess"] = ((ours[BELOW] - LEVELS).abs() - 2 * errors).max(axis=1)
    overall = by_set.drop(index="spikes", errors="ignore").filter(like="_ratio").apply(gmean)
    return by_set, overall.rename("geometric mean, real sets")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=[*REAL_SETS, "spikes"])
    parser.add_argument("--contenders", nargs="+", default=list(CONTENDERS), choices=CONTENDERS)
    parser.add_argument("--results", type=Path, help="a CSV file with every measurement")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        results = run(arguments.sets, arguments.contenders, arguments.results)
    for table in summarise(results):
        print(table.round(3).to_string(), end="\n\n")
