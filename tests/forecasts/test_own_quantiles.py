"""A model's own quantiles, with and without a timeline. Only they know each row's noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import InputError, load_model, save_model
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.evaluation.assessment.judging import assess
from ipr_mlflow.evaluation.finding import Verdict
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.learners.logged import quantile_columns
from tests.forecasts.logs import TIMELINE, day, fitted, held, inputs, stores

QUANTILES = {0.05: "q5", 0.95: "q95"}
ON_BOTH = pytest.mark.parametrize("timeline", [TIMELINE, None], ids=["timeline", "table"])


def logged(stretch=1.0, *, useless=False):
    log, random = stores(n_stores=20, n_cutoffs=160, n_horizons=1), np.random.default_rng(0)
    std = pd.Series(random.lognormal(0, 0.7, len(log)))
    reach = stretch * norm.ppf(0.95) * (random.permutation(std) if useless else std)
    log = log.assign(forecast=100.0, actual=random.normal(100, std), std=std)
    return log.assign(q5=100 - reach, q95=100 + reach)


def answered(log, timeline, quantiles=QUANTILES):
    """The model, and the later rows with its answers."""
    log = log.drop(columns=[name for name in QUANTILES.values() if name not in quantiles.values()])
    log = log if timeline else log.drop(columns=["date", "cutoff"])
    known, later = log[:1600], log[1600:]
    outcome = LoggedPredictions("forecast", quantiles)
    model = fitted(known, "constant", outcome, timeline=timeline)
    answers = model.knowing(inputs(later), later.actual).predict_reliability(inputs(later))
    return model, later.join(answers)


def score(rows, lower="lower", upper="upper"):
    return interval_scores(rows.actual.to_numpy(), rows[lower], rows[upper], 0.9).mean()


def true_score(rows):
    reach = norm.ppf(0.95) * rows["std"]
    return score(rows.assign(lower=100 - reach, upper=100 + reach))


@ON_BOTH
@pytest.mark.parametrize("stretch", [1, 0.4, 3])
@pytest.mark.slow
def test_quantiles_that_know_the_noise_give_the_true_intervals_at_any_level(timeline, stretch):
    _, rows = answered(logged(stretch), timeline)
    assert score(rows) < 1.05 * true_score(rows)
    assert held(rows, rows).mean() == pytest.approx(0.9, abs=0.035)


@ON_BOTH
def test_useless_quantiles_cost_under_two_percent(timeline):
    log = logged(useless=True)
    (_, rows), (_, without) = answered(log, timeline), answered(log, timeline, {})
    assert score(without) > 1.25 * true_score(without)
    assert score(rows) < 1.02 * score(without)


@ON_BOTH
@pytest.mark.slow
def test_a_single_quantile_helps(timeline):
    (_, rows), (_, without) = (answered(logged(), timeline, q) for q in ({0.95: "q95"}, {}))
    assert score(rows) < 0.93 * score(without)


@ON_BOTH
def test_crossed_missing_and_runaway_quantiles_are_no_error(timeline):
    log, draw = logged(), np.arange(3200) % 50
    log.loc[draw == 1, ["q5", "q95"]] = log.loc[draw == 1, ["q95", "q5"]].to_numpy()
    log.loc[draw == 2, "q5"] = log.loc[draw == 3, ["q5", "q95"]] = np.nan
    log.loc[[700, 1500], "q95"] = 1e12
    (_, rows), (_, clean) = answered(log, timeline), answered(logged(), timeline)
    is_whole = rows[["q5", "q95"]].notna().all(axis=1)
    assert score(rows[is_whole]) < 1.03 * score(clean[is_whole])
    assert rows.expected_error.mean() == pytest.approx(clean.expected_error.mean(), rel=0.1)
    assert held(rows, rows)[~is_whole].mean() > 0.78  # 64 rows
    assert not rows.unfamiliar.any()


@pytest.mark.slow
def test_useless_quantiles_get_no_share_from_folds_that_went_astray(shared_data):
    """The first folds learn an epidemic's rise, so in its decline any other set beats theirs."""
    log = pd.read_csv(shared_data / "forecasts" / "chronos_flu.csv.gz").query("date < '2025-05-25'")
    offsets = log[["q5", "q95"]].sub(log.forecast, axis=0).sample(frac=1, random_state=0)
    log = log[["cutoff", "date", "forecast", "actual"]].assign(store=log.series, std=np.nan)
    log[["q5", "q95"]] = log[["forecast"]].to_numpy() + offsets.to_numpy()
    model = fitted(log, "auto", LoggedPredictions("forecast", QUANTILES))
    assert model.reliability_.shares["own"] < 0.15  # the folds alone give 0.5


