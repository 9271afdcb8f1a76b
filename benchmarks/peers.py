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

from ipr_mlflow.core.inputs import Reader
from ipr_mlflow.core.metrics import reliability_metrics

KEY = ["dataset", "seed", "contender"]
METRICS = ["interval_score", "picp", "picp_worst_bin", "reliability_corr"]
BELOW = [f"below_{level:.2f}" for level in LEVELS]


def split(X, y, seed):
    """The same encoded matrix for everyone. Copies of a row stay on one side."""
    copies = X.assign(_target=y).groupby([*X, "_target"], sort=False, dropna=False).ngroup()
    train, test = next(GroupShuffleSplit(1, test_size=0.3, random_state=seed).split(X, y, copies))
    rows = Reader(X.iloc[train], keep_table=False, plain=True).labelled(X, y)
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
