import numpy as np
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.promotion.gate import check_promotion
from tests.assessment.orders import fitted, noisy_when_large, orders
from tests.samples import line

TRAINING = orders(4000, 0, noisy_when_large)
X, Y = orders(1000, 1, noisy_when_large)


@pytest.fixture(scope="module")
def sharp():
    return fitted(*TRAINING)


@pytest.fixture(scope="module")
def blunt():
    return fitted(*TRAINING, "constant", confidence_level=0.5)


def test_a_first_model_passes_on_coverage_alone(sharp):
    decision = check_promotion(sharp, None, X, Y)
    assert decision.passed
    assert decision.metrics == reliability_metrics(Y, sharp.predict_reliability(X), 0.9)
    assert f"{decision.metrics['picp']:.1%}" in decision.reasons[0]


def test_low_coverage_is_refused(sharp):
    decision = check_promotion(sharp, None, X, Y + 3)
    assert not decision.passed
    assert ", below the level of 90%" in decision.reasons[0]


def test_scores_are_compared_at_one_level(sharp, blunt):
    assert check_promotion(sharp, blunt, X, Y).passed
    decision = check_promotion(blunt, sharp, X, Y, confidence_level=0.9)
    assert not decision.passed
    assert "worse beyond sampling range" in decision.reasons[0]


def test_an_equal_model_passes(sharp):
    assert check_promotion(sharp, sharp, X, Y).passed


def test_one_bad_spell_counts_once_when_time_is_given(sharp):
    spell = Y + 30 * X.index.isin(range(500, 550))
    assert not check_promotion(sharp, None, X, spell).passed
    assert check_promotion(sharp, None, X, spell, time=X.index).passed


@pytest.mark.parametrize(
    ("n_rows", "given", "reason"),
    [
        (20, {}, "Too few rows"),
        (150, {"confidence_level": 0.99}, "at least 199, got 150"),
        (1000, {"groups": X["express"]}, "Too few groups"),
        (1000, {"time": X["day"].dt.quarter}, "Too few periods"),
    ],
)
def test_too_little_to_judge_is_a_refusal(sharp, n_rows, given, reason):
    decision = check_promotion(sharp, None, X[:n_rows], Y[:n_rows], **given)
    assert not decision.passed
    assert reason in decision.reasons[0]


def test_a_range_too_wide_to_show_anything_is_a_refusal(sharp):
    groups = X.index % 6
    decision = check_promotion(sharp, None, X, Y + 100 * (groups < 2), groups=groups)
    assert not decision.passed
    assert "too uncertain" in decision.reasons[0]


def test_a_champion_that_cannot_be_scored_is_named(sharp):
    with pytest.raises(ValueError, match=r"champion.*'colour'"):
        check_promotion(sharp, fitted(X.assign(colour=1), Y), X, Y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_rows", "true_coverage", "lowest", "highest"),
    [(200, 0.9, 0, 0.05), (1000, 0.9, 0, 0.05), (200, 0.85, 0.4, 1), (1000, 0.85, 0.97, 1)],
)
def test_refusal_rates(sharp, n_rows, true_coverage, lowest, highest):
    rng, refused = np.random.default_rng(0), []
    outputs = sharp.predict_reliability(X[:n_rows])
    for seed in range(200):
        inside = rng.random(n_rows) < true_coverage
        y = np.where(inside, outputs["prediction"], outputs["upper"] + 1)
        refused.append(not check_promotion(sharp, None, X[:n_rows], y, seed=seed).passed)
    print(f"\n{n_rows} rows, true coverage {true_coverage}: refused {np.mean(refused):.1%}")
    assert lowest <= np.mean(refused) <= highest


def test_rows_that_either_model_has_seen_are_left_out():
    X, y = line(900)
    candidate, champion = (
        ReliabilityRegressor("lr", "constant").fit(X[part], y[part])
        for part in (slice(200), slice(200, 500))
    )
    decision = check_promotion(candidate, champion, X, y)
    assert "Left out 500 rows" in decision.reasons[-1]
    assert decision.metrics == check_promotion(candidate, champion, X[500:], y[500:]).metrics


def test_coverage_a_little_short_is_not_said_to_be_no_less(sharp):
    outputs = sharp.predict_reliability(X)
    y = np.where(X.index < 890, outputs["prediction"], outputs["upper"] + 1)
    assert check_promotion(sharp, None, X, y).reasons[0] == (
        "Coverage of 1,000 rows is 89.0% (range 86.9% to 90.9%). "
        "The level of 90% lies within that range."
    )


def test_weights_decide_what_counts(sharp):
    off = X.index < 300
    assert not check_promotion(sharp, None, X, Y + 50 * off).passed
    assert check_promotion(sharp, None, X, Y + 50 * off, sample_weight=1 - 0.999 * off).passed
    weight = np.where(X.index < 50, 5.0, 1.0)
    weighed = check_promotion(sharp, None, X, Y, sample_weight=weight).metrics["picp"]
    outputs = sharp.predict_reliability(X)
    assert weighed == pytest.approx(np.average(Y.between(outputs.lower, outputs.upper), 0, weight))


class TestWhenTheHolderFails:
    """Targets have risen by 40, which the champion knows nothing of."""

    def decide(self, champion, change):
        X_old, y_old = TRAINING
        return check_promotion(fitted(X_old, change(y_old)), champion, X, Y + 40)

    def test_a_candidate_that_is_on_its_way_passes(self, sharp):
        decision = self.decide(sharp, lambda y: y + 32)
        assert decision.passed
        assert decision.metrics["picp"] < 0.7
        assert "waived" in decision.reasons[1]

    def test_one_that_is_no_better_does_not(self, sharp):
        decision = self.decide(sharp, lambda y: y - 1)
        assert not decision.passed
        assert "not clearly better" in decision.reasons[1]

    @pytest.mark.parametrize("rise", [32, 40])
    def test_nor_does_one_that_learned_from_shuffled_targets(self, sharp, rise):
        decision = self.decide(sharp, lambda y: y.sample(frac=1, random_state=1) + rise)
        assert not decision.passed
        assert "does not clearly beat a constant" in " ".join(decision.reasons)


def test_low_coverage_is_not_waived_beside_a_champion_that_covers(sharp):
    X_old, y_old = TRAINING
    wide = fitted(X_old, y_old + 50 * np.random.default_rng(0).normal(size=len(y_old)))
    decision = check_promotion(sharp, wide, X, Y + 3)
    assert not decision.passed
    assert "better beyond sampling range" in decision.reasons[1]


def test_an_error_estimate_that_points_the_wrong_way_is_told_so(sharp, blunt):
    X, y = orders(1000, 2, lambda X: 10.2 - X["size"])
    told = "clearly worse than a constant"
    assert told in check_promotion(sharp, None, X, y).reasons[-1]
    assert told not in " ".join(check_promotion(blunt, None, X, y).reasons)
