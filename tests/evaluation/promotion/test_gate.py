import copy
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.learners import LoggedPredictions
from tests.evaluation.assessment.orders import check_promotion, fitted, noisy_when_large, orders
from tests.samples import line

TRAINING = orders(4000, 0, noisy_when_large)
X, Y = orders(1000, 1, noisy_when_large)


@pytest.fixture(scope="module")
def sharp():
    return fitted(*TRAINING)


@pytest.fixture(scope="module")
def blunt():
    """The same predictions, with intervals that are as wide for all rows as for the noisiest."""
    model = fitted(*TRAINING, "constant", confidence_level=0.5)
    return model.conformalize(*orders(1000, 4, lambda X: 10.0))


def test_a_first_model_passes_on_coverage_alone(sharp):
    decision = check_promotion(sharp, None, X, Y)
    assert decision.passed
    assert decision.metrics == reliability_metrics(Y, sharp.predict_reliability(X), 0.9)
    assert f"{decision.metrics['picp']:.1%}" in decision.reasons[0]


def test_low_coverage_is_refused(sharp):
    decision = check_promotion(sharp, None, X, Y + 3)
    assert not decision.passed
    assert decision.reasons[0].startswith("Coverage is too low: 90% intervals held")


def test_scores_are_compared_at_one_level(sharp, blunt):
    assert check_promotion(sharp, blunt, X, Y).passed
    decision = check_promotion(blunt, sharp, X, Y, confidence_level=0.9)
    assert not decision.passed
    assert "worse beyond chance" in decision.reasons[0]


def test_an_equal_model_passes(sharp):
    assert check_promotion(sharp, sharp, X, Y).passed


def test_one_bad_spell_counts_once_when_time_is_given(sharp):
    spell = Y + 30 * X.index.isin(range(500, 550))
    assert not check_promotion(sharp, None, X, spell).passed
    assert check_promotion(sharp, None, X, spell, time=X.index).passed


