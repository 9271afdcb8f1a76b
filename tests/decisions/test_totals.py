import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.learners import LoggedPredictions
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


def half_width(model, X, by=None):
    totals = model.predict_total(X, by, 0.9)
    return (totals.upper - totals.lower).mean() / 2 / 1.645


@pytest.fixture(scope="module")
def by_shop():
    """Noise of 0.5, and shops' effects of 0.4 that a line cannot learn from their numbers."""
    X, y = line(6000, even=True)
    shop = np.arange(6000) // 20
    X = X.assign(shop=shop, same_shop=(7 * shop) % 300)
    y += np.random.default_rng(9).normal(0, 0.4, 300)[shop]
    return ReliabilityRegressor("lr", "constant", cv=2, random_state=0).fit(X, y)


@pytest.mark.parametrize("sizes", [[200], [200, 1], [100, 100], [50] * 4, [1] * 200])
def test_a_total_shares_what_its_rows_do_and_nothing_twice(by_shop, sizes):
    shop = np.arange(len(sizes)).repeat(sizes)
    X = line(len(shop), seed=1)[0].assign(shop=shop, same_shop=(7 * shop) % 300)
    # The 300 shops' effects have a mean of 0, since calibration has taken it out.
    of_shops = 0.4**2 * (np.square(sizes).sum() - len(shop) ** 2 / 300)
    assert half_width(by_shop, X) == pytest.approx((0.5**2 * len(X) + of_shops) ** 0.5, rel=0.15)


def stores(n_days, first_day, multiplies):
    """Forecasts for 30 stores that are right, but for a shock that each day's stores share."""
    random, day = np.random.default_rng(first_day), np.arange(n_days).repeat(30)
    forecast = np.tile(np.geomspace(5, 200, 30), n_days)
    shock = random.normal(size=n_days)[day] * (0.1 * forecast if multiplies else 5)
    X = pd.DataFrame({"day": first_day + day, "forecast": forecast})
    return X, forecast + shock + random.normal(0, 3, len(day))


@pytest.mark.parametrize("multiplies", [False, True])
def test_a_shock_adds_or_multiplies(multiplies):
    X, y = stores(300, 0, multiplies)
    model = ReliabilityRegressor(LoggedPredictions("forecast"), "constant").fit(X, y, time=X.day)
    X, _ = stores(1, 300, multiplies)
    for rows in (X, X[X.forecast > 50]):
        shared = 0.1 * rows.forecast.sum() if multiplies else 5 * len(rows)
        true_std = np.hypot(shared, 3 * len(rows) ** 0.5)
        assert half_width(model, rows) == pytest.approx(true_std, rel=0.15)


def test_a_shock_that_only_two_columns_together_tell_is_found():
    X, y = line(6000, even=True)
    cell = np.arange(6000) // 20
    y += np.random.default_rng(9).normal(0, 0.4, 300)[cell]
    X = X.assign(shop=cell % 20, month=cell // 20)
    model = ReliabilityRegressor("lr", "constant", cv=2, random_state=0).fit(X, y)
    assert half_width(model, X, cell) == pytest.approx(np.hypot(0.5 * 20**0.5, 0.4 * 20), rel=0.15)


def test_a_lingering_shock_widens_a_run_of_days_more_than_scattered_ones():
    day = np.arange(400).repeat(10)
    X, y = line(4000, even=True)
    y += np.random.default_rng(0).normal(0, 0.5, 25)[day // 16]
    date = pd.Timestamp(0) + pd.to_timedelta(day, "D")
    X = X.eval("logged = 3 * a + b")
    model = ReliabilityRegressor(LoggedPredictions("logged"), "constant")
    model.fit(X.assign(date=date), y, time=date)
    run, scattered = (X[:16].assign(date=date[:: 10 * step][:16]) for step in (1, 16))
    assert half_width(model, run) == pytest.approx(np.hypot(0.5 * 4, 0.5 * 16), rel=0.25)
    assert half_width(model, scattered) < half_width(model, run) / 2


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


def test_the_total_of_one_count_has_exactly_that_rows_interval():
    X, _ = line(600)
    counts = np.random.default_rng(0).poisson(4 * X.a)
    model = ReliabilityRegressor("lr", "lr", cv=2, random_state=0).fit(X, counts)
    totals, rows = model.predict_total(X, np.arange(600)), model.predict_reliability(X)
    np.testing.assert_array_equal(totals[["lower", "upper"]], rows[["lower", "upper"]])
