"""`auto` on data whose truth is known, and on each case that breaks a naive version of it."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import correlation, error_bins, reliability_metrics
from ipr_mlflow.data import noisy_middle, noisy_middle_std
from ipr_mlflow.learners import make_learner
from ipr_mlflow.reliability.auto import Auto, held_out_signals
from ipr_mlflow.reliability.base import gather_evidence
from tests.samples import coverage, line


def fit(X, y, outcome="xgb", **options):
    model = ReliabilityRegressor(outcome, confidence_level=0.9, cv=3, random_state=0)
    return model.fit(X, y, **options)


@pytest.mark.parametrize("with_outcome_data", [False, True])
def test_no_signal_depends_on_the_target_of_the_row_or_of_its_group(with_outcome_data):
    X, y = line(200)
    reader, group = Reader(X, keep_table=True), np.arange(200) // 4
    rows = reader.rows(Labelled.checked(X, y, groups=group))
    frozen = make_learner(FrozenEstimator(DummyRegressor().fit(X, y)), "outcome", None, 0)
    own = reader.rows(Labelled.checked(*line(seed=1))) if with_outcome_data else None
    before, after = (
        np.hstack(
            astuple(
                held_out_signals(
                    gather_evidence(frozen, r, k_folds(r.blocks, 10), outcome_rows=own)
                )
            )
        )
        for r in (rows, rows.but(target=rows.target + 100 * (group == 7)))
    )
    np.testing.assert_array_equal(before[group == 7], after[group == 7])
    assert (before != after).any(axis=1).mean() > 0.7


def test_tuning_judges_the_estimates_that_a_fit_gives_without_its_final_base_learners():
    X, y = noisy_middle(300, random_state=0)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    evidence = gather_evidence(
        make_learner("lr", "outcome", None, 0), rows, k_folds(rows.blocks, 3)
    )
    tuned, fitted = Auto(), Auto()
    np.testing.assert_array_equal(tuned.cross_estimate(evidence).knots, fitted.fit(evidence).knots)
    assert fitted.base_learners
    assert not tuned.base_learners


def test_it_finds_the_noisy_middle():
    X, y = noisy_middle(4000, random_state=1)
    outputs = fit(*noisy_middle(random_state=0)).predict_reliability(X)
    assert correlation(outputs.expected_error, noisy_middle_std(X.x)) > 0.93
    for part in (X.x.abs() <= 0.5, X.x.abs() > 0.5):
        assert coverage(outputs[part], y[part]) == pytest.approx(0.9, abs=0.045)


def test_it_sees_where_the_outcome_model_is_biased():
    X, _ = line(3000)
    y = np.sin(9 * X.a) + np.random.default_rng(0).normal(0, 0.05, 3000)
    metrics = reliability_metrics(
        y[1000:], fit(X[:1000], y[:1000], "lr").predict_reliability(X[1000:]), 0.9
    )
    assert metrics["reliability_corr"] > 0.95
    assert metrics["interval_width"] < 0.25 < metrics["outcome_mae"]


def test_the_intervals_shape_follows_the_row():
    X, _ = line(10_000)
    y = np.sign(X.a - 0.5) * (np.random.default_rng(0).exponential(1, 10_000) - 1)
    outputs = fit(X, y, "lr").predict_reliability(X)
    skew = outputs.upper + outputs.lower - 2 * outputs.prediction  # ±1.05 in truth
    assert skew[X.a > 0.55].mean() > 0.6
    assert skew[X.a < 0.45].mean() < -0.6


def test_with_nothing_to_learn_it_is_constant_and_says_so():
    X, y = line(3000, 1, even=True)
    with pytest.warns(UserWarning, match="same expected error"):
        outputs = fit(X, y, "lr").predict_reliability(X)
    assert outputs.expected_error.nunique() == 1
    assert np.ptp(outputs.upper - outputs.lower) < 1e-9


@pytest.mark.filterwarnings("ignore:reliability='auto' found")
def test_a_pattern_that_chance_shows_in_even_noise_hardly_moves_the_estimates():
    X, y = line(3000, even=True)
    error = fit(X, y, "lr").predict_reliability(X).expected_error
    assert error.std() < 0.06 * error.mean()


def test_duplicated_rows():
    (X, y), (X_new, y_new) = line(400), line(2000, seed=1)
    outputs = fit(pd.concat([X, X]), pd.concat([y, y])).predict_reliability(X_new)
    assert coverage(outputs, y_new) > 0.86


def test_new_groups():
    def patients(seed):
        X, y = line(150, seed)
        X, y = X.loc[X.index.repeat(8)], y.repeat(8)
        jitter = np.random.default_rng(seed).normal(0, 0.003, (len(X), 4))
        return X + jitter[:, :3], y + jitter[:, 3]

    def covered(seed, *, grouped):
        (X, y), (X_new, y_new) = patients(seed), patients(seed + 1)
        model = fit(X, y, groups=X.index if grouped else None)
        return coverage(model.predict_reliability(X_new), y_new)

    assert covered(0, grouped=False) < 0.6
    # With 150 patients, one fit's coverage strays by 0.03.
    assert np.mean([covered(seed, grouped=True) for seed in (0, 2, 4)]) > 0.85


def test_later_times():
    X, _ = line(2400)
    random, day = np.random.default_rng(0), np.arange(2400) // 8
    X["b"], X["c"] = random.normal(size=(2, 300))[:, day]  # the day's weather
    y = X.a + random.normal(0, 1, 300)[day] + random.normal(0, 0.1, 2400)
    past, future = day < 150, day >= 150
    shuffled, in_time = (fit(X[past], y[past], time=time) for time in (None, day[past]))
    # Without `time`, the fit finds that the weather stands for the day.
    assert coverage(shuffled.predict_reliability(X[future]), y[future]) > 0.85
    assert coverage(in_time.predict_reliability(X[future]), y[future]) > 0.85


def test_a_column_that_never_varied_moves_no_estimate():
    X, y = line()
    model = fit(X.assign(still=0.1), y, "lr")
    usual, wild = (model.predict_reliability(X.assign(still=value)) for value in (0.1, 1.0))
    np.testing.assert_allclose(wild.expected_error, usual.expected_error, rtol=1e-6)
    assert wild.unfamiliar.all()


@pytest.mark.parametrize("outcome", ["rt", "lr"])
def test_beyond_the_range_intervals_follow_a_linear_truth(outcome):
    def table(n_rows, seed):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.uniform(size=(n_rows, 3)), columns=[*"abc"])
        return X, random.normal(0, 0.1 + 0.4 * X.c)

    (X, noise), (X_new, new_noise) = table(1000, 0), table(500, 1)
    model, errors = fit(X, 10 * X.a - 4 * X.b + noise, outcome), []
    for a in (0.5, 1.1, 2, -3):  # farther out, a value is taken for a slip
        outputs = model.predict_reliability(X_new.assign(a=a))
        y = 10 * a - 4 * X_new.b + new_noise
        assert coverage(outputs, y) > 0.8
        errors.append([outputs.expected_error.mean(), np.abs(y - outputs.prediction).mean()])
    expected, actual = np.transpose(errors)
    assert (np.diff(expected) > 0).all()
    if outcome == "rt":
        assert expected == pytest.approx(actual, rel=0.5)
    else:  # The outcome follows the line, so only the doubt that the line goes on remains.
        assert expected[-1] < 9
    assert model.predict_reliability(X_new.assign(a=1e12)).expected_error.max() < 1e14


def test_it_finds_a_smooth_truth_that_trees_miss():
    X, _ = line(3000)
    y = np.sin(6 * (X.a + X.b)) + np.random.default_rng(0).normal(0, 0.01, 3000)
    outputs = fit(X[:2000], y[:2000], "rt").predict_reliability(X[2000:], corrected=True)
    errors = outputs[["corrected_prediction", "prediction"]].sub(y[2000:], axis=0).std()
    assert errors.corrected_prediction < 0.4 * errors.prediction


def test_quantiles_of_ratings_are_ratings_with_about_the_right_chances():
    X, _ = line(4000)
    chance = 0.1 + 0.8 * X.a
    y = 3.0 + (np.random.default_rng(0).random(4000) < chance)
    distribution = fit(X[:2000], y[:2000], "lr").predict_distribution(X[2000:])
    assert distribution.quantile([0.05, 0.5, 0.95]).isin([3, 4]).to_numpy().mean() > 0.85
    assert np.abs(distribution.sf(3.5) - chance[2000:]).mean() < 0.07


def test_two_modes_keep_their_gap():
    X, _ = line(4000)
    random = np.random.default_rng(0)
    y = X.b + 10 * (random.random(4000) < 0.2 + 0.6 * X.a) + random.normal(0, 0.3, 4000)
    distribution = fit(X[:2000], y[:2000], "lr").predict_distribution(X[2000:])
    assert (distribution.cdf(8) - distribution.cdf(3)).mean() < 0.2  # a normal puts 0.38 there


def test_a_log_target_reaches_the_base_learners():
    X, _ = line(2500)
    y = np.exp(8 * X.a + np.sin(6 * X.b) + np.random.default_rng(0).normal(0, 0.05, 2500))
    model = ReliabilityRegressor("lr", log_target=True, confidence_level=0.9, random_state=0)
    outputs = model.fit(X[:1000], y[:1000]).predict_reliability(X[1000:])
    assert ((outputs.upper - outputs.lower) / y[1000:]).median() < 0.3  # the noise gives 0.16
    assert coverage(outputs, y[1000:]) > 0.86


@pytest.mark.parametrize(
    "options",
    [{"reliability_params": {"max_depth": "x"}}, {"outcome_params": {"max_depth": -3}}],
)
def test_a_wrong_hyperparameter_is_the_users_mistake(options):
    with pytest.raises(InputError, match="max_depth"):
        ReliabilityRegressor(cv=2, **options).fit(*line(50))


def test_one_wild_cell_in_training_changes_little():
    X, y = line(800)
    X_new, y_new = line(1000, seed=1)
    X.loc[0, "b"] = 999_999
    outputs = fit(X, y).predict_reliability(X_new)
    actual = np.abs(y_new - outputs.prediction).mean()
    assert outputs.expected_error.mean() == pytest.approx(actual, rel=0.15)


def test_mostly_zero_targets_are_covered_in_every_fifth_of_expected_error():
    X, _ = line(9000)
    random = np.random.default_rng(0)
    y = (random.random(9000) < 0.6 * X.a**2) * random.exponential(10, 9000)
    outputs = fit(X[:4000], y[:4000]).predict_reliability(X[4000:])
    for _, part in outputs.groupby(error_bins(outputs.expected_error)):
        assert coverage(part, y[part.index]) > 0.85


def test_heavy_tails_do_not_drown_the_estimate():
    X, _ = line(3000)
    y = (0.2 + X.a) * np.random.default_rng(0).standard_t(2, 3000)
    assert (
        correlation(
            fit(X, y, "lr").predict_reliability(line(seed=1)[0]).expected_error, line(seed=1)[0].a
        )
        > 0.7
    )


def test_a_change_that_the_final_model_has_learned_does_not_push_intervals_off_it():
    day = np.arange(24 * 74) // 24
    X, y = line(len(day), even=True)
    X, y = X.assign(after=day >= 60), y + 50 * (day >= 60)
    model = fit(X[day < 67], y[day < 67], time=day[day < 67])
    outputs = model.predict_reliability(X[day >= 67], quantiles=[0.5])
    assert (outputs["q50"] - outputs["prediction"]).abs().mean() < 50 / 20
    assert coverage(outputs, y[day >= 67]) > 0.8


def test_the_bias_of_the_latest_fold_is_not_taken_for_a_shape():
    day = np.arange(24 * 130) // 24
    X, y = line(len(day), even=True)
    # Too small a step to be set aside. Only the last fold's model has not seen it.
    X, y = X.assign(after=day >= 96), y + (day >= 96)
    model = fit(X[day < 110], y[day < 110], time=day[day < 110])
    assert coverage(model.predict_reliability(X[day >= 110]), y[day >= 110]) > 0.85
