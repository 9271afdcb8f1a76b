"""What format 2 got wrong is right once it is loaded. Its parts are set up as it stored them."""

import numpy as np
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.fingerprints import hash_numbers
from ipr_mlflow.columns.ranges import Ranges
from ipr_mlflow.storage.legacy import totals
from ipr_mlflow.storage.legacy.familiarity import SecondFamiliarity
from tests.samples import line


def with_measures(bias, correlation):
    """A model of 3,000 rows with noise of 0.5, whose last column has 150 shops."""
    X, y = line(3000, even=True)
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(X[["a", "b"]].assign(shop=0.0), y)
    sharing = {
        "n_rows": 3000,
        "values": [np.empty(0), np.empty(0), hash_numbers(np.arange(150.0))],
        "counts": [np.empty(0), np.empty(0), np.full(150, 20)],
        "by_column": np.array([0, 0, correlation]),
        "block_sizes": np.empty(0),
        "by_block": np.empty(0),
    }
    state = {
        "misfit": totals.Misfit.restore({"bias": bias, "spread": 1.0, "shared": 1 / 3000}),
        "sharing": totals.Sharing.restore(sharing),
    }
    model.fitted_ = model.fitted_.but(**totals.migrate(state))
    return model


def test_one_row_of_another_shop_leaves_a_total_as_wide():
    model, X = with_measures(0.0, 0.4), line(201, seed=1)[0].assign(shop=[7] * 200 + [8])
    for rows in (X[:200], X):
        total = model.predict_total(rows, confidence_level=0.9).iloc[0]
        assert total.upper - total.lower == pytest.approx(3.29 * 0.5 * 200 * 0.4**0.5, rel=0.1)


def test_a_plain_bias_is_taken_out_of_the_total():
    model, X = with_measures(-0.4, 0.0), line(1000, seed=1)[0].assign(shop=np.arange(1000) % 150)
    moved = model.predict_total(X).total[0] - model.predict_distribution(X).mean().sum()
    assert moved == pytest.approx(-0.4 * 0.5 * 1000, rel=0.05)


def test_a_code_at_the_median_is_in_range():
    years = np.pad(np.arange(1950.0, 2016), (0, 934))
    scale, nothing = years.std(), np.empty(0, int)
    ranges = Ranges(years[:, None] / scale)
    fields = {"ranges": ranges, "stretch": np.ones(1), "skewed": nothing, "zeros": nothing}
    fields |= {"low": ranges.low - 0.01, "high": ranges.high + 0.01, "watched": np.ones(1, bool)}
    familiarity = SecondFamiliarity.restore(fields | {"centers": ranges.low[None], "radius": 1.0})
    features = np.array([[0], [1990], [1900]]) / scale
    assert familiarity.is_unfamiliar(features, np.zeros((3, 1), bool)).tolist() == [0, 0, 1]
