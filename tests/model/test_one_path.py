"""The fitted state owns its settings, and a log of forecasts is read by one rule in every verb."""

import copy

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from tests.forecasts.logs import fitted, inputs, stores
from tests.samples import assert_same, line


@pytest.mark.parametrize("setting", [{"calibrate_by": None}, {"bounds": (1, 2)}])
def test_a_setting_of_the_fit_moves_no_answer_until_the_next_fit(setting):
    X, y = line(600)
    X["wide"] = X.a > 0.8
    y += 10 * X.wide * np.random.default_rng(0).normal(size=600)
    model = ReliabilityRegressor("lr", "constant", calibrate_by="wide", cv=2).fit(X, y)
    changed = copy.copy(model).set_params(**setting)
    assert_same(changed.predict_reliability(X), model.predict_reliability(X))


def test_a_new_fit_forgets_the_last_update():
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(*line())
    assert model.update(*line(50, seed=1)).intake_.learned == 50
    assert model.fit(*line()).intake_ == (0, 0, 0)


def test_recalibrating_a_forecaster_counts_repeats_once_and_skips_unknown_actuals():
    log = stores(n_stores=6, n_cutoffs=40)
    middle = log.cutoff.median()
    model, new = fitted(log[log.date <= middle]), log[log.cutoff >= middle]
    known = new.date < new.date.max()
    twice = pd.concat([new.assign(actual=new.actual.where(known))] * 2)
    assert model.conformalize(inputs(twice), twice.actual).n_calibration_rows_ == known.sum()
