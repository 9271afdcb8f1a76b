from dataclasses import replace

import pytest

from ipr_mlflow.assessment.judging import assess
from ipr_mlflow.assessment.resampling import Range
from ipr_mlflow.report.wording import verdict
from tests.assessment.orders import fitted, noisy_when_large, orders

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
    value, low, high = sound.ranges["picp"]
    assert f"{value:.1%} (range {low:.1%} to {high:.1%}) of 1,500 targets" in verdict(sound)[1]


def test_errors_that_have_tripled(model):
    tripled = assess(model, *orders(1500, 1, lambda X: 3 * noisy_when_large(X)))
    assert headlines(tripled) == [
        "The error estimate shows no skill",
        "Coverage is too low",
        "Errors are larger than expected",
    ]
    assert "rank rows" in verdict(tripled)[0]


@pytest.mark.parametrize(
    ("coverage", "headline"),
    [
        (Range(0.897, 0.896, 0.898), "Coverage is slightly low"),
        (Range(0.903, 0.902, 0.904), "Coverage is right"),
        (Range(0.97, 0.95, 0.98), "Coverage is higher than it needs to be"),
        (Range(0.8, 0.44, 0.97), "Coverage is uncertain"),
    ],
)
def test_coverage(sound, coverage, headline):
    assert headlines(replace(sound, ranges={"picp": coverage}))[1] == headline


@pytest.mark.parametrize(
    ("ratio", "headline"),
    [
        (Range(1.02, 1.01, 1.03), "Errors are about as large as expected"),
        (Range(0.7, 0.6, 0.8), "Errors are smaller than expected"),
        (Range(1.4, 0.7, 2.5), "The size of errors is uncertain"),
    ],
)
def test_size_of_errors(sound, ratio, headline):
    assert headlines(replace(sound, error_ratio=ratio))[2] == headline


def test_a_weak_group_is_named(model):
    weak = X.index < 30
    assessment = assess(model, X, Y + 5 * weak, by=X["city"].mask(weak, "Bern"))
    assert "on the 30 rows where city is Bern" in verdict(assessment)[3]


def test_unfamiliar_rows_are_mentioned(model):
    assert headlines(assess(model, X.assign(city="Bern"), Y))[-1] == "Many rows are unfamiliar"


def test_too_few_groups_give_no_verdict(model):
    assert headlines(assess(model, X, Y, groups=X["express"])) == ["Too few groups to judge"]
