"""Measure updating, the alarm and the weekly gate on streams whose labels come two days late.

Name the parts to run, or none for all. `bike` needs MAPIE. Times are CPU seconds on one thread.
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.data import friedman
from ipr_mlflow.evaluation.monitoring.watch import watch

LEVEL, LEVELS = 0.9, [0.5, 0.8, 0.9, 0.95]
DELAY, ROWS_A_DAY = 2, 24


def read(name):
    return pd.read_csv(Path(os.environ["IPR_DATA_DIR"]) / f"{name}.csv.gz")


def bike_stream():
    table = read("bike")
    X = table.drop(columns=["instant", "dteday", "casual", "registered", "yr", "cnt"])
    return X, table["cnt"].to_numpy(float), pd.factorize(table["dteday"])[0]


def demand(days, seed, noise=1.0):
    """Hourly demand that follows the hour and a price, with more noise where it is higher."""
    random, hour = np.random.default_rng(seed), np.arange(days * ROWS_A_DAY)
    X = pd.DataFrame({"hour": hour % 24, "price": random.uniform(1, 3, len(hour))})
    mean = 100 + 50 * np.sin(2 * np.pi * X["hour"] / 24) - 15 * X["price"]
    return X, (mean * (1 + 0.1 * noise * random.normal(size=len(hour)))).to_numpy(), hour // 24


def fitted(X, y, seed=0, **options):
    return ReliabilityRegressor(confidence_level=LEVEL, random_state=seed).fit(X, y, **options)


def replay(predict, learn, day):
    """Each day's outputs, once the labels of `DELAY` days before have been learned."""
    outputs = []
    for today in np.unique(day):
        if (arrived := day == today - DELAY).any():
            learn(arrived)
        outputs.append(predict(day == today))
    return pd.concat(outputs, ignore_index=True)


def at_levels(model, X):
    tables = dict(zip(LEVELS, model.predict_levels(X, LEVELS), strict=True))
    ends = {f"{end}{level}": tables[level][end] for level in LEVELS for end in ("lower", "upper")}
    return tables[LEVEL].assign(**ends).reset_index(drop=True)


def updated(model, X, y, day):
    model = model.without_updates()
    return replay(
        lambda rows: at_levels(model, X[rows]),
        lambda rows: model.update(X[rows], y[rows], time=day[rows]),
        day,
    )


def covers(outputs, y, level=""):
    return (outputs[f"lower{level}"] <= y) & (y <= outputs[f"upper{level}"])


def score(outputs, y):
    return interval_scores(y, outputs["lower"], outputs["upper"], LEVEL).mean()


def judged(outputs, y, day):
    by_month = covers(outputs, y).groupby(day).agg(["sum", "size"]).rolling(28).sum()
    figures = {
        "coverage": covers(outputs, y).mean(),
        "worst four weeks": (by_month["sum"] / by_month["size"]).min(),
        "interval score": score(outputs, y),
    }
    if "expected_error" in outputs:
        figures |= {f"at {at}": covers(outputs, y, at).mean() for at in LEVELS if at != LEVEL}
        week = (day - day.min()) // 7
        true_mae = (outputs["prediction"] - y).abs().groupby(week).mean()
        off = outputs["expected_error"].groupby(week).mean() / true_mae - 1
        figures["weeks within 25%"] = (off.abs() <= 0.25).mean()
    return figures


def mapie(method, held_out, prediction, y, day, gamma=None):
    """MAPIE's only input is our model's prediction, so that the outcome model is the same."""
    from mapie.regression import TimeSeriesRegressor

    identity, X = LinearRegression().fit([[0], [1]], [0, 1]), prediction[:, None]
    model = TimeSeriesRegressor(identity, method=method, cv="prefit").fit(*held_out)

    def predict(rows):
        ends = model.predict(X[rows], confidence_level=LEVEL, allow_infinite_bounds=True)[1]
        return pd.DataFrame(ends[:, :, 0], columns=["lower", "upper"])

    def learn(rows):
        if gamma:
            model.adapt_conformal_inference(X[rows], y[rows], gamma, confidence_level=LEVEL)
        model.update(X[rows], y[rows])

    # An infinite interval would have an infinite score, so the range of all targets stands in.
    return replay(predict, learn, day).replace({-np.inf: y.min(), np.inf: y.max()})


