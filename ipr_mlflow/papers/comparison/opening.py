"""The first paper's opening example: which intervals notice that the middle is noisier?"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from tqdm import tqdm

from ipr_mlflow.conformal.metrics import interval_scores, rmse
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.data.datasets.synthetic import noisy_middle, noisy_middle_std
from ipr_mlflow.networks import VarianceNetwork
from ipr_mlflow.regressor import ReliabilityRegressor

CONFIDENCE_LEVEL = 0.95
BOOTSTRAP_LINES, BOOTSTRAP_ROWS = 100, 500


@no_autologging()
def opening_intervals(n_rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Each method's 95% interval for fresh rows of `noisy_middle`, in the order of x.

    Only the method "learned_error" has an `expected_error`.
    """
    X, y = noisy_middle(2 * n_rows, random_state=seed)
    test = X.assign(y=y, true_std=noisy_middle_std(X["x"]))[n_rows:].sort_values("x")
    kernel = ConstantKernel() * RBF() + WhiteKernel()
    network = partial(VarianceNetwork, random_state=seed)
    methods = {
        "gaussian_process": partial(_gaussian, GaussianProcessRegressor(kernel, normalize_y=True)),
        "delta_network": partial(_gaussian, network(noise="constant", n_members=1)),
        "bootstrap": partial(_bootstrap_lines, seed),
        "learned_error": partial(_learned_error, seed),
        "variance_network": partial(_gaussian, network()),
    }
    tables = [
        test.assign(method=name, **method(X[:n_rows], y[:n_rows], test[["x"]]))
        for name, method in tqdm(methods.items(), desc="opening figure", unit="method")
    ]
    return pd.concat(tables, ignore_index=True)


def summarise(intervals: pd.DataFrame) -> pd.DataFrame:
    """One row per method: its coverage overall, in the noisy middle and on the quiet sides."""
    methods = intervals.groupby("method", sort=False)
    return pd.DataFrame([{"method": name} | _score(rows) for name, rows in methods])


def verdict(summary: pd.DataFrame) -> str:
    best = summary.loc[summary["interval_score"].idxmin()]
    return (
        f"{best['method']} has the best interval score. It covers {best['picp_middle']:.0%} of the "
        f"noisy middle and {best['picp_sides']:.0%} of the sides, "
        f"at a level of {CONFIDENCE_LEVEL:.0%}."
    )


def _gaussian(model: Any, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> dict:
    mean, std = model.fit(X, y).predict(X_test, return_std=True)
    lower, upper = norm.interval(CONFIDENCE_LEVEL, mean, std)
    return {"prediction": mean, "lower": lower, "upper": upper}


def _bootstrap_lines(seed: int, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> dict:
    """The spread of lines fitted to resamples. As in the paper, it leaves out the noise."""
    resamples = np.random.default_rng(seed).integers(len(X), size=(BOOTSTRAP_LINES, BOOTSTRAP_ROWS))
    fits = [np.polyfit(X["x"].iloc[rows], y.iloc[rows], deg=1) for rows in resamples]
    lines = np.array([np.polyval(fit, X_test["x"]) for fit in fits])
    tail = (1 - CONFIDENCE_LEVEL) / 2
    lower, upper = np.quantile(lines, [tail, 1 - tail], axis=0)
    return {"prediction": lines.mean(0), "lower": lower, "upper": upper}


def _learned_error(seed: int, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> dict:
    model = ReliabilityRegressor(outcome="lr", random_state=seed).fit(X, y)
    outputs = model.predict_reliability(X_test, confidence_level=CONFIDENCE_LEVEL)
    return dict(outputs[["prediction", "lower", "upper", "expected_error"]])


def _score(rows: pd.DataFrame) -> dict[str, float]:
    y, lower, upper = rows["y"], rows["lower"], rows["upper"]
    covered, middle = y.between(lower, upper), rows["true_std"] == rows["true_std"].max()
    return {
        "picp": covered.mean(),
        "picp_middle": covered[middle].mean(),
        "picp_sides": covered[~middle].mean(),
        "interval_width": (upper - lower).mean(),
        "interval_score": interval_scores(y, lower, upper, CONFIDENCE_LEVEL).mean(),
        "outcome_rmse": rmse(rows["prediction"], y),
    }
