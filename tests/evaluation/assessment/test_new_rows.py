"""Each patient has a level of their own, which a model can learn only for those that it knows."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.core.formats import number
from tests.evaluation.assessment.orders import assess, fitted, orders, summary

LEVELS = np.random.default_rng(0).normal(0, 10, 80)


def visits(patients, seed):
    random, patient = np.random.default_rng(seed), np.repeat(patients, 20)
    X = pd.DataFrame({"patient": [f"p{k}" for k in patient], "dose": random.random(len(patient))})
    return X, pd.Series(LEVELS[patient] + 5 * X["dose"] + random.normal(size=len(X)), name="score")


@pytest.fixture(scope="module")
def model():
    return fitted(*visits(range(40), 1), "constant")


def test_a_test_on_known_codes_also_gives_the_figures_for_new_ones(model):
    said, (X_new, y_new) = summary(assess(model, *visits(range(40), 2))), visits(range(40, 80), 3)
    [held_out] = model.fitted_.new_rows
    assert said[2] == (
        f"That is for known values of patient: for new ones, held-out errors were "
        f"{number(held_out.mae)}, and widened 90% intervals held {held_out.coverage:.1%}."
    )
    # Forty levels give a mean error to about 12%, in training and here.
    assert held_out.mae == pytest.approx((y_new - model.predict(X_new)).abs().mean(), rel=0.5)


def test_a_test_on_new_codes_says_so(model):
    said = summary(assess(model, *visits(range(40, 80), 3)))
    assert said[2].startswith(
        "That is for new values of patient: for known ones, held-out errors were 0."
    )


def test_a_test_on_both_gives_the_error_and_coverage_of_each(model):
    X, y = visits(range(20, 60), 4)
    outputs = model.predict_reliability(X)
    rows = pd.DataFrame(
        {"error": (y - outputs.prediction).abs(), "held": y.between(outputs.lower, outputs.upper)}
    )
    known, new = rows.groupby(X.index >= 400).mean().itertuples()
    assert summary(assess(model, X, y))[2].endswith(
        f"known values of patient are off by {number(known.error)} with a coverage of "
        f"{known.held:.1%}, and new ones by {number(new.error)} with {new.held:.1%}."
    )


def test_a_table_without_such_a_column_is_told_nothing_of_it():
    assert assess(fitted(*orders(600, 0), "constant"), *orders(100, 1)).new_rows == []