def tracked(model, X, y, day, step):
    """Quantile tracking (Angelopoulos, Candès and Tibshirani, 2023), in units of expected error."""
    fixed, offsets = model.predict_reliability(X).reset_index(drop=True), np.zeros(2)
    ends, tail = fixed[["lower", "upper"]].copy(), (1 - LEVEL) / 2

    def predict(rows):
        ends.loc[rows] += fixed.loc[rows, ["expected_error"]].to_numpy() * offsets * [-1, 1]
        return ends[rows]

    def learn(rows):
        missed = np.column_stack([y < ends["lower"], y > ends["upper"]])[rows]
        offsets[:] += step * (missed - tail).sum(axis=0)

    return replay(predict, learn, day)


def bike():
    X, y, day = bike_stream()
    old = day < 300
    started = time.process_time()
    model = fitted(X[old], y[old], time=day[old])
    fit_seconds = time.process_time() - started
    X_old, y_old, X, y, day = X[old], y[old], X[~old], y[~old], day[~old]
    outputs = {"no update": at_levels(model, X), "update": updated(model, X, y, day)}
    for step in (0.03, 0.1, 0.3):
        outputs[f"quantile tracking, step {step}"] = tracked(model, X, y, day, step)
    plain = clone(model).set_params(reliability="constant", cv=2)
    held_out = cross_val_predict(plain, X_old, y_old, cv=5)[:, None], y_old
    stream = held_out, model.predict(X), y, day
    outputs |= {"MAPIE EnbPI": mapie("enbpi", *stream), "MAPIE ACI": mapie("aci", *stream, 0.01)}
    table = pd.DataFrame({name: judged(each, y, day) for name, each in outputs.items()}).T
    print(table.round(3).to_string())

    model.update(X[day < 700], y[day < 700], time=day[day < 700])
    started = time.process_time()
    for today in range(700, 730):
        model.update(X[day == today], y[day == today], time=today)
    seconds = (time.process_time() - started) / 30
    print(
        f"A day's update {seconds:.3f} s, a fit {fit_seconds:.1f} s: 1/{fit_seconds / seconds:.0f}"
    )


def calm():
    table = read("power_plant")
    X, y, day = table.drop(columns="PE"), table["PE"].to_numpy(), np.arange(len(table)) // 24
    old = day < 100
    streams = {"power_plant": (fitted(X[old], y[old]), X[~old], y[~old], day[~old])}
    for seed in range(2):
        streams[f"demand {seed}"] = fitted(*demand(100, seed)[:2], seed), *demand(365, 100 + seed)
    for name, (model, X, y, day) in streams.items():
        cost = score(updated(model, X, y, day), y) / score(model.predict_reliability(X), y) - 1
        print(f"{name}: updating changes the interval score by {cost:+.2%}")


