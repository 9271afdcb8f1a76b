"""Intervals for logs of forecasts, night after night, beside a baseline and the models' own.

    IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/forecasts.py logs [NAME…]
    IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/forecasts.py own [NAME…]
    IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/forecasts.py useless [NAME…]
    IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/forecasts.py cqr [NAME…]
    IPR_DATA_DIR=… OMP_NUM_THREADS=1 python benchmarks/forecasts.py peer [NAME…]
    OMP_NUM_THREADS=1 python benchmarks/forecasts.py size

`cqr` needs MAPIE, and `peer` statsforecast. docs/results/forecasts.md has protocols and figures.
"""

import os
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor, Timeline
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.storage import to_files

LEVEL, BASELINE_ERRORS = 0.9, 40
LOGS = ["flu", "tourism", "m5", "m4_hourly"]
INPUTS = ["series", "cutoff", "date", "forecast"]
QUANTILES = {0.05: "q5", 0.1: "q10", 0.25: "q25", 0.75: "q75", 0.9: "q90", 0.95: "q95"}
TARGETS = {
    "concrete": "compressive_strength",
    "housing": "MEDV",
    "kin8nm": "y",
    "power_plant": "PE",
}
TABLE_ROWS, TABLE_SPLITS = 4_000, 3
# For the peer: the frequency, the season, which is also the horizon, and the steps between cutoffs.
PEER_LOGS = {"tourism": ("QS", 4, 1), "m5": ("D", 7, 7), "m4_hourly": ("h", 24, 24)}
PEER_SERIES = 20


def read(name):
    file = Path(os.environ["IPR_DATA_DIR"], "forecasts", f"{name}.csv.gz")
    return pd.read_csv(file, parse_dates=["cutoff", "date"])


