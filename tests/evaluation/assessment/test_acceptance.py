from dataclasses import replace

import numpy as np
import pytest

from ipr_mlflow import InputError
from ipr_mlflow.evaluation.assessment import findings
from ipr_mlflow.evaluation.finding import Measured, Verdict
from tests.evaluation.assessment.orders import assess, fitted, noisy_when_large, orders

TRAINING, (X, Y) = orders(3000, 0, noisy_when_large), orders(1500, 1, noisy_when_large)
GOAL = {"tolerance": 4, "min_precision": 0.8}


@pytest.fixture(scope="module")
def with_rule():
    return fitted(*TRAINING, **GOAL)


@pytest.fixture(scope="module")
def plain():
    return fitted(*TRAINING)


def sentence(assessment, words):
    told = [findings.review_rule(assessment), findings.p_within(assessment)]
    (found,) = [str(finding) for finding in told if finding and words in finding.headline]
    return found


def test_the_models_own_rule_is_judged_by_its_own_column(with_rule):
    assessment, outputs = assess(with_rule, X, Y), with_rule.predict_reliability(X)
    accepted, within = outputs["accept"], (Y - outputs["prediction"]).abs() <= 4
    share, precision = accepted.mean(), within[accepted].mean()
    assert assessment.metrics["accept_share"] == pytest.approx(share)
    assert assessment.metrics["accept_precision"] == pytest.approx(precision)
    said = findings.review_rule(assessment).sentence
    assert f"{share:.1%} of rows" in said and f"{precision:.1%} were within ±4" in said
    predicted = sentence(assessment, "close enough is calibrated")
    assert (
        f"{within.mean():.1%} of rows were within ±4, where {outputs['p_within'].mean():.1%}"
        in predicted
    )
    assert assess(with_rule, X, Y, **GOAL).metrics == assessment.metrics


def test_a_goal_can_be_set_for_a_model_that_has_none(plain):
    review = assess(plain, X, Y, **GOAL).acceptance.review
    fresh, y = orders(5000, 2, noisy_when_large)
    outputs = plain.predict_reliability(fresh, tolerance=4)
    accepted = outputs["p_within"] >= review.rule.threshold
    precision = ((y - outputs["prediction"]).abs() <= 4)[accepted].mean()
    assert not review.own and plain.review_ is None
    assert review.share.value == pytest.approx(accepted.mean(), abs=0.04)
    assert max(0.8, review.precision.low) < precision < review.precision.high


def test_no_row_is_judged_by_a_threshold_that_it_helped_to_find(plain):
    """31 hits are just enough to prove 90%, so no four fifths of them are."""
    assessment = assess(plain, X[:31], Y[:31], tolerance=100, min_precision=0.9)
    assert assessment.acceptance.review.rule.threshold is not None
    assert assessment.metrics["accept_share"] == 0


def test_a_percentage_is_a_share_of_each_prediction(plain):
    assessment, prediction = assess(plain, X, Y, tolerance="5%"), plain.predict(X)
    within = np.abs(Y - prediction) <= 0.05 * prediction
    assert assessment.acceptance.within.value == pytest.approx(within.mean())
    assert "within 5% of the prediction" in sentence(assessment, "close enough is calibrated")
    assert "accept_share" not in assessment.metrics


def test_a_goal_out_of_reach_says_what_could_be(with_rule):
    assessment = assess(with_rule, X, Y, tolerance=0.1)
    assert assessment.metrics["accept_share"] == 0
    assert "accept_precision" not in assessment.metrics
    assert "would hold for all rows" in sentence(assessment, "No row can skip review")
    assert "min_precision" not in findings.review_rule(assessment).sentence


def test_errors_that_have_grown_break_the_rule(with_rule):
    assessment = assess(with_rule, *orders(1500, 1, lambda X: 2 * noisy_when_large(X)))
    assert sentence(assessment, "The review rule misses its goal")
    assert sentence(assessment, "close enough is too hopeful")


@pytest.mark.parametrize(
    ("precision", "verdict", "headline"),
    [
        (Measured(0.85, 0.8, 0.9), Verdict.PASSED, "of rows can skip review"),
        (Measured(0.85, 0.7, 0.95), Verdict.UNKNOWN, "Too few rows to tell"),
        (Measured(0.78, 0.76, 0.81), Verdict.CAUTION, "missed its goal"),
        (Measured(0.7, 0.65, 0.75), Verdict.FAILED, "misses its goal"),
    ],
)
def test_only_a_rule_that_met_its_goal_gets_a_cheerful_headline(
    with_rule, precision, verdict, headline
):
    found = assess(with_rule, X[:200], Y[:200])
    review = replace(found.acceptance.review, precision=precision)
    told = findings.review_rule(replace(found, acceptance=replace(found.acceptance, review=review)))
    assert told.verdict is verdict and headline in told.headline


def test_probabilities_that_are_right_only_on_average(plain):
    assessment = assess(plain, *orders(1500, 1, lambda X: 10.2 - X["size"]), tolerance=4)
    assert sentence(assessment, "close enough is calibrated only on average")


def test_without_a_tolerance_there_is_nothing_to_judge(plain):
    assert assess(plain, X[:50], Y[:50]).acceptance is None
    with pytest.raises(InputError, match="min_precision needs a tolerance"):
        assess(plain, X, Y, min_precision=0.8)
