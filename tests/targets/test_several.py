import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from ipr_mlflow import InputError, Timeline, storage, tune
from ipr_mlflow.learners import LoggedPredictions
from tests.samples import assert_same
from tests.targets.tables import all_inside, households, quick

X, Y = households()
NEW, TRUTH = households(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return quick().fit(X, Y)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_each_target_is_answered_as_it_would_be_alone(missing):
    X, Y = households(kind="counts_and_amounts", missing=missing)
    model = quick(reliability="lr").fit(X, Y)
    outputs, totals = model.predict_reliability(NEW, reasons=1), model.predict_total(NEW)
    for place, name in enumerate(Y):
        alone = quick(reliability="lr").fit(X[Y[name].notna()], Y[name].dropna())
        expected = alone.predict_reliability(NEW, reasons=1).add_prefix(f"{name}_")
        pd.testing.assert_frame_equal(outputs[expected.columns], expected)
        np.testing.assert_array_equal(model.predict(NEW)[:, place], alone.predict(NEW))
        assert totals[f"{name}_upper"][0] == alone.predict_total(NEW).upper[0]
        assert_same(model.explain(NEW[:3])[name], alone.explain(NEW[:3]))
    assert [column.name for column in model.output_columns(reasons=1)] == list(outputs)


def test_the_targets_of_an_array_are_numbered():
    model = quick().fit(X.to_numpy(), Y.to_numpy())
    assert model.target_names_ == ["y0", "y1"]
    assert model.predict(NEW.to_numpy()).shape == (300, 2)
    assert model.update(NEW.to_numpy(), TRUTH.to_numpy()).intake_.learned == 600


def test_with_one_target_nothing_is_renamed():
    model = quick().fit(X, Y[["food"]].squeeze())
    assert_same(model.predict_reliability(NEW, joint=True), model.predict_reliability(NEW))


def test_settings_and_options_may_differ_by_target():
    settings = {"tolerance": {"rent": 6}, "min_precision": 0.8, "bounds": {"food": (2, None)}}
    with pytest.warns(UserWarning, match="Target 'food'.*outside the bounds"):
        model = quick(**settings).fit(X, Y)
    outputs = model.predict_reliability(NEW, above={"food": 5})
    added = [name for name in outputs if name.endswith(("p_within", "accept", "p_above"))]
    assert added == ["food_p_above", "rent_p_within", "rent_accept"]
    assert outputs.food_lower.min() == 2
    assert outputs.rent_p_within.mean() == pytest.approx(0.954, abs=0.03)


def test_an_update_moves_only_the_target_that_drifted(model):
    X, Y = households(1000, seed=2, missing=0.2)
    shift = pd.Series({"food": 0, "rent": 30})
    updated = copy.copy(model).update(X, (Y + shift)[["rent", "food"]], time=np.arange(1000) // 50)
    assert updated.intake_.learned == Y.count().sum()
    outputs = updated.predict_reliability(NEW, joint=True)
    assert all_inside(outputs, TRUTH + shift).mean() == pytest.approx(0.9, abs=0.07)
    assert updated.has_seen(X, Y + shift).tolist() == Y.notna().any(axis=1).tolist()
    assert not updated.has_seen(NEW, TRUTH).any()
    assert_same(updated.without_updates().predict_reliability(NEW), model.predict_reliability(NEW))


def test_recalibrating_measures_the_dependence_anew(model):
    fresh = copy.copy(model).conformalize(*households(2000, seed=2, kind="opposed"))
    assert fresh.predict_distribution(NEW).correlation.food.rent == pytest.approx(-0.8, abs=0.05)


def test_rows_that_fitted_the_model_tell_nothing_of_the_dependence(model):
    X_fresh, Y_fresh = households(300, seed=2, kind="opposed")
    fresh = copy.copy(model).conformalize(X_fresh, Y_fresh)
    with pytest.warns(UserWarning, match="were used to fit the model, so they are left out"):
        mixed = copy.copy(model).conformalize(pd.concat([X, X_fresh]), pd.concat([Y, Y_fresh]))
    assert mixed.predict_distribution(NEW).correlation.food.rent == pytest.approx(-0.8, abs=0.1)
    assert_same(*(each.predict_reliability(NEW, joint=True) for each in (mixed, fresh)))


def test_a_saved_model_answers_the_same(model, tmp_path):
    files = storage.to_files(model, allow_pickle=False)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    loaded = storage.read_model(tmp_path, storage.flavor_entry(files))
    assert_same(*(each.predict_reliability(NEW, joint=True) for each in (loaded, model)))
    assert_same(*(each.predict_distribution(NEW).sample(3, 0) for each in (loaded, model)))


def test_a_frozen_model_or_logged_columns_give_each_target_its_prediction():
    theirs = LinearRegression().fit(*households(seed=3))
    frozen = quick(FrozenEstimator(theirs)).fit(X, Y)
    np.testing.assert_allclose(frozen.predict(NEW), theirs.predict(NEW))
    logged = quick({"rent": LoggedPredictions("b"), "food": LoggedPredictions("a")}).fit(X, Y)
    np.testing.assert_array_equal(logged.predict(NEW), NEW[["a", "b"]])


def test_each_target_is_tuned_by_itself():
    targets = Y.assign(rent=np.random.default_rng(0).normal(size=len(Y)), food=np.sin(20 * X.a))
    tuned = tune(quick("knn"), X, targets, n_trials=4, search_space={"n_neighbors": [3, 200]})
    assert tuned.outcome_params == {"food": {"n_neighbors": 3}, "rent": {"n_neighbors": 200}}
    assert tuned.fit(X, targets).outcome_["rent"].params["n_neighbors"] == 200


def test_a_joint_level_that_the_rows_cannot_bear_is_refused():
    random = np.random.default_rng(0)
    model = quick().fit(X[:100], random.normal(size=(100, 12)))
    with pytest.raises(InputError, match=r"12 targets.*240 calibration rows of each, got 100"):
        model.predict_reliability(NEW, joint=True)


@pytest.mark.parametrize(
    ("settings", "targets", "message"),
    [
        ({}, np.zeros((600, 51)), "at most 50 targets"),
        ({"timeline": Timeline("a")}, Y, "timeline takes one target"),
        ({}, Y.assign(rent="high"), "Target 'rent'"),
        ({}, Y.assign(rent=np.nan), r"No row has a value of \['rent'\]"),
        ({"tolerance": {"fod": 1}}, Y, r"tolerance names \['fod'\]"),
        ({"outcome": LoggedPredictions("a")}, Y, "an outcome of its own"),
    ],
)
def test_a_mistake_is_named(settings, targets, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(X, targets)


def test_an_array_keeps_its_order_where_a_column_is_an_id_for_one_target_only():
    random = np.random.default_rng(0)
    array = np.column_stack([random.permutation(400), random.normal(size=(400, 2))])
    targets = array @ [[0, 0.05], [3, 0], [0, 1]] + random.normal(0, 0.1, (400, 2))
    model = quick().fit(array, targets)
    assert model.by_target()["y0"].schema_.ids == [0]
    assert np.abs(model.predict(array) - targets).mean() < 0.1


def test_all_targets_read_a_column_as_all_rows_show_it():
    day = pd.date_range("2020-01-01", periods=len(X))
    tariff = pd.Series(np.where(day.day == 1, None, "night"), dtype=object)
    table = X.assign(day=day.strftime("%d.%m.%Y"), tariff=tariff)
    model = quick().fit(table, Y.assign(rent=Y.rent.where(day.day == 1)))
    for alone in model.by_target().values():
        assert list(alone.schema_.kinds.values()) == ["number", "number", "date", "category"]
    assert model.predict(table).shape == Y.shape


def test_a_shock_of_one_target_stays_out_of_the_sums_of_another():
    random, group = np.random.default_rng(0), np.arange(2000) // 20
    table, shared = pd.DataFrame({"x": random.normal(size=2000)}), random.normal(size=2000)
    food, rent = shared + random.normal(size=100)[group], shared + random.normal(0, 0.5, 2000)
    model = quick().fit(table, pd.DataFrame({"food": food, "rent": rent}), groups=group)
    distribution, totals = model.predict_distribution(table[:200]), model.predict_total(table[:200])
    draws = distribution.sample(4000, 0)
    for name in distribution:
        low, high = draws[name].sum().quantile([0.05, 0.95])
        width = totals[f"{name}_upper"][0] - totals[f"{name}_lower"][0]
        assert high - low == pytest.approx(width, rel=0.08)
    in_a_row = draws["food"].corrwith(draws["rent"], axis="columns").mean()
    assert in_a_row == pytest.approx(1 / np.sqrt(2 * 1.25), abs=0.05)