def start_of(log, name=""):
    cutoffs = np.sort(log.cutoff.unique())
    return pd.Timestamp("2024-07-01" if name == "flu" else cutoffs[len(cutoffs) // 2])


def unfitted(quantiles=None):
    timeline = Timeline(time="date", series="series", cutoff="cutoff")
    settings = {"bounds": (0, None), "confidence_level": LEVEL, "random_state": 0}
    return ReliabilityRegressor(
        LoggedPredictions("forecast", quantiles), timeline=timeline, **settings
    )


def replay(log, start, model=None):
    """Each later row with its interval and the baseline's, and the totals by series and date."""
    known = log[log.date <= start]
    model = model or unfitted().fit(known[INPUTS], known.actual)
    rows, totals, learned = [], {"series": [], "date": []}, start
    for cutoff, asked in log[log.cutoff >= start].groupby("cutoff"):
        arrived = log[(log.date > learned) & (log.date <= cutoff)]
        model, learned = model.update(arrived[INPUTS], arrived.actual), cutoff
        rows.append(asked.join(model.predict_reliability(asked[INPUTS])))
        for by, found in totals.items():
            total = model.predict_total(asked[INPUTS], by=by)
            actual = asked.groupby(by).actual.sum()
            found.append(total.assign(actual=actual, cutoff=cutoff).reset_index(names=by))
    rows = pd.concat(rows)
    return rows.join(baseline(log)), *(pd.concat(found) for found in totals.values())


def nightly(log, start, quantiles=None):
    """Each later row with its interval, and nothing more."""
    X, known = log[INPUTS + list((quantiles or {}).values())], log.date <= start
    model, answers, learned = unfitted(quantiles).fit(X[known], log.actual[known]), [], start
    for cutoff, asked in X[log.cutoff >= start].groupby("cutoff"):
        arrived = (log.date > learned) & (log.date <= cutoff)
        model, learned = model.update(X[arrived], log.actual[arrived]), cutoff
        answers.append(model.predict_reliability(asked))
    return log.join(pd.concat(answers), how="inner"), model


def baseline(log):
    """The forecast, give or take a quantile of the series' latest errors at that horizon."""
    reach = pd.Series(np.nan, log.index)
    for _, rows in log.sort_values("date").groupby(["series", steps_ahead(log)]):
        errors = (rows.actual - rows.forecast).abs().to_numpy()
        reach[rows.index] = [
            np.quantile(errors[:n][-BASELINE_ERRORS:], LEVEL, method="higher") if n else np.nan
            for n in rows.date.searchsorted(rows.cutoff, "right")
        ]
    ends = {
        "baseline_lower": (log.forecast - reach).clip(0),
        "baseline_upper": log.forecast + reach,
    }
    return pd.DataFrame(ends)


def steps_ahead(log):
    return (
        (log.date - log.cutoff) / log.date.drop_duplicates().sort_values().diff().median()
    ).round()


def held(rows, prefix=""):
    return rows.actual.between(rows[f"{prefix}lower"], rows[f"{prefix}upper"])


def score(rows, known, prefix=""):
    """The interval score, in units of each series' mean error before the start."""
    unit = rows.series.map((known.actual - known.forecast).abs().groupby(known.series).mean())
    ends = rows[f"{prefix}lower"], rows[f"{prefix}upper"]
    return (interval_scores(rows.actual.to_numpy(), *ends, LEVEL) / unit).mean()


def thirds(values):
    """For each distinct value, or for each series of a Series, the third that it is in."""
    return (3 * (values.rank(method="dense") - 0.5) / values.nunique()).astype(int)


def in_thirds(covered, third):
    return " / ".join(f"{share:.2f}" for share in covered.groupby(third.to_numpy()).mean())


def standard_error(covered, cutoffs, n_blocks=10):
    """From runs of neighbouring cutoffs, whose forecasts overlap."""
    block = pd.factorize(cutoffs, sort=True)[0] * n_blocks // cutoffs.nunique()
    return covered.groupby(block).mean().sem()


def figures(log, start, model=None):
    known = log[log.date <= start]
    rows, by_series, by_date = replay(log, start, model)
    size = thirds(known.groupby("series").actual.mean())
    ours, theirs = score(rows, known), score(rows, known, "baseline_")
    return rows, {
        "baseline": theirs,
        "baseline's coverage": held(rows, "baseline_").mean(),
        "score": ours,
        "ratio": ours / theirs,
        "coverage": held(rows).mean(),
        "by horizon": in_thirds(held(rows), thirds(steps_ahead(rows))),
        "by size": in_thirds(held(rows), rows.series.map(size)),
        "series' totals": held(by_series).mean(),
        "series' totals by size": in_thirds(held(by_series), by_series.series.map(size)),
        "dates' totals": held(by_date).mean(),
        "their standard error": standard_error(held(by_date), by_date.cutoff),
        "unfamiliar": rows.unfamiliar.mean(),
    }


def logs(names):
    found = {}
    for name in names or LOGS:
        log, started = read(name), time.process_time()
        found[name] = figures(log, start_of(log, name))[1] | {"s": time.process_time() - started}
        show({name: found[name]})
    print(f"Geometric mean: {np.exp(np.mean([np.log(f['ratio']) for f in found.values()])):.3f}")


def own(names):
    """Chronos-2's forecasts with its own quantiles."""
    found = {}
    for name in names or LOGS:
        log = read(f"chronos_{name}").assign(own_lower=lambda d: d.q5, own_upper=lambda d: d.q95)
        rows, model = nightly(log, start := start_of(log), QUANTILES)
        known = log[log.date <= start]
        found[name] = {
            "ratio": score(rows, known) / score(rows, known, "own_"),
            "coverage": held(rows).mean(),
            "its own coverage": held(rows, "own_").mean(),
            "its share": model.reliability_.shares["own"],
        }
    show(found)
    print(f"Mean: {np.mean([figures['ratio'] for figures in found.values()]):.3f}")


def useless(names):
    """The same logs with each row's quantiles taken from another row, against none at all."""
    found = {}
    for name in names or LOGS:
        log, columns = read(f"chronos_{name}"), list(QUANTILES.values())
        offsets = log[columns].sub(log.forecast, axis=0).sample(frac=1, random_state=0)
        log[columns] = log.forecast.to_numpy()[:, None] + offsets.to_numpy()
        start = start_of(log)
        (rows, model), (plain, _) = nightly(log, start, QUANTILES), nightly(log, start)
        known = log[log.date <= start]
        found[name] = {
            "with them ÷ without": score(rows, known) / score(plain, known),
            "their share": model.reliability_.shares["own"],
        }
    show(found)


def cqr(names):
    """Without a timeline: boosted quantiles are logged, and MAPIE and we calibrate them."""
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    found = {}
    for name in names or TARGETS:
        data, runs = pd.read_csv(Path(os.environ["IPR_DATA_DIR"], f"{name}.csv.gz")), []
        for seed in range(TABLE_SPLITS):
            rows = np.random.default_rng(seed).permutation(len(data))[:TABLE_ROWS]
            X, y = data.drop(columns=TARGETS[name]).iloc[rows], data[TARGETS[name]].to_numpy()[rows]
            train, known, test = np.split(np.arange(len(y)), [len(y) // 2, 3 * len(y) // 4])
            boosters = [
                HistGradientBoostingRegressor(loss="quantile", quantile=level, random_state=seed)
                for level in (0.05, 0.95, 0.5)
            ]
            logged = X.copy()
            for column, booster in zip(["q5", "q95", "median"], boosters, strict=True):
                logged[column] = booster.fit(X.iloc[train], y[train]).predict(X)

            mapie = ConformalizedQuantileRegressor(boosters, confidence_level=LEVEL, prefit=True)
            theirs = mapie.conformalize(X.iloc[known], y[known]).predict_interval(X.iloc[test])[1]
            outcome = LoggedPredictions("median", {0.05: "q5", 0.95: "q95"})
            model = ReliabilityRegressor(outcome, confidence_level=LEVEL, random_state=seed)
            ours = model.fit(logged.iloc[known], y[known]).predict_reliability(logged.iloc[test])
            ends = np.sort(theirs[:, :, 0]).T, ours[["lower", "upper"]].to_numpy().T
            scores = [interval_scores(y[test], *each, LEVEL).mean() for each in ends]
            coverages = [((low <= y[test]) & (y[test] <= high)).mean() for low, high in ends]
            runs.append([scores[1] / scores[0], *coverages, model.fitted_.own_quantiles.share])
        figures = ["ours ÷ MAPIE's", "MAPIE's coverage", "our coverage", "its share"]
        found[name] = dict(zip(figures, np.mean(runs, axis=0), strict=True))
    show(found)


def peer_log(name):
    """statsforecast's forecasts of a log's series, with its own conformal intervals."""
    from statsforecast import StatsForecast
    from statsforecast.models import SeasonalExponentialSmoothing
    from statsforecast.utils import ConformalIntervals

    frequency, season, step = PEER_LOGS[name]
    series = read(name).drop_duplicates(["series", "date"]).sort_values(["series", "date"])
    names = series.series.unique()
    series = series[series.series.isin(names[:: max(len(names) // PEER_SERIES, 1)][:PEER_SERIES])]
    series = series[["series", "date", "actual"]].set_axis(["unique_id", "ds", "y"], axis=1)
    forecaster = StatsForecast([SeasonalExponentialSmoothing(season, 0.3, "f")], frequency)
    length = int(series.groupby("unique_id").size().min())
    # As many past windows as the first tested cutoff has, with a season left to fit the first on.
    n_past = length // 2 // season
    log = forecaster.cross_validation(
        df=series,
        h=season,
        step_size=step,
        n_windows=(length - 4 * season) // step,
        level=[round(100 * LEVEL)],
        prediction_intervals=ConformalIntervals(n_windows=n_past, h=season),
    )
    log.columns = ["series", "date", "cutoff", "actual", "forecast", "peer_lower", "peer_upper"]
    return log.assign(peer_lower=log.peer_lower.clip(0))


def peer(names):
    found = {}
    for name in names or PEER_LOGS:
        log = peer_log(name)
        rows, ours = figures(log, start := start_of(log))
        assert rows.peer_upper.notna().all()
        found[name] = {
            "peer": score(rows, log[log.date <= start], "peer_"),
            "peer's coverage": held(rows, "peer_").mean(),
        } | {key: ours[key] for key in ("baseline", "score", "coverage")}
    show(found)


def size(_, n_series=10_000, n_horizons=14, n_cutoffs=20, n_nights=6):
    """A log that ends on one day, as a nightly job sees it, and the nights after."""
    random = np.random.default_rng(0)
    level, n_days = np.geomspace(0.5, 500, n_series), n_cutoffs + n_nights
    walk = random.normal(0, 0.05, (n_horizons + n_days + n_horizons, n_series)).cumsum(axis=0)
    actual = random.poisson(level * np.exp(walk))
    names = np.array([f"S{number}" for number in range(n_series)], object)

    def rows(days, *, ahead=False):
        day, horizon, series = np.indices((len(days), n_horizons, n_series)).reshape(3, -1)
        day, horizon = n_horizons + np.array(days)[day], horizon + 1
        cutoff, date = (day, day + horizon) if ahead else (day - horizon, day)
        dates = [np.datetime64("2025-01-01", "s") + 86_400 * each for each in (cutoff, date)]
        columns = [names[series], *dates, level[series] * np.exp(walk[cutoff, series])]
        return pd.DataFrame(dict(zip(INPUTS, columns, strict=True))), actual[date, series]

    def timed(what, call, *arguments):
        started = time.process_time()
        result = call(*arguments)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{what}: {time.process_time() - started:.1f} s; peak so far {peak:.1f} GB", flush=True
        )
        return result

    def report_size(model):
        files = timed("save", lambda: to_files(model, allow_pickle=False))
        print(f"saved: {sum(map(len, files.values())) / 2**20:.1f} MB", flush=True)

    X, y = rows(range(n_cutoffs))
    model = timed(f"fit on {len(X):,} rows", unfitted().fit, X, y)
    del X
    for night in range(n_cutoffs, n_days):
        timed(f"update {night - n_cutoffs + 1}", model.update, *rows([night]))
        if night - n_cutoffs + 1 in (3, n_nights):
            report_size(model)
    X, y = rows([n_days - 1], ahead=True)
    answers = timed(f"answer {len(X):,} rows", model.predict_reliability, X)
    print(f"coverage: {held(answers.assign(actual=y)).mean():.3f}")


def show(found):
    table = pd.DataFrame(found).map(lambda cell: cell if isinstance(cell, str) else f"{cell:.3f}")
    print(table.to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    benchmarks = {each.__name__: each for each in (logs, own, useless, cqr, peer, size)}
    benchmarks[sys.argv[1]](sys.argv[2:])
