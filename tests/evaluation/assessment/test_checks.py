"""Each check notices its own fault, and leaves a sound model alone."""

import numpy as np
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.assessment.checks import CHECKS
from ipr_mlflow.evaluation.assessment.judging import assess
from ipr_mlflow.evaluation.report.wording import verdict
from tests.evaluation.assessment.orders import fitted, orders
from tests.truth.tables import FAMILIES, INPUTS, draw

X, Y = orders(1500, 1)
NOISE = Y - 50 - 2 * X["size"]


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(2000, 0), "constant")


def outcomes(assessment):
    return {outcome.check.outputs: outcome for outcome in assessment.checks}


def failed(assessment):
    return {outcome.check.outputs for outcome in assessment.checks if outcome.failed}


def test_a_sound_model_passes_with_the_figures_that_a_user_would_get(model):
    assessment = assess(model, X, Y)
    found, outputs = outcomes(assessment), model.predict_reliability(X, quantiles=[0.05, 0.95])
    assert len(found) == len(CHECKS) - 1  # the totals over series need a timeline
    assert not failed(assessment) and len(verdict(assessment)) == 3
    assert found["q95"].observed.value == pytest.approx((outputs["q95"] < Y).mean())
    assert found["q5"].observed.value == pytest.approx((outputs["q5"] > Y).mean())
    mean = found["corrected_prediction"]
    assert mean.promised == pytest.approx(model.predict_distribution(X).mean().mean())
    assert mean.observed.value == pytest.approx(Y.mean())
    threshold = float(found["p_above"].what.split()[-1])
    p_above = model.predict_reliability(X, above=threshold)["p_above"]
    assert found["p_above"].promised == pytest.approx(p_above.mean())
    assert found["p_above"].observed.value == pytest.approx((threshold < Y).mean())


def test_a_bias_that_coverage_hardly_shows(model):
    assessment = assess(model, X, Y + 0.25)
    assert "corrected_prediction" in failed(assessment)
    [line] = [line for line in verdict(assessment) if line.startswith("The model is biased")]
    assert "--recalibrate" in line


def test_a_skew_that_leaves_the_mean_and_the_spread(model):
    skewed = np.random.default_rng(0).exponential(size=len(X)) - 1
    assert failed(assess(model, X, Y - NOISE + skewed)) == {"q5"}


@pytest.mark.parametrize("role", ["groups", "time"])
def test_errors_that_rows_share_break_only_the_totals(model, role):
    block = np.arange(len(X)) // 10
    shared = np.sqrt(0.5) * (NOISE + np.random.default_rng(0).normal(size=len(X))[block])
    assert failed(assess(model, X, Y - NOISE + shared, **{role: block})) == {"predict_total"}


def test_a_tenth_of_new_labels(model):
    rows = X.assign(city=X["city"].mask(X.index < 150, "Bern"))
    assert failed(assess(model, rows, Y)) == {"unfamiliar"}


@pytest.mark.slow
def test_sound_models_are_seldom_told_that_they_fail():
    cases = [(family, "plain") for family in FAMILIES] + [("continuous", kind) for kind in INPUTS]
    failures = []
    for seed, case in enumerate(cases):
        past, new = draw(*case, 0, seed, to_learn_from=True), draw(*case, 1, seed)
        model = ReliabilityRegressor("lr", cv=3, random_state=0).fit(past.X, past.y, **past.options)
        for rows in slice(100), slice(100, 500), slice(500, None):
            options = {name: values[rows] for name, values in new.options.items()}
            failures.append(failed(assess(model, new.X[rows], new.y[rows], **options)))
    assert np.mean([*map(bool, failures)]) <= 0.05, failures
