"""Run ipr-mlflow beside its peers on the same 70/30 splits, and print the tables of the docs.

Times are CPU seconds on one thread. With --results, finished rows are kept and not run again.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd
from contenders import CONTENDERS, LEVEL
from scipy.stats import gmean
from sets import REAL_SETS, load
from threadpoolctl import threadpool_limits

from ipr_mlflow.core.folds import hold_out
from ipr_mlflow.core.inputs import Reader
from ipr_mlflow.core.metrics import reliability_metrics

KEY = ["dataset", "seed", "contender"]
METRICS = ["interval_score", "picp", "picp_worst_bin", "reliability_corr"]


def split(X, y, seed):
    """The same encoded matrix for everyone. Copies of a row stay on one side."""
    train, test = hold_out(Reader(X, keep_table=False).labelled(X, y, seed=seed).units, 0.3)
    rows = Reader(X.iloc[train], keep_table=False).labelled(X, y)
    return rows[train], rows[test]


def measure(contender, train, test, seed):
    started = time.process_time()
    predict = CONTENDERS[contender](train.features, train.target, seed)
    fitted = time.process_time()
    columns = predict(test.features)
    seconds = {"fit_seconds": fitted - started, "predict_seconds": time.process_time() - fitted}
    outputs = dict(zip(["prediction", "expected_error", "lower", "upper"], columns, strict=True))
    metrics = reliability_metrics(test.target, pd.DataFrame(outputs), LEVEL)
    return {name: metrics[name] for name in METRICS} | seconds


def run(sets, contenders, file):
    records = pd.read_csv(file).to_dict("records") if file and file.exists() else []
    done = {tuple(record[name] for name in KEY) for record in records}
    for name in sets:
        X, y = load(name)
        for seed in range(8 if len(X) < 2_000 else 3 if len(X) < 10_000 else 2):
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
    means = results.drop(columns="seed").groupby(["dataset", "contender"], sort=False).mean()
    score = means.interval_score.unstack()
    seconds = (means.fit_seconds + means.predict_seconds).unstack()
    peers, ours = score.drop(columns="ipr"), means.xs("ipr", level="contender")
    by_set = ours[METRICS].assign(
        best_peer=peers.idxmin(axis=1),
        score_ratio=score.ipr / peers.min(axis=1),
        time_ratio=seconds.ipr / seconds.mapie_cv_plus,
    )
    real = means.drop(index="spikes", level="dataset", errors="ignore")
    by_contender = real.groupby("contender", sort=False).agg(
        dict.fromkeys(METRICS[1:], "mean") | {"fit_seconds": gmean, "predict_seconds": gmean}
    )
    ratios = score.div(score.ipr, axis=0).drop(index="spikes", errors="ignore")
    by_contender.insert(0, "score_over_ours", ratios.apply(gmean))
    overall = by_set.drop(index="spikes", errors="ignore")[["score_ratio", "time_ratio"]]
    return by_set, by_contender, overall.apply(gmean).rename("geometric mean, real sets")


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
