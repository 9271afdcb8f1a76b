"""Each check notices its own fault, and leaves a sound model alone."""

import re

import numpy as np
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.finding import Verdict
from tests.evaluation.assessment.orders import assess, fitted, orders, summary
from tests.truth.tables import FAMILIES, INPUTS, draw

X, Y = orders(1500, 1)
NOISE = Y - 50 - 2 * X["size"]


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(2000, 0), "constant")


def failed(assessment):
    return {name.split()[0] for name, finding in assessment.checks.items() if finding.failed}


def test_a_sound_model_passes_with_the_figures_that_a_user_would_get(model):
    checks, outputs = (
        assess(model, X, Y).checks,
        model.predict_reliability(X, quantiles=[0.05, 0.95]),
    )
    threshold = float(re.search(r"above ([\d.]+)", checks["p_above"].detail)[1])
    p_above = model.predict_reliability(X, above=threshold)["p_above"]
    for name, promised, observed in [
        ("corrected_prediction", model.predict_distribution(X).mean(), Y),
        ("q95", 0.05, outputs["q95"] < Y),
        ("q5", 0.05, outputs["q5"] > Y),
        ("p_above", p_above, threshold < Y),
        ("unfamiliar", 0.01, outputs["unfamiliar"]),
    ]:
        assert checks[name].verdict is Verdict.PASSED
        assert checks[name].figures["promised"].value == pytest.approx(np.mean(promised), abs=1e-3)
        assert checks[name].figures["observed"].value == pytest.approx(observed.mean())


def test_no_evidence_of_failure_is_not_a_pass(model):
    checks = assess(model, X[:25], Y[:25]).checks
    assert {finding.verdict for finding in checks.values()} == {Verdict.UNKNOWN}
    assert all(finding.headline.startswith("Too few rows to tell") for finding in checks.values())


def test_a_bias_that_coverage_hardly_shows(model):
    said = summary(assess(model, X, Y + 0.25))
    assert any(line.startswith("The model is biased") for line in said)
    assert "--recalibrate" in said[-1]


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
    assessment = assess(model, rows, Y)
    assert failed(assessment) == {"unfamiliar"}
    assert assessment.checks["unfamiliar"].headline == "Many rows are unfamiliar, mostly in city"
    assert "Bern" not in str(assessment.checks["unfamiliar"])


@pytest.mark.slow
def test_sound_models_are_seldom_told_that_they_fail():
    # The rows of these kinds really are unfamiliar or off, and the checks rightly say so.
    kinds = [kind for kind in INPUTS if kind not in ("new codes as text", "later dates")]
    cases = [(family, "plain") for family in FAMILIES] + [("continuous", kind) for kind in kinds]
    failures = []
    for seed, case in enumerate(cases):
        past, new = draw(*case, 0, seed, to_learn_from=True), draw(*case, 1, seed)
        model = ReliabilityRegressor("lr", cv=3, random_state=0).fit(past.X, past.y, **past.options)
        for rows in slice(100), slice(100, 500), slice(500, None):
            options = {name: values[rows] for name, values in new.options.items()}
            failures.append(failed(assess(model, new.X[rows], new.y[rows], **options)))
    assert np.mean([*map(bool, failures)]) <= 0.05, failures
