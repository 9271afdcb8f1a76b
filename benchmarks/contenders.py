"""Each contender, as a function from training rows to a fitted predictor.

A predictor returns a dict: an interval with the error expected, and if it can, `quantiles`.

Those that take an outcome learner get ours: `xgb` with its defaults. Those that need a
calibration or validation set hold out a quarter of the training rows.
"""

import numpy as np
from catboost import CatBoostRegressor
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator
from deup import DEUPRegressor
from mapie.regression import (
    ConformalizedQuantileRegressor,
    CrossConformalRegressor,
    SplitConformalRegressor,
)
from ngboost import NGBRegressor
from quantile_forest import RandomForestQuantileRegressor
from scipy.stats import norm
from sklearn.model_selection import KFold, train_test_split
from xgboost import XGBRegressor

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.learners import LEARNERS

LEVEL = 0.9
TAIL = (1 - LEVEL) / 2
LEVELS = np.arange(1, 20) / 20  # of the quantiles; the outer two are the interval
QUIET = {"thread_count": 1, "verbose": False, "allow_writing_files": False}


def xgb(seed, **params):
    return XGBRegressor(**LEARNERS["xgb"].outcome, random_state=seed, **params)


def split(X, y, seed):
    return train_test_split(X, y, test_size=0.25, random_state=seed)


def from_interval(prediction, lower, upper):
    """A peer without an error estimate is judged on its interval's width."""
    error = (upper - lower) / 2
    return {"prediction": prediction, "expected_error": error, "lower": lower, "upper": upper}


def from_quantiles(quantiles):
    quantiles = np.sort(quantiles, axis=1)
    return from_interval(*quantiles[:, [len(LEVELS) // 2, 0, -1]].T) | {"quantiles": quantiles}


def from_normal(mean, std):
    reach = norm.ppf(1 - TAIL) * std
    return from_interval(mean, mean - reach, mean + reach)


def from_mapie(model):
    def predict(X):
        prediction, interval = model.predict_interval(X)
        return from_interval(prediction, *np.sort(interval[:, :, 0], axis=1).T)

    return predict


def ipr(X, y, seed):
    model = ReliabilityRegressor(confidence_level=LEVEL, random_state=seed).fit(X, y)

    def predict(X):
        outputs = model.predict_reliability(X, quantiles=LEVELS.tolist())
        return {**outputs, "quantiles": outputs.filter(regex=r"^q\d").to_numpy()}

    return predict


def mapie_split(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    model = SplitConformalRegressor(xgb(seed), LEVEL, prefit=False)
    return from_mapie(model.fit(X, y).conformalize(X_held, y_held))


def mapie_cv_plus(X, y, seed):
    model = CrossConformalRegressor(xgb(seed), LEVEL, cv=KFold(5, shuffle=True, random_state=seed))
    return from_mapie(model.fit_conformalize(X, y))


def mapie_quantile(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    quantiles = [
        xgb(seed, objective="reg:quantileerror", quantile_alpha=level).fit(X, y)
        for level in (TAIL, 1 - TAIL, 0.5)
    ]
    model = ConformalizedQuantileRegressor(quantiles, LEVEL, prefit=True)
    return from_mapie(model.conformalize(X_held, y_held))


def crepes(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    model = WrapRegressor(xgb(seed))
    model.fit(X, y)
    model.calibrate(X_held, y_held, de=DifficultyEstimator().fit(X, y=y, scaler=True), cps=True)
    percents = (100 * LEVELS).round().tolist()
    return lambda X: from_quantiles(model.predict_percentiles(X, higher_percentiles=percents))


def deup(X, y, seed):
    """With its default loss it would scale intervals by a variance, which does far worse."""
    X, X_held, y, y_held = split(X, y, seed)
    model = DEUPRegressor(xgb(seed), loss="absolute", random_state=seed).fit(X, y)
    model.calibrate(X_held, y_held, alpha=1 - LEVEL)

    def predict(X):
        interval = model.predict_interval(X)
        return from_interval(model.predict(X), interval.lower, interval.upper)

    return predict


def ngboost(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    model = NGBRegressor(
        n_estimators=1000,
        learning_rate=0.03,
        minibatch_frac=min(1.0, 4_000 / len(X)),
        verbose=False,
        random_state=seed,
    )
    model.fit(X, y, X_held, y_held, early_stopping_rounds=30)

    def predict(X):
        fitted = model.pred_dist(X, max_iter=model.best_val_loss_itr + 1).params
        return from_normal(fitted["loc"], fitted["scale"])

    return predict


def catboost(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    model = CatBoostRegressor(loss_function="RMSEWithUncertainty", random_seed=seed, **QUIET)
    text = X.select_dtypes(exclude="number").columns.tolist() if hasattr(X, "columns") else None
    model.fit(X, y, cat_features=text, eval_set=(X_held, y_held), early_stopping_rounds=50)

    def predict(X):
        mean, variance = model.predict(X, prediction_type="RMSEWithUncertainty").T
        return from_normal(mean, np.sqrt(variance))

    return predict


def catboost_quantiles(X, y, seed):
    X, X_held, y, y_held = split(X, y, seed)
    loss = "MultiQuantile:alpha=" + ",".join(map(str, LEVELS))
    model = CatBoostRegressor(500, 0.1, loss_function=loss, random_seed=seed, **QUIET)
    model.fit(X, y, eval_set=(X_held, y_held), early_stopping_rounds=30)
    return lambda X: from_quantiles(model.predict(X))


def quantile_forest(X, y, seed):
    model = RandomForestQuantileRegressor(
        100, min_samples_leaf=5, max_samples_leaf=None, max_features=0.5, random_state=seed
    ).fit(X, y)
    return lambda X: from_quantiles(model.predict(X, LEVELS.tolist(), weighted_leaves=True))


INTERVAL_PEERS = [mapie_split, mapie_cv_plus, mapie_quantile, crepes, deup, ngboost, catboost]
QUANTILE_PEERS = [crepes, catboost_quantiles, quantile_forest]
CONTENDERS = {fit.__name__: fit for fit in [ipr, *INTERVAL_PEERS, *QUANTILE_PEERS]}
