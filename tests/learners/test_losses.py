"""Named learners on counts and amounts: whatever the loss or scale, they predict the mean."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor, storage
from ipr_mlflow.learners.scales import PowerScale

SMOOTH = {"max_depth": 2, "n_estimators": 150}


def amounts(n_rows, seed):
    """Gamma targets, whose median is a sixth below their mean."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.uniform(size=(n_rows, 2)), columns=["a", "b"])
    mean = 500 * np.exp(2 * X.a)
    return X, generator.gamma(2, mean / 2), mean


def fitted(name, params, X, y, **settings):
    return ReliabilityRegressor(name, "constant", outcome_params=params, cv=2, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *[
            ("xgb", SMOOTH | {"objective": o})
            for o in ("count:poisson", "reg:tweedie", "reg:gamma")
        ],
        (
            "rf",
            {
                "criterion": "poisson",
                "min_samples_leaf": 100,
                "n_estimators": 10,
                "max_features": 2,
            },
        ),
        ("lr", {"target_power": 0}),
        ("lr", {"target_power": 0.5}),
    ],
)
def test_the_prediction_is_the_mean_and_is_saved(name, params, tmp_path):
    X, y, _ = amounts(4_000, 0)
    new, _, mean = amounts(1_000, 1)
    model = fitted(name, params, X, y)
    prediction = model.predict(new)
    assert prediction.mean() == pytest.approx(mean.mean(), rel=3 * y.std() / y.mean() / 4_000**0.5)
    assert (prediction - mean).std() < 0.25 * mean.std()
    for file, content in (files := storage.to_files(model, allow_pickle=False)).items():
        (tmp_path / file).write_bytes(content)
    loaded = storage.read_model(tmp_path, storage.flavor_entry(files))
    assert (loaded.predict(new) == prediction).all()


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
def test_the_default_trees_keep_the_sum_of_rare_claims(objective):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(size=(4_000, 4)), columns=list("abcd"))
    y = 1_000 * generator.poisson(0.16 * X.a)
    model = fitted("xgb", {"objective": objective}, X[:2_000], y[:2_000], random_state=0)
    assert model.predict(X[2_000:]).mean() == pytest.approx(y[:2_000].mean(), rel=0.15)


def test_a_leaf_that_the_user_chose_is_kept():
    X, y, _ = amounts(200, 0)
    y = y * (np.arange(len(y)) % 20 == 0)
    loss = {"objective": "reg:tweedie"}
    chosen = fitted("xgb", loss | {"min_child_weight": 5, "reg_lambda": 0}, X, y).outcome_.params
    assert (chosen["min_child_weight"], chosen["reg_lambda"]) == (5, 0)
    assert fitted("xgb", loss, X, y).outcome_.params["reg_lambda"] > 100


@pytest.mark.parametrize("power", [0, 0.5])
def test_a_scale_turns_back_has_its_slope_and_never_explodes(power):
    scale, target = PowerScale(power, largest=50.0), np.array([0.5, 7, 49])
    learned = scale.forward(target)
    assert scale.back(learned) == pytest.approx(target)
    assert scale.slope(target) == pytest.approx((scale.back(learned + 1e-7) - target) / 1e-7, 1e-4)
    assert scale.back(np.array([-1e3, 100.0])) == pytest.approx([0, 50 * 101])


@pytest.mark.parametrize(
    ("params", "lowest", "message"),
    [
        ({"objective": "count:poisson"}, -1, "'count:poisson' needs targets of 0 or more, got -1"),
        ({"objective": "reg:gamma"}, 0, "needs positive targets, got 0. 'reg:tweedie'"),
        ({"target_power": 0}, 0, "target_power=0 needs positive"),
        ({"target_power": 2}, 1, "from 0 .* to 1, got 2"),
        ({"target_power": 0.5, "objective": "reg:tweedie"}, 1, "Choose one of"),
    ],
)
def test_targets_that_a_loss_cannot_take_are_refused_with_their_own_value(params, lowest, message):
    X, y, _ = amounts(50, 0)
    with pytest.raises(InputError, match=message):
        fitted("xgb", params, X, np.append(y[1:], lowest))
