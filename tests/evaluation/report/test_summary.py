import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import r2_score

from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.assessment import findings
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.report.summary import main_findings
from tests.evaluation.assessment.orders import assess, fitted, noisy_when_large, orders, summary

X, Y = orders(1500, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(3000, 0, noisy_when_large))


@pytest.fixture(scope="module")
def sound(model):
    return assess(model, X, Y)


def headlines(assessment):
    return [finding.headline for finding in main_findings(assessment)]


def with_metric(assessment, name, measured):
    return replace(assessment, measured=assessment.measured | {name: measured})


def test_a_sound_model_is_told_in_few_words_with_each_figure_once(model, sound):
    outputs = model.predict_reliability(X)
    error, held = (Y - outputs["prediction"]).abs(), Y.between(outputs["lower"], outputs["upper"])
    skill = r2_score(error, outputs["expected_error"])
    accuracy, coverage, estimate, worst, advice = said = summary(sound)
    assert accuracy == (
        f"Predictions of size are off by {error.mean():.2f} on average, and explain "
        f"{r2_score(Y, outputs['prediction']):.1%} of the variance."
    )
    assert coverage == f"Coverage is right: 90% intervals held {held.mean():.1%} of the targets."
    assert estimate == f"The error estimate beats a constant one: its skill is {skill:.3f}."
    assert re.match(r"Errors are largest where .*size", worst)
    assert advice.startswith("Next: Use it")
    figures = re.findall(r"\d[\d.,]*\d", " ".join(said))
    assert len(" ".join(said).split()) <= 70 and len(set(figures)) == len(figures)


def test_errors_that_have_tripled(model):
    tripled = assess(model, *orders(1500, 1, lambda X: 3 * noisy_when_large(X)))
    assert headlines(tripled)[1:4] == [
        "Coverage is too low",
        "The error estimate shows no skill",
        "Errors are larger than expected",
    ]
    assert "rank rows" in summary(tripled)[2]
    assert summary(tripled)[-1].count("--recalibrate") == 1


@pytest.mark.parametrize(
    ("coverage", "headline"),
    [
        (Measured(0.897, 0.896, 0.898), "Coverage is slightly low"),
        (Measured(0.87, 0.865, 0.875), "Coverage is too low"),
        (Measured(0.903, 0.902, 0.904), "Coverage is right"),
        (Measured(0.97, 0.95, 0.98), "Coverage is higher than it needs to be"),
        (Measured(0.8, 0.44, 0.97), "Too few rows to tell whether coverage is right"),
        (Measured(0.93, 0.81, 0.99), "Too few rows to tell whether coverage is right"),
        (Measured(1.0, 0.88, 1.0), "Too few rows to tell whether coverage is right"),
        (Measured(0.89, 0.86, 0.92), "Coverage is right"),
    ],
)
def test_coverage(sound, coverage, headline):
    assert headlines(with_metric(sound, "picp", coverage))[1] == headline


@pytest.mark.parametrize(
    ("ratio", "headline"),
    [
        (Measured(1.02, 1.01, 1.03), "Errors are about as large as expected"),
        (Measured(0.7, 0.6, 0.8), "Errors are smaller than expected"),
        (Measured(1.1, 0.85, 1.5), "Too few rows to tell whether errors are as large as expected"),
    ],
)
def test_size_of_errors(sound, ratio, headline):
    assert findings.error_size(replace(sound, error_ratio=ratio)).headline == headline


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
    assert headlines(with_metric(sound, "reliability_skill", skill))[2] == headline


def test_twice_the_promised_misses_must_be_ruled_out(sound):
    vague = with_metric(replace(sound, promise=Promise(0.99)), "picp", Measured(0.99, 0.96, 1.0))
    assert headlines(vague)[1].startswith("Too few rows to tell")


def test_with_relative_errors_the_only_skill_is_the_logged_one():
    found = assess(fitted(X, Y, error_scale="relative"), *orders(500, 2, noisy_when_large))
    assert f"its skill is {number(found.metrics['reliability_skill'])}." in summary(found)[2]


def test_an_estimate_that_points_the_wrong_way(model):
    reversed_noise = assess(model, *orders(500, 1, lambda X: 10.2 - X["size"]))
    assert headlines(reversed_noise)[2] == "The error estimate is clearly worse than a constant"


def test_a_biased_model_is_told_how_much_the_correction_gains():
    (X_old, y_old), (X_new, y_new) = orders(1000, 0), orders(500, 1)
    biased = FrozenEstimator(DummyRegressor(strategy="constant", constant=40).fit(X_old, y_old))
    model = fitted(X_old, y_old, "constant").set_params(outcome=biased).fit(X_old, y_old)
    corrected = model.predict_distribution(X_new).mean()
    gain = 1 - np.sqrt(((y_new - corrected) ** 2).mean() / ((y_new - 40) ** 2).mean())
    said = summary(assess(model, X_new, y_new))
    assert f"The corrected prediction is better: its RMSE is lower by {gain:.1%}." in said


def test_a_weak_group_is_named(model):
    weak = X.index < 30
    said = summary(assess(model, X, Y + 9 * weak, by=X["city"].mask(weak, "Bern")))
    assert said[3].startswith("Coverage is uneven: it is too low for city Bern (")
    assert "--calibrate-by" in said[-1]


def test_unfamiliar_rows_name_their_column(model):
    found = headlines(assess(model, X.assign(size=X["size"] + 50 * (X.index < 300)), Y))
    assert "Many rows are unfamiliar, mostly in size" in found


def test_too_few_groups_give_no_verdict(model):
    assert headlines(assess(model, X, Y, groups=X["express"]))[1:] == [
        "Too few groups to tell whether coverage is right"
    ]