def kinds():
    """A model of `friedman` gets 3,000 changed labels, and is asked about 4,000 more."""
    models = [fitted(*friedman(1000, random_state=100 + seed), seed) for seed in range(10)]
    by = np.arange(4000) // 200
    for name, (factor, shift) in {"+ 8": (1, 8), "× 3": (3, 0)}.items():
        figures = []
        for seed, model in enumerate(models):
            X, y = friedman(7000, random_state=1 + seed)
            y, new = factor * y + shift, model.without_updates()
            new.update(X[:3000], y[:3000], time=np.arange(3000) // 30)
            X, y = X[3000:], y[3000:]
            outputs, totals = new.predict_reliability(X, corrected=True), new.predict_total(X, by)
            known = factor * outputs["prediction"] + shift
            is_quiet = outputs["reliability"] > outputs["reliability"].median()
            figures.append(
                {
                    "RMSE of the mean": np.sqrt(
                        np.mean((outputs["corrected_prediction"] - y) ** 2)
                    ),
                    "with the change known": np.sqrt(np.mean((known - y) ** 2)),
                    "quiet rows": covers(outputs, y)[is_quiet].mean(),
                    "noisy rows": covers(outputs, y)[~is_quiet].mean(),
                    "totals": covers(totals, y.groupby(by).sum()).mean(),
                }
            )
        print(name, pd.DataFrame(figures).mean().round(3).to_dict())


def alarms():
    false, delays, recovered = [], [], []
    for seed in range(10):
        X, y, day = demand([20, 100][seed % 2], seed)
        model = fitted(X, y, seed, time=day)
        for stream in range(10):
            X, y, day = demand(365, 1000 * (seed + 1) + stream)
            false.append(watch(model, X, y, time=day).metrics["alarm"])
        for change in (0, 150, 330):
            noise = np.where(np.arange(365 * ROWS_A_DAY) // ROWS_A_DAY < change, 1, 2)
            X, y, day = demand(365, 100 + seed, noise)
            alarm = watch(model, X, y, time=day).alarm
            delays.append((day[alarm.raised] + 1 - change) * ROWS_A_DAY if alarm else np.inf)
        X, y, day = X[day >= 300], y[day >= 300], day[day >= 300]
        recovered.append(covers(updated(model, X, y, day), y).groupby(day - 330).mean())
    print(f"Calm years with an alarm: {sum(false):.0f} of {len(false)}")
    for rows, own in zip((480, 2400), np.reshape(delays, (5, 2, 3)).swapaxes(0, 1), strict=True):
        found = f"median {np.median(own):.0f}, most {own.max():.0f}"
        print(f"Labels from doubled noise to the alarm, fitted on {rows} rows: {found}")
    by_day = pd.concat(recovered, axis=1).mean(axis=1).loc[0:]
    by_label = by_day.groupby(by_day.index // 4 * 4 * ROWS_A_DAY).mean()
    print(f"Coverage, by rows since the noise doubled: {by_label.round(3).to_dict()}")


def size():
    model = ReliabilityRegressor("lr", "constant", random_state=0).fit(*demand(100, 0)[:2])
    X, y, day = demand(3650, 1)
    for month in range(120):
        rows = day * 12 // 365 == month
        model.update(X[rows], y[rows], time=day[rows])
        if month in (11, 119):
            with TemporaryDirectory() as folder:
                ipr_mlflow.save_model(model, path := Path(folder, "model"))
                files = [file for file in path.rglob("*") if file.is_file()]
                n_bytes = sum(file.stat().st_size for file in files)
            print(f"Saved after {(month + 1) // 12} year(s) of updates: {n_bytes:,} bytes")


def weekly():
    X, y, day = demand(7 * 16, 0)
    streams = {
        "demand, with the day as an input": (X.assign(day=day), y, day, 7 * 12),
        "demand, without": (X, y, day, 7 * 12),
        "bike": (*bike_stream(), 300),
    }
    for number, (name, (X, y, day, change)) in enumerate(streams.items()):
        y = np.where(day < change, y, 3 * y)
        settings = ReliabilityRegressor(confidence_level=LEVEL, random_state=0)
        options = {"n_trials": 0, "refit": True, "register": f"weekly{number}", "promote": True}
        ipr_mlflow.log_model(
            fitted(X[day < change], y[day < change], time=day[day < change]),
            registered_model_name=options["register"],
        )
        mlflow.MlflowClient().set_registered_model_alias(options["register"], "champion", "1")
        for week in range(3):
            known, coming = day < change + 7 * week, (day - change) // 7 == week
            outcomes = {}
            if week:
                shuffled = np.random.default_rng(0).permutation(y[known])
                for kind, targets in (("shuffled", shuffled), ("retrained", y[known])):
                    outcomes[kind] = train(
                        settings, X[known], targets, y[known], day[known], options
                    )
            champion = ipr_mlflow.load_model(f"models:/{options['register']}@champion")
            outputs = champion.predict_reliability(X[coming])
            print(
                f"{name}, after {week} week(s): covers {covers(outputs, y[coming]).mean():.2f} of "
                f"the next, scores {score(outputs, y[coming]):.0f}; promoted: {outcomes}"
            )


def train(settings, X, targets, y, day, options):
    """The weekly command. A candidate with other targets is tested on the true ones."""
    if np.array_equal(targets, y):
        return ipr_mlflow.train(settings, X, y, time=day, **options).promoted
    old = day < day.max() - 4
    ipr_mlflow.log_model(
        clone(settings).fit(X[old], targets[old]), registered_model_name=options["register"]
    )
    return ipr_mlflow.promote(
        options["register"], "latest", X[~old], y[~old], time=day[~old]
    ).promoted


PARTS = {part.__name__: part for part in (bike, calm, kinds, alarms, size, weekly)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    chosen = parser.parse_args().parts or PARTS
    warnings.simplefilter("ignore")
    with threadpool_limits(1), TemporaryDirectory() as store:
        mlflow.set_tracking_uri(f"sqlite:///{store}/mlflow.db")
        mlflow.set_experiment(experiment_id=mlflow.create_experiment("drift", store))
        for name in chosen:
            print(f"\n== {name}", flush=True)
            PARTS[name]()
