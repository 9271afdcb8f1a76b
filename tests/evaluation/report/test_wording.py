from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

from ipr_mlflow.evaluation.assessment.judging import assess
from ipr_mlflow.evaluation.assessment.resampling import Measured
from ipr_mlflow.evaluation.report.answers import overall
from ipr_mlflow.evaluation.report.wording import verdict
from tests.evaluation.assessment.orders import fitted, noisy_when_large, orders

X, Y = orders(1500, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(3000, 0, noisy_when_large))


@pytest.fixture(scope="module")
def sound(model):
    return assess(model, X, Y)


def headlines(assessment):
    return [sentence.split(":")[0] for sentence in verdict(assessment)]


def test_a_sound_model(sound):
    assert headlines(sound) == [
        "The error estimate beats a constant one",
        "Coverage is right",
        "Errors are about as large as expected",
    ]
    value, low, high = sound.measured["picp"]
    said = f"{value:.1%} (95% confidence interval {low:.1%} to {high:.1%}) of 1,500 targets"
    assert said in verdict(sound)[1]
    assert overall(sound).endswith(f"wide enough: they held {value:.1%} of the true values.")


def test_errors_that_have_tripled(model):
    tripled = assess(model, *orders(1500, 1, lambda X: 3 * noisy_when_large(X)))
    assert headlines(tripled) == [
        "The error estimate shows no skill",
        "Coverage is too low",
        "Errors are larger than expected",
        "The chances of extreme values are off",
        "Totals miss too often",
    ]
    assert "90% intervals are too narrow" in overall(tripled)
    assert "rank rows" in verdict(tripled)[0]


@pytest.mark.parametrize(
    ("coverage", "headline"),
    [
        (Measured(0.897, 0.896, 0.898), "Coverage is slightly low"),
        (Measured(0.903, 0.902, 0.904), "Coverage is right"),
        (Measured(0.97, 0.95, 0.98), "Coverage is higher than it needs to be"),
        (Measured(0.8, 0.44, 0.97), "Too few rows to tell whether coverage is right"),
        (Measured(0.93, 0.81, 0.99), "Too few rows to tell whether coverage is right"),
        (Measured(1.0, 0.88, 1.0), "Too few rows to tell whether coverage is right"),
        (Measured(0.89, 0.86, 0.92), "Coverage is right"),
    ],
)
def test_coverage(sound, coverage, headline):
    assert headlines(replace(sound, measured={"picp": coverage}))[1] == headline


@pytest.mark.parametrize(
    ("ratio", "headline"),
    [
        (Measured(1.02, 1.01, 1.03), "Errors are about as large as expected"),
        (Measured(0.7, 0.6, 0.8), "Errors are smaller than expected"),
        (Measured(1.1, 0.85, 1.5), "Too few rows to tell whether errors are as large as expected"),
    ],
)
def test_size_of_errors(sound, ratio, headline):
    assert headlines(replace(sound, error_ratio=ratio))[2] == headline


@pytest.mark.parametrize(
    ("skill", "headline"),
    [
        (Measured(0.005, 0.001, 0.01), "The error estimate barely beats a constant one"),
        (
            Measured(0.2, -0.1, 0.4),
            "Too few rows to tell whether the error estimate beats a constant one",
        ),
        (Measured(0.001, -0.01, 0.01), "The error estimate shows no skill"),
    ],
)
def test_skill(sound, skill, headline):
    assert headlines(replace(sound, skill=skill))[0] == headline


def test_twice_the_promised_misses_must_be_ruled_out(sound):
    vague = replace(sound, confidence_level=0.99, measured={"picp": Measured(0.99, 0.96, 1.0)})
    assert headlines(vague)[1].startswith("Too few rows to tell")


def test_with_relative_errors_the_only_correlation_is_the_logged_one():
    model = fitted(X, Y, error_scale="relative")
    X_new, y_new = orders(500, 2, noisy_when_large)
    outputs = model.predict_reliability(X_new)
    expected, error = outputs["expected_error"], (y_new - outputs["prediction"]).abs()
    shares, units = verdict(assess(model, X_new, y_new))[0].split("In the target's units")
    assert "shares of the prediction" in shares and "correlates" not in shares
    assert f"correlates {expected.corr(error):.2f}" in units


def test_an_estimate_that_points_the_wrong_way(model):
    reversed_noise = assess(model, *orders(500, 1, lambda X: 10.2 - X["size"]))
    assert headlines(reversed_noise)[0] == "The error estimate is clearly worse than a constant"


def test_a_biased_model_is_told_how_much_the_correction_gains():
    (X_old, y_old), (X_new, y_new) = orders(1000, 0), orders(500, 1)
    biased = FrozenEstimator(DummyRegressor(strategy="constant", constant=40).fit(X_old, y_old))
    model = fitted(X_old, y_old, "constant").set_params(outcome=biased).fit(X_old, y_old)
    corrected = model.predict_distribution(X_new).mean()
    gain = 1 - np.sqrt(((y_new - corrected) ** 2).mean() / ((y_new - 40) ** 2).mean())
    sentence = verdict(assess(model, X_new, y_new))[-1]
    assert sentence.startswith("The corrected prediction is better")
    assert f"lower by {gain:.1%}" in sentence


def test_a_weak_group_is_named(model):
    weak = X.index < 30
    assessment = assess(model, X, Y + 5 * weak, by=X["city"].mask(weak, "Bern"))
    assert "on the 30 rows where city is Bern" in verdict(assessment)[3]


def test_unfamiliar_rows_are_mentioned(model):
    assert headlines(assess(model, X.assign(city="Bern"), Y))[-1] == "Many rows are unfamiliar"


def test_too_few_groups_give_no_verdict(model):
    assert headlines(assess(model, X, Y, groups=X["express"])) == ["Too few groups to judge"]
