"""What `xgb` and `auto` save is searched for the training rows, as a reader of the files could."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.parts import Part
from ipr_mlflow.learners import make_learner
from ipr_mlflow.learners.base_learners import BaseLearners
from ipr_mlflow.learners.boosting import boost
from ipr_mlflow.learners.effects import Effects
from ipr_mlflow.learners.pooled import pooled_quantiles
from ipr_mlflow.learners.trees import TreeArrays
from ipr_mlflow.reliability.auto.leaves import _quantiles_by
from tests.samples import line
from tests.storage.test_saved_models import unpacked

N_ROWS = 701  # odd, so that a median is a row; and no array has this length by chance


def people():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": random.uniform(18, 90, N_ROWS), "debt": random.lognormal(8, 1, N_ROWS)}
    )
    X["income"] = X.debt * random.lognormal(0, 0.3, N_ROWS)
    return X, (500 * X.age + X.debt) * random.lognormal(0, 0.05 + X.age / 200)


def saved_numbers(folder):
    """The arrays and numbers of both stages, and the thresholds and leaves of each booster."""
    arrays, found = np.load(folder / "arrays.npz"), []

    def collect(node, is_wanted):
        if isinstance(node, float) and is_wanted:
            found.append(np.array([node]))
        elif isinstance(node, list):
            for item in node:
                collect(item, is_wanted)
        elif isinstance(node, dict) and is_wanted and "array" in node:
            found.append(arrays[node["array"]])
        elif isinstance(node, dict) and node.get("part") != "ranges":
            for item in node.values():
                collect(item, is_wanted or node.get("part") in ("learner", "auto_1"))

    collect(json.loads((folder / "manifest.json").read_text())["model"], False)
    return [array for array in found if array.dtype.kind == "f"]


def parts_within(value):
    if isinstance(value, Part):
        yield value
        yield from parts_within([*value.stored().values()])
    elif isinstance(value, list):
        for item in value:
            yield from parts_within(item)


def splits(trees):
    """The feature and the threshold of every split of a booster."""
    model = json.loads(trees.booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    nodes = pd.concat(
        pd.DataFrame(
            {name: tree[name] for name in ("split_indices", "split_conditions", "left_children")}
        )
        for tree in model["trees"]
    ).query("left_children > 0")
    return nodes.split_indices.to_numpy(), nodes.split_conditions.to_numpy(np.float32)


def n_matches(stored, values, tolerance):
    """How many of the stored numbers equal one of the values."""
    return sum(np.isclose(stored, value, rtol=tolerance, atol=0).sum() for value in values)


@pytest.mark.parametrize("outcome", ["auto", "xgb"])
def test_no_saved_number_is_a_rows_input_or_target(outcome, tmp_path):
    X, y = people()
    model = ReliabilityRegressor(outcome, cv=2, random_state=0).fit(X, y)
    assert not model.stages_keeping_rows_
    save_model(model, tmp_path / "model")
    arrays = saved_numbers(tmp_path / "model")
    assert len(arrays) > 50
    assert not [array.shape for array in arrays if N_ROWS in array.shape]

    fitted = model.fitted_
    rows, learner = fitted.reader.read(X)[0], fitted.outcome
    base = fitted.reliability.base_learners or learner.estimator.base_learners_
    standardised = (y.to_numpy() - learner.center) / learner.scale
    warped = base.scales.forward(standardised if outcome == "auto" else y.to_numpy())
    view = base.view(rows)
    scalings = [X.to_numpy(), rows.features, view.even, y.to_numpy(), standardised, warped]
    values = np.concatenate(scalings, axis=None)
    values = values[values != 0]  # the features are centred on their median

    exact = np.concatenate([array for array in arrays if array.dtype == float], axis=None)
    assert n_matches(exact, values, 1e-12) == 0
    # In 32 bits some numbers are equal by chance: as many as for values that are a little off.
    rounded = np.concatenate([array for array in arrays if array.dtype != float], axis=None)
    by_chance = np.isin(rounded, np.float32(values * 1.001)).sum()
    assert np.isin(rounded, np.float32(values)).sum() <= 2 * by_chance + 10

    forest = next(part for part in parts_within(base) if isinstance(part, TreeArrays))
    counts = np.bincount(forest.leaves(view.everything).ravel())
    assert counts[counts > 0].min() >= 5


@pytest.mark.parametrize("loss", ["reg:squarederror", "count:poisson", "reg:absoluteerror"])
@pytest.mark.parametrize("spread", [0, 2])
def test_boosted_trees_split_at_no_rows_value_and_have_no_leaf_of_a_few_rows(loss, spread):
    X, y = people()
    features, weight = X.to_numpy(), np.random.default_rng(1).lognormal(0, spread, N_ROWS)
    settings = {"objective": loss, "min_child_weight": 1, "subsample": 0.8, "seed": 0}
    trees = boost(settings, 20, features, y / y.mean(), weight)
    feature, threshold = splits(trees)
    assert len(feature) > 100
    assert not (features.astype(np.float32)[:, feature] == threshold).any()

    nodes = json.loads(trees.booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    leaves = trees.booster.predict(xgboost.DMatrix(features), pred_leaf=True).astype(int)
    for tree, ends in zip(nodes["trees"], leaves.T, strict=True):
        has_value = np.take(tree["split_conditions"], ends) != 0
        assert np.bincount(ends)[ends][has_value].min(initial=5) >= 5


def test_boosted_trees_answer_unrounded_rows_as_xgboosts_own_do():
    (X, y), (X_new, y_new) = line(2000), line(4000, seed=1)
    learner = make_learner("xgb", "outcome", None, 0)
    reader = Reader(X, keep_table=False)
    ours = learner.fit(reader.rows(Labelled.checked(X, y))).predict(reader.read(X_new)[0])
    theirs = learner.estimator.fit(X, y).predict(X_new)
    assert (ours - y_new).std() == pytest.approx((theirs - y_new).std(), rel=0.01)


def test_a_label_of_under_five_rows_has_no_effect():
    shop = np.repeat(np.arange(80), np.tile([1, 4, 5, 9], 20))
    X, y = line(len(shop))
    X["shop"], is_rare = [f"shop{k}" for k in shop], np.bincount(shop)[shop] < 5
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y + shop))
    mean, effect, _ = Effects(rows, rows.target).columns(rows).T
    by_label = BaseLearners.fit(rows, 0)[0].learners[-1].by_label
    for found in (mean, effect, by_label.take(rows.labels[:, 0], mode="clip")):
        assert not found[is_rare].any()
        assert found[~is_rare].all()


def test_a_pooled_quantile_is_the_mean_of_five_rows_and_keeps_a_pile():
    values = np.append(np.full(10, 0.1), np.arange(1.0, 12) ** 2)
    expected = [0.1, np.mean([0.1, 0.1, 1, 4, 9]), np.mean([49, 64, 81, 100, 121])]
    assert pooled_quantiles(values[::-1], [0, 0.5, 1]) == pytest.approx(expected)
    assert pooled_quantiles(values, 0.1) == 0.1
    _, found = _quantiles_by(np.zeros(21, int), values, np.ones(21), np.array([0, 0.5, 0.999]))
    assert found[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "params", "kept"), [("rt", {"min_samples_leaf": 1}, True), ("rt", {}, False)]
)
def test_a_tree_with_leaves_of_one_row_says_that_it_keeps_rows(name, params, kept):
    assert make_learner(name, "outcome", params, 0).keeps_rows is kept


@pytest.mark.parametrize("name", ["format_2/auto_outcome", "format_3/auto_waves"])
def test_an_older_blend_still_says_that_it_keeps_rows(name, tmp_path):
    assert "outcome" in unpacked(name, tmp_path).stages_keeping_rows_
