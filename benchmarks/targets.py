"""Several targets on four real sets, and scenario paths on four logs of forecasts.

    IPR_DATA_DIR=… python benchmarks/targets.py sets [NAME…]
    IPR_DATA_DIR=… python benchmarks/targets.py paths [NAME…]

`sets` also runs puncc, if that is installed. docs/results/targets.md has the method and figures.
"""

import os
import sys
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import forecasts
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

from ipr_mlflow import InputError, ReliabilityRegressor

LEVEL, N_DRAWS, MOST_CUTOFFS = 0.9, 500, 40
# Each set's file, its targets, and how many splits are averaged.
SETS = {
    "households": ("targets/households", slice(-6, None), 1),
    "water_quality": ("targets/water_quality", slice(-14, None), 1),
    "energy": ("energy", slice(-2, None), 3),
    "jura": ("targets/jura", slice(-3, None), 3),
}


def inside(truth, lower, upper):
    return (np.asarray(lower) <= np.asarray(truth)) & (np.asarray(truth) <= np.asarray(upper))


def ends(outputs, names):
    return (outputs[[f"{name}_{end}" for name in names]].to_numpy() for end in ("lower", "upper"))


def width_ratio(ours, theirs):
    """The geometric mean over the targets."""
    return np.exp(np.log(np.mean(ours, axis=0) / theirs).mean())


def puncc_intervals(X, Y, new, seed):
    """Split conformal intervals around a random forest, with Bonferroni's correction."""
    from deel.puncc.api.corrections import bonferroni
    from deel.puncc.api.prediction import BasePredictor
    from deel.puncc.regression import SplitCP

    X_fit, X_held, Y_fit, Y_held = train_test_split(X, Y, test_size=0.5, random_state=seed)
    conformal = SplitCP(BasePredictor(RandomForestRegressor(min_samples_leaf=3, random_state=seed)))
    conformal.fit(X_fit=X_fit, y_fit=Y_fit, X_calib=X_held, y_calib=Y_held)
    return conformal.predict(new, alpha=bonferroni(1 - LEVEL, Y.shape[1]))[1:]


def one_split(X, Y, seed):
    X, new, Y, truth = train_test_split(X, Y, test_size=0.25, random_state=seed)
    started = time.perf_counter()
    model = ReliabilityRegressor(confidence_level=LEVEL, random_state=seed).fit(X, Y)
    figures = {"seconds a target": (time.perf_counter() - started) / Y.shape[1]}
    figures["alone"] = inside(truth, *ends(model.predict_reliability(new), Y)).all(axis=1).mean()
    lower, upper = ends(model.predict_reliability(new, joint=True), Y)
    figures["joint"] = inside(truth, lower, upper).all(axis=1).mean()

    # The baseline is split conformal around our own predictions, calibrated on the test rows.
    errors = np.sort(np.abs(truth - model.predict(new)), axis=0)
    reach = errors[-int((len(errors) + 1) * (1 - LEVEL) / Y.shape[1] + 1e-9)]
    figures["width / Bonferroni"] = width_ratio(upper - lower, 2 * reach)
    if find_spec("deel"):
        low, high = puncc_intervals(X.to_numpy(), Y.to_numpy(), new.to_numpy(), seed)
        figures["puncc"] = inside(truth, low, high).all(axis=1).mean()
        figures["width / puncc"] = width_ratio(upper - lower, np.mean(high - low, axis=0))

    distribution = model.predict_distribution(new)
    draws = distribution.sample(N_DRAWS, random_state=seed)
    sums = np.quantile(sum(draws[name] for name in Y), [0.05, 0.95], axis=1)
    figures["sum"] = inside(truth.sum(axis=1), *sums).mean()
    limits = Y.quantile(0.75)
    figures["inside"] = distribution.inside({name: (None, limits[name]) for name in Y}).mean()
    figures["true share"] = (truth <= limits).all(axis=1).mean()
    return figures


def sets(names):
    for name in names or SETS:
        file, targets, n_splits = SETS[name]
        table = pd.read_csv(Path(os.environ["IPR_DATA_DIR"], f"{file}.csv.gz"))
        Y = table.iloc[:, targets]
        try:
            splits = [one_split(table.drop(columns=Y.columns), Y, seed) for seed in range(n_splits)]
        except InputError as error:
            print(name, error)
        else:
            print(name, pd.DataFrame(splits).mean().round(3).to_dict(), flush=True)


def paths(names):
    """Each cutoff's forecasts are drawn together, after an update with the labels up to it."""
    summaries = {"maximum": ("series", "max"), "over horizons": ("series", "sum")}
    summaries["over series"] = ("date", "sum")
    for name in names or forecasts.LOGS:
        log = forecasts.read(name)
        learned = forecasts.start_of(log, name)
        known = log[log.date <= learned]
        model = forecasts.unfitted().fit(known[forecasts.INPUTS], known.actual)
        later = list(log[log.cutoff >= learned].groupby("cutoff"))
        held = {summary: [] for summary in summaries}
        for seed, (cutoff, asked) in enumerate(later[:: -(-len(later) // MOST_CUTOFFS)]):
            arrived = log[(log.date > learned) & (log.date <= cutoff)]
            model, learned = model.update(arrived[forecasts.INPUTS], arrived.actual), cutoff
            draws = model.predict_distribution(asked[forecasts.INPUTS]).sample(N_DRAWS, seed)
            for summary, (by, how) in summaries.items():
                bounds = np.quantile(draws.groupby(asked[by]).agg(how), [0.05, 0.95], axis=1)
                held[summary] += [*inside(asked.actual.groupby(asked[by]).agg(how), *bounds)]
        print(name, {key: round(float(np.mean(each)), 3) for key, each in held.items()}, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"sets": sets, "paths": paths}[sys.argv[1]](sys.argv[2:])