@ON_BOTH
def test_they_are_saved_and_go_through_updates(timeline, tmp_path):
    model, rows = answered(logged(0.4), timeline)
    save_model(model, tmp_path / "model")
    arrived, asked = rows[:800], rows[800:820]
    first, second = (
        each.update(arrived, arrived.actual).predict_reliability(asked)
        for each in (model, load_model(tmp_path / "model"))
    )
    pd.testing.assert_frame_equal(first, second)
    assert np.corrcoef(first.upper - first.lower, asked["std"])[0, 1] > 0.98


@pytest.mark.slow
def test_a_series_that_leaves_its_own_quantiles_is_followed():
    log = logged()
    log.loc[(log.store == "S05") & (log.date > day(100)), "actual"] += 20
    _, rows = answered(log, TIMELINE)
    late = rows[(rows.store == "S05") & (rows.date > day(120))]
    assert held(late, late).mean() > 0.75
    assert late.lower.min() > 105


@ON_BOTH
def test_the_run_tells_how_they_did_beside_ours(timeline):
    model, rows = answered(logged(0.4), timeline)
    (finding,) = assess(model, model.labelled(rows, rows.actual)).own_intervals
    theirs, gain = (
        rows.actual.between(rows.q5, rows.q95),
        1 - score(rows) / score(rows, "q5", "q95"),
    )
    assert finding.verdict is Verdict.PASSED
    assert finding.detail == (
        f"its 90% intervals (q5 to q95) held {theirs.mean():.1%} of the targets and ours "
        f"{held(rows, rows).mean():.1%}, and our interval score is {gain:.1%} lower."
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("yhat", {0.1: "yhat_lower", 0.9: "yhat_upper"}),
        ("ETS", {0.025: "ETS-lo-95", 0.1: "ETS-lo-80", 0.9: "ETS-hi-80", 0.975: "ETS-hi-95"}),
        ("NHITS-median", {0.05: "NHITS-lo-90.0", 0.95: "NHITS-hi-90.0"}),
        ("Naive", {}),
    ],
)
def test_nixtlas_and_prophets_columns_are_recognised_for_the_chosen_forecast(column, expected):
    names = [
        "yhat_lower",
        "yhat_upper",
        "ETS-hi-95",
        "ETS-lo-95",
        "ETS-lo-80",
        "ETS-hi-80",
        "AutoETS-lo-50",
    ]
    names += ["NHITS-lo-90.0", "NHITS-hi-90.0", "SeasonalNaive-lo-90"]
    assert list(quantile_columns(LoggedPredictions(column), names).items()) == [*expected.items()]
    assert not quantile_columns(LoggedPredictions(column, {}), names)


@pytest.mark.parametrize(
    ("quantiles", "message"),
    [
        ({5: "q5"}, "levels between 0 and 1"),
        (["q5", "q95"], "must map levels"),
        ({0.5: "q50"}, r"missing column\(s\) \['q50'\]"),
    ],
)
def test_faulty_quantiles_are_refused(quantiles, message):
    with pytest.raises(InputError, match=message):
        fitted(logged(), "constant", LoggedPredictions("forecast", quantiles))


@ON_BOTH
def test_log_target_undoes_the_logarithm_of_the_quantiles_too(timeline):
    log = logged().drop(columns=[] if timeline else ["date", "cutoff"])
    as_logs = log.assign(**np.log(log[["forecast", "q5", "q95"]]))
    outcome, answers = LoggedPredictions("forecast", QUANTILES), []
    for rows, log_target in (log, False), (as_logs, True):
        model = fitted(rows[:1600], "constant", outcome, timeline=timeline, log_target=log_target)
        answers.append(model.predict_reliability(inputs(rows[1600:1620]))[["lower", "upper"]])
    np.testing.assert_allclose(*answers, rtol=1e-3)