@pytest.mark.parametrize(
    ("n_rows", "given", "reason"),
    [
        (20, {}, "Pass 10 more labelled rows"),
        (150, {"confidence_level": 0.99}, "at least 199, got 150"),
        (1000, {"groups": X["express"]}, "Too few groups"),
        (1000, {"time": X["day"].dt.quarter}, "got 4. Pass 1 more labelled period."),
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
    assert re.search(r"too uncertain.* about [\d,]+ more labelled rows", decision.reasons[0])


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
    challenger, champion = (
        ReliabilityRegressor("lr", "constant").fit(X[part], y[part])
        for part in (slice(200), slice(200, 500))
    )
    decision = check_promotion(challenger, champion, X, y)
    assert "Left out 500 rows" in decision.reasons[-1]
    assert decision.metrics == check_promotion(challenger, champion, X[500:], y[500:]).metrics


def test_coverage_a_little_short_is_told_with_its_confidence_interval(sharp):
    outputs = sharp.predict_reliability(X)
    y = np.where(X.index < 890, outputs["prediction"], outputs["upper"] + 1)
    reason = check_promotion(sharp, None, X, y).reasons[0]
    assert re.fullmatch(
        r"Coverage is high enough: .* 89.0% .* 86.9% to 90.9%. of 1,000 rows.", reason
    )


def test_a_far_better_challenger_is_not_refused_for_the_luck_of_its_calibration():
    """500 rows leave a sound model's coverage off by 1.3 points, which 5,000 rows can show."""
    decisions = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.random((5500, 2)), columns=["a", "b"])
        y = 10 * X.a + 20 * X.b + random.normal(size=5500)
        models = (fitted(X[:500][inputs], y[:500], "constant") for inputs in (["a", "b"], ["a"]))
        decisions.append(check_promotion(*models, X[500:], y[500:]))
    assert sum(not decision.passed for decision in decisions) <= 2  # 1 in 40 is expected
    assert any("slightly low" in decision.reasons[0] for decision in decisions)


def test_a_small_calibration_excuses_no_more_than_five_points():
    model = fitted(*orders(30, 0), "constant")
    outputs, (X_many, _) = model.predict_reliability(orders(5000, 1)[0]), orders(5000, 1)
    y = np.where(X_many.index < 0.84 * 5000, outputs["prediction"], outputs["upper"] + 1)
    assert not check_promotion(model, None, X_many, y).passed


def test_weights_decide_what_counts(sharp):
    off = X.index < 300
    assert not check_promotion(sharp, None, X, Y + 50 * off).passed
    assert check_promotion(sharp, None, X, Y + 50 * off, sample_weight=1 - 0.999 * off).passed
    weight = np.where(X.index < 50, 5.0, 1.0)
    weighed = check_promotion(sharp, None, X, Y, sample_weight=weight).metrics["picp"]
    outputs = sharp.predict_reliability(X)
    assert weighed == pytest.approx(np.average(Y.between(outputs.lower, outputs.upper), 0, weight))


class TestWhenTheChampionFails:
    """Targets have risen by 40, which the champion knows nothing of."""

    def decide(self, champion, change):
        X_old, y_old = TRAINING
        return check_promotion(fitted(X_old, change(y_old)), champion, X, Y + 40)

    def test_a_challenger_that_is_on_its_way_passes(self, sharp):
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
    assert "better beyond chance" in decision.reasons[1]


def test_an_error_estimate_that_points_the_wrong_way_is_told_so(sharp, blunt):
    X, y = orders(1000, 2, lambda X: 10.2 - X["size"])
    told = "clearly worse than a constant"
    assert told in check_promotion(sharp, None, X, y).reasons[-1]
    assert told not in " ".join(check_promotion(blunt, None, X, y).reasons)


def logged(column, X, y):
    model = ReliabilityRegressor(LoggedPredictions(column), "constant", confidence_level=0.9)
    return model.fit(X, y)


def test_a_constant_is_refused_though_its_intervals_score_as_well():
    """The champion's intervals are too wide, which costs as much as knowing nothing."""
    X, y = orders(1500, 0)
    champion = fitted(X[:500], y[:500], "constant")
    champion.conformalize(X[500:1000], y[500:1000] + np.resize([-12, 12], 500))
    constant = ReliabilityRegressor(DummyRegressor(), "constant", confidence_level=0.9)
    decision = check_promotion(constant.fit(X[:1000], y[:1000]), champion, X[1000:], y[1000:])
    assert not decision.passed
    assert re.match(r"The prediction's MAE is worse beyond chance", decision.reasons[0])
    assert re.search(r"interval score is better", " ".join(decision.reasons))


def test_a_biased_prediction_is_refused_however_well_its_intervals_are_centred():
    X, y = orders(2000, 0)
    X = X.assign(good=50 + 2 * X["size"], biased=55 + 2 * X["size"])
    biased, good = (logged(column, X[:1000], y[:1000]) for column in ("biased", "good"))
    decision = check_promotion(biased, good, X[1000:], y[1000:])
    ratio = re.search(r"MAE .* ratio of ([\d.]+)", decision.reasons[0])[1]
    assert not decision.passed
    assert float(ratio) == pytest.approx(5 / np.sqrt(2 / np.pi), rel=0.08)
    assert check_promotion(good, biased, X[1000:], y[1000:]).passed


def test_a_mean_may_replace_a_median_of_a_skewed_target():
    random = np.random.default_rng(0)
    size = random.uniform(1, 1.2, 8000)
    X = pd.DataFrame({"mean": size, "median": np.log(2) * size})
    y = random.exponential(size)
    mean, median = (logged(column, X[:4000], y[:4000]) for column in X)
    decision = check_promotion(mean, median, X[4000:], y[4000:])
    assert decision.passed
    assert "its RMSE is clearly better" in " ".join(decision.reasons)


@pytest.mark.parametrize("factor", [3, 1 / 3])
@pytest.mark.parametrize("seed", range(3))
def test_five_uneven_days_are_enough_to_replace_a_champion_that_fails(factor, seed):
    random, day = np.random.default_rng(seed), np.arange(24 * 65) // 24
    demand = random.lognormal(0, 1, 65)[day] * random.uniform(1, 3, len(day))
    y = factor * demand * (1 + 0.1 * random.normal(size=len(day)))
    X, old = pd.DataFrame({"demand": demand}), day < 60
    settings = {"confidence_level": 0.9, "random_state": 0}

    def fit(y):
        return ReliabilityRegressor("lr", "lr", **settings).fit(X[old], y[old])

    test = fit(y / factor), X[~old], y[~old]
    assert check_promotion(fit(y), *test, time=day[~old]).passed
    assert not check_promotion(fit(random.permutation(y)), *test, time=day[~old]).passed


def test_as_many_more_rows_as_a_refusal_asks_for_are_about_enough(sharp):
    def decide(n_groups):
        X, y = orders(10 * n_groups, 3, noisy_when_large)
        groups = X.index // 10
        y = np.where(groups % 10 == 0, y + 100, sharp.predict(X))
        return check_promotion(sharp, None, X, y, groups=groups)

    more = int(re.search(r"about (\d+) more", decide(10).reasons[0])[1])
    assert decide(10 + more // 10).passed
    assert not decide(10 + more // 40).passed


def test_without_time_a_champion_that_has_learned_the_rows_is_judged_as_it_served_them(sharp):
    challenger = fitted(TRAINING[0], TRAINING[1] + 40)
    updated = sharp.without_updates().update(X, Y + 40, time=X["day"])
    decision = check_promotion(challenger, updated, X, Y + 40)
    assert decision == check_promotion(challenger, sharp, X, Y + 40)
    assert decision.passed


class TestBesideAChampionThatIsKeptUpdated:
    """Targets have risen by 40 since it was fitted, and it has followed that for ten days."""

    DAY = np.arange(1000) // 25
    LATER = DAY >= 10

    @pytest.fixture
    def champion(self, sharp):
        early = ~self.LATER
        return sharp.without_updates().update(X[early], Y[early] + 40, time=self.DAY[early])

    def decide(self, champion, y_old):
        rows = X[self.LATER], Y[self.LATER] + 40
        return check_promotion(
            fitted(TRAINING[0], y_old), champion, *rows, time=self.DAY[self.LATER]
        )

    def test_a_challenger_that_updates_will_mend_as_they_did_the_champion_passes(self, champion):
        decision = self.decide(champion, TRAINING[1] + 34)
        assert decision.passed and "both were judged with updates" in decision.reasons[-1]
        as_it_stands = fitted(TRAINING[0], TRAINING[1] + 34), champion
        assert not check_promotion(*as_it_stands, X[self.LATER], Y[self.LATER] + 40).passed

    def test_updates_do_not_save_a_blind_or_a_worse_one(self, champion):
        shuffled = np.random.default_rng(0).permutation(TRAINING[1])
        assert not self.decide(champion, shuffled + 40).passed
        assert not self.decide(champion, TRAINING[1] - 10).passed

    def test_the_labels_that_it_has_learned_since_do_not_flatter_it(self, champion):
        informed = copy.copy(champion).update(X, Y + 40, time=self.DAY)
        assert self.decide(informed, TRAINING[1] + 40) == self.decide(champion, TRAINING[1] + 40)


def test_coverage_is_not_waived_for_one_constant_in_place_of_another():
    def constant(rise):
        model = ReliabilityRegressor(DummyRegressor(), "constant", confidence_level=0.9)
        return model.fit(TRAINING[0], TRAINING[1] + rise)

    assert not check_promotion(constant(28), constant(0), X, Y + 40).passed
    assert check_promotion(constant(40), constant(0), X, Y + 40).passed


def test_uncertain_coverage_is_no_bar_to_a_clearly_better_score(sharp, blunt):
    groups = X.index % 6
    y = np.where(groups == 0, sharp.predict_reliability(X)["upper"] + 0.01, Y)
    assert "too uncertain" in check_promotion(sharp, None, X, y, groups=groups).reasons[0]
    assert check_promotion(sharp, blunt, X, y, groups=groups).passed


@pytest.mark.parametrize("spoil", [np.random.default_rng(0).permutation, np.zeros_like])
def test_targets_that_are_spoiled_in_the_test_too_are_refused(sharp, spoil):
    decision = check_promotion(fitted(TRAINING[0], spoil(TRAINING[1])), sharp, X, spoil(Y))
    assert not decision.passed
    assert "Check that the targets belong to their rows" in decision.reasons[0]
