"""What holds of several targets together, against a known truth."""

import numpy as np
import pytest

from tests.targets.tables import KINDS, all_inside, households, quick

N_ROWS, N_NEW = 4000, 8000
CHANCE = 3.5 * np.sqrt(0.09 / N_ROWS + 0.09 / N_NEW)  # of a coverage of 0.9


@pytest.fixture(
    scope="module", params=[*((kind, 0.0) for kind in KINDS), ("together", 0.4)], ids=str
)
def trial(request):
    kind, missing = request.param
    model = quick(reliability="lr").fit(*households(N_ROWS, 0, kind, missing))
    return model, *households(N_NEW, 1, kind)


def test_joint_intervals_hold_at_their_level(trial):
    model, X, Y = trial
    joint = all_inside(model.predict_reliability(X, joint=True), Y).mean()
    assert joint == pytest.approx(0.9, abs=CHANCE)


def test_scenarios_cover_a_sum_of_the_targets(trial):
    model, X, Y = trial
    draws = model.predict_distribution(X).sample(400, random_state=0)
    weight = Y.rent.std() / Y.food.std()
    lower, upper = np.quantile(weight * draws["food"] + draws["rent"], [0.05, 0.95], axis=1)
    assert (weight * Y.food + Y.rent).between(lower, upper).mean() == pytest.approx(0.9, abs=0.03)


def test_the_chance_of_a_box_comes_true(trial):
    model, X, Y = trial
    distribution = model.predict_distribution(X)
    food, rent = distribution["food"].median(), distribution["rent"].quantile(0.3)
    chance = distribution.inside({"food": (None, food), "rent": (rent, None)})
    assert chance.mean() == pytest.approx(((Y.food <= food) & (Y.rent >= rent)).mean(), abs=0.03)


@pytest.mark.parametrize(
    ("kind", "missing", "truth"),
    [
        ("together", 0, 0.7),
        ("together", 0.4, 0.7),
        ("opposed", 0, -0.8),
        ("counts_and_amounts", 0, 0.7),
    ],
)
def test_ties_and_gaps_do_not_weaken_the_correlation(kind, missing, truth):
    X, Y = households(N_ROWS, 0, kind, missing)
    correlation = quick(reliability="lr").fit(X, Y).predict_distribution(X[:1]).correlation
    assert correlation.food.rent == pytest.approx(truth, abs=0.05)
