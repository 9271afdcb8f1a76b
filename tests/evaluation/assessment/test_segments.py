import numpy as np
import pytest

from ipr_mlflow.evaluation.assessment import findings
from tests.evaluation.assessment.orders import assess, fitted, orders

PLANTED = {
    "hour ≤ 5 and express is true": lambda X: (X["hour"] <= 5) & X["express"],
    "city is “Pune”": lambda X: X["city"] == "Pune",
    "weight is missing": lambda X: X["weight"].isna(),
    "weekday of day is Saturday to Sunday": lambda X: X["day"].dt.day_of_week >= 5,
    "month of day is March": lambda X: X["day"].dt.month == 3,
}


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(1000, 0))


def planted(segment, n_rows, seed, factor=4):
    return orders(n_rows, seed, lambda X: np.where(PLANTED[segment](X), factor, 1))


@pytest.mark.parametrize("segment", PLANTED)
def test_a_planted_segment_is_found_and_nothing_else(model, segment):
    X, y = planted(segment, 4000, 1)
    (found,) = assess(model, X, y).segments.itertuples()
    share = PLANTED[segment](X).mean()
    assert set(found.segment.split(" and ")) == set(segment.split(" and "))
    assert found.share == pytest.approx(share, abs=0.02)
    assert found.ratio == pytest.approx(4 / (1 + 3 * share), rel=0.12)


def test_two_segments_are_both_found(model):
    first, second = "city is “Pune”", "weight is missing"
    X, y = orders(4000, 1, lambda X: np.where(PLANTED[first](X) | PLANTED[second](X), 4, 1))
    assert set(assess(model, X, y).segments["segment"]) == {first, second}


def test_even_noise_gives_no_segment_and_no_skill():
    assessment = assess(fitted(*orders(1000, 0), "auto"), *orders(2000, 1))
    assert assessment.segments.empty
    assert not assessment.has_skill
    assert "no skill" in findings.skill(assessment).headline


def test_one_bad_group_confirms_nothing_about_new_groups(model):
    X, y = planted("city is “Pune”", 2000, 1)
    customers = np.where(X["city"] == "Pune", -1, np.arange(2000) % 40)
    assert all(assess(model, X, y, groups=customers, seed=seed).segments.empty for seed in range(3))


def test_columns_that_the_model_lacks_are_not_searched(model):
    X, y = orders(2000, 1)
    assert assess(model, X.assign(leak=y - model.predict(X)), y).segments.empty


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [200, 2000])
def test_false_alarms_are_rare(n_rows):
    alarms = []
    for training_seed in range(5):
        model = fitted(*orders(1000, training_seed), "auto")
        for seed in range(100 * training_seed + 100, 100 * training_seed + 130):
            assessment = assess(model, *orders(n_rows, seed), seed=seed)
            alarms.append([not assessment.segments.empty, assessment.has_skill])
    print(f"\n{n_rows} rows: segments and skill claimed {np.sum(alarms, 0)} of {len(alarms)} times")
    assert (np.mean(alarms, axis=0) <= 0.04).all()


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "at_least"), [(500, 0.3), (2000, 0.95)])
def test_a_planted_segment_is_usually_found(model, n_rows, at_least):
    found = []
    for seed in range(1, 51):
        X, y = planted("hour ≤ 5 and express is true", n_rows, seed, factor=3)
        segments = assess(model, X, y, seed=seed).segments["segment"]
        found.append(any("hour" in text and "express" in text for text in segments))
    print(f"\n{n_rows} rows: found {sum(found)} of {len(found)} times")
    assert np.mean(found) >= at_least
