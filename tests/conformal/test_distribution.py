import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.conformal.calibration import Calibration
from ipr_mlflow.conformal.estimate import Estimate
from ipr_mlflow.core.rows import Rows
from tests.samples import OUTPUTS, line

LEVELS = np.arange(1, 20) / 20
X_NEW, Y_NEW = (part.set_axis(part.index[::-1] + 5) for part in line(300, seed=1))


@pytest.fixture(scope="module")
def model():
    settings = {"bounds": (-1.5, 5.5), "calibrate_by": "side", "random_state": 0}
    X, y = line(1500)
    return ReliabilityRegressor("lr", "lr", **settings).fit(X.assign(side=X.c > 0.5), y)


@pytest.fixture(scope="module")
def X():
    return X_NEW.assign(side=X_NEW.c > 0.5)


def distribution_of(targets, knots, asked=None, weight=None):
    """Calibrated on rows that all have these knots."""
    rows = Rows(targets[:, None], target=targets, prediction=0 * targets)
    rows = rows if weight is None else rows.but(weight=weight)
    estimate = Estimate(np.ones(len(targets)), np.tile(knots, (len(targets), 1)))
    asked = np.atleast_2d(knots if asked is None else asked)
    return Calibration(rows, estimate, None, relative=False).distribution(
        Estimate(np.ones(len(asked)), asked)
    )


def test_normal_scores_give_the_normal_distributions_closed_forms():
    normal = distribution_of(norm.ppf(np.arange(1, 20_000) / 20_000), [0.0, 1], asked=[10.0, 12])
    z = (13 - 10) / 2
    crps = 2 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    found = [normal.mean(), normal.median(), normal.std(), normal.sf(13), normal.crps([13])]
    assert np.ravel(found) == pytest.approx([10, 10, 2, norm.sf(z), crps], abs=2e-3)
    assert normal.quantile(0.975)[0] == pytest.approx(norm.ppf(0.975, 10, 2), abs=1e-3)


def test_weighted_moments_and_crps_equal_brute_force():
    random = np.random.default_rng(0)
    targets, weight = random.exponential(size=150), random.uniform(size=150)
    skewed, p = distribution_of(targets, [0.0, 0.3, 2], weight=weight), weight / weight.sum()
    crps = p @ np.abs(targets - 0.7) - p @ np.abs(targets - targets[:, None]) @ p / 2
    assert skewed.mean()[0] == pytest.approx(p @ targets)
    assert skewed.std()[0] == pytest.approx(np.sqrt(p @ (targets - p @ targets) ** 2))
    assert skewed.crps(0.7)[0] == pytest.approx(crps)
    assert skewed.sample(20_000, 0).mean(axis=1)[0] == pytest.approx(p @ targets, abs=0.03)


def test_equal_knots_give_a_value_its_own_probability():
    targets = np.r_[np.zeros(600), np.linspace(0.01, 2, 400)]
    zeros = distribution_of(targets, [-1.0, 0, 0, 1, 2])
    assert (zeros.cdf(0, strict=True)[0], zeros.cdf(0)[0]) == (0, 0.6)
    assert zeros.quantile([0.05, 0.3, 0.59]).to_numpy().tolist() == [[0, 0, 0]]


def test_every_answer_agrees_with_every_other(model, X):
    distribution, reach = model.predict_distribution(X), np.linspace(0.1, 2, len(X))
    outputs = model.predict_reliability(
        X, 0.9, reach, quantiles=[0.95, 0.05, 0.975], above=Y_NEW, corrected=True
    )
    added = ["p_within", "q95", "q5", "q97_5", "p_above", "corrected_prediction"]
    assert list(outputs) == [*OUTPUTS, *added]
    pd.testing.assert_frame_equal(distribution.interval(0.9), outputs[["lower", "upper"]])
    np.testing.assert_array_equal(outputs[["q5", "q95"]], outputs[["lower", "upper"]])
    assert outputs.p_above.equals(distribution.sf(Y_NEW))
    assert outputs.corrected_prediction.equals(distribution.mean())
    below, inside = (
        distribution.cdf(outputs.prediction + s * reach, strict=s < 0) for s in (-1, 1)
    )
    np.testing.assert_allclose(outputs.p_within, inside - below)


def test_quantiles_rise_respect_the_bounds_and_invert_the_cdf(model, X):
    distribution = model.predict_distribution(X)
    quantiles = distribution.quantile([0.002, *LEVELS, 0.998])
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.index.equals(X.index)
    assert quantiles.to_numpy().max() == 5.5 == distribution.sample(200, 0).to_numpy().max()
    assert (distribution.cdf(5.5) == 1).all()
    for p in LEVELS:
        free = quantiles[p] < 5.5
        np.testing.assert_allclose(distribution.cdf(quantiles[p])[free], p, atol=0.004)
        assert np.mean(quantiles[p] >= Y_NEW) == pytest.approx(p, abs=0.07)


def test_a_rows_answers_do_not_depend_on_its_batch(model, X):
    options = {"quantiles": 0.3, "above": 2, "corrected": True, "reasons": 2}
    together = model.predict_reliability(X[:40], **options)
    pd.testing.assert_frame_equal(model.predict_reliability(X[7:8], **options), together[7:8])


def test_a_percentage_is_of_the_prediction_on_any_model(model, X):
    tenth = 0.1 * np.abs(model.predict(X))
    np.testing.assert_array_equal(
        *(model.predict_reliability(X, tolerance=given).p_within for given in ("10%", tenth))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [95]}, "write 0.95"),
        ({"quantiles": "0.5"}, "between 0 and 1"),
        ({"quantiles": [0.9999]}, "needs at least 9999 calibration rows, got 1500"),
        ({"above": [1, 2]}, "one for each of the 300 rows"),
        ({"above": np.nan}, "must be a number"),
        ({"above": [np.nan] * 300}, "missing in row 304"),
        ({"tolerance": -1}, "0 or more"),
        ({"tolerance": "ten"}, "must be a number"),
        ({"corrected": "no"}, "True or False"),
        ({"reasons": 1.5}, "whole number"),
    ],
)
def test_a_wrong_option_is_named(model, X, options, message):
    with pytest.raises(InputError, match=message):
        model.predict_reliability(X, **options)


def test_the_listed_columns_are_those_that_come(model, X):
    options = {"tolerance": 1, "quantiles": [0.025], "above": 0, "corrected": True, "reasons": 1}
    outputs = model.predict_reliability(X[:2], **options)
    kinds = {"f": "double", "b": "boolean", "O": "string"}
    listed = {column.name: column.type for column in model.output_columns(**options)}
    assert list(listed.items()) == [(name, kinds[c.dtype.kind]) for name, c in outputs.items()]
    assert list(model.predict_reliability(X[:0], **options)) == list(outputs)
