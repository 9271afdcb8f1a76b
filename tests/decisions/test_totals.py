import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from tests.samples import coverage, flats, line


def covered(model, X, y, by):
    totals = model.predict_total(X, by, 0.9)
    return coverage(totals, pd.Series(np.asarray(y)).groupby(np.asarray(by)).sum())


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor("lr", "lr", random_state=0).fit(*flats(600))


def test_independent_errors_add_as_the_root_of_their_number():
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(*line(5000, even=True))
    X, _ = line(100, seed=1)
    [(rows, total, lower, upper)] = model.predict_total(X, confidence_level=0.9).to_numpy()
    assert (rows, total) == (100, pytest.approx(model.predict_distribution(X).mean().sum()))
    assert (upper - lower) / 2 == pytest.approx(1.645 * 0.5 * 10, rel=0.05)


def test_large_totals_cover_although_the_method_misjudges_the_spread():
    def table(n_rows, random):
        X = random.uniform(size=(n_rows, 2))
        return X, X[:, 1] + random.normal(0, 0.05 + 2 * X[:, 0] ** 2)

    shares = []
    for random in map(np.random.default_rng, range(20)):
        model = ReliabilityRegressor("lr", "lr", cv=2).fit(*table(600, random))
        X, y = table(3000, random)
        shares.append([covered(model, X, y, np.arange(3000) // size) for size in (20, 1000)])
    assert np.mean(shares, axis=0) == pytest.approx([0.9, 0.9], abs=0.06)


@pytest.mark.parametrize("told", ["as a column", "as groups"])
def test_an_error_that_rows_share_widens_their_total(told):
    def shops(seed):
        X, y = line(3000, seed, even=True)
        shop = 1000 * seed + np.arange(3000) // 20
        y += np.random.default_rng(seed + 9).normal(0, 0.4, 150).repeat(20)
        return X.assign(shop=shop % 1000) if told == "as a column" else X, y, shop

    X, y, shop = shops(0)
    model = ReliabilityRegressor("lr", "constant", cv=2)
    model.fit(X, y, groups=shop if told == "as groups" else None)
    X, _, shop = shops(1)
    totals = model.predict_total(X, shop, 0.9)
    true_std = np.sqrt(20 * 0.5**2 + (20 * 0.4) ** 2)  # independent rows would give a third of it
    assert (totals.upper - totals.lower).mean() / 2 == pytest.approx(1.645 * true_std, rel=0.15)


def test_a_total_depends_on_its_rows_alone(model):
    X, _ = flats(200, seed=1)
    by_name = model.predict_total(X, "zone")
    assert by_name.rows.sum() == 200
    assert by_name.index.name == "zone"
    assert by_name.index[:3].tolist() == ["01234", "04100", "99000"]
    np.testing.assert_allclose(model.predict_total(X, X.zone.to_numpy()), by_name)
    np.testing.assert_allclose(model.predict_total(X[X.zone == "04100"]), by_name[1:2])
    streamed = model.total_of_batches([(X[:3], "zone"), (X[3:], "zone")])
    pd.testing.assert_frame_equal(streamed, by_name)


def test_one_row_keeps_its_interval_and_none_sum_to_zero(model):
    X, _ = flats(5, seed=1)
    alone, ends = model.predict_total(X, range(5)), ["lower", "upper"]
    np.testing.assert_allclose(alone[ends], model.predict_reliability(X)[ends])
    assert model.predict_total(X[:0]).to_numpy().tolist() == [[0, 0, 0, 0]]


@pytest.mark.parametrize(("by", "message"), [("town", "not among"), ([1, 2], "each of the 5 rows")])
def test_a_wrong_by_is_named(model, by, message):
    with pytest.raises(InputError, match=message):
        model.predict_total(flats(5)[0], by)
