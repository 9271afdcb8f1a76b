from dataclasses import replace

import numpy as np
import pytest

from ipr_mlflow.data.datasets.synthetic import friedman_mean, friedman_std
from ipr_mlflow.networks.committee import Prediction
from ipr_mlflow.papers.coverage.figures import coverage_figure
from ipr_mlflow.papers.coverage.scores import TWO_SIGMA_LEVEL, score_committee
from ipr_mlflow.papers.coverage.sets import BANDS, draw_friedman, draw_table, noise_band
from ipr_mlflow.papers.coverage.study import (
    CoverageSettings,
    friedman_coverage,
    summarise,
    table_coverage,
)

QUICK = CoverageSettings(
    sets=("L",),
    draws=2,
    pool_size=4,
    committees=3,
    committee_size=3,
    train_rows=40,
    test_rows=200,
    hidden_units=2,
)


@pytest.fixture(scope="module")
def results():
    return friedman_coverage(QUICK)


@pytest.fixture(scope="module")
def large_draw():
    return draw_friedman("L", 10, 50_000, np.random.default_rng(0))


@pytest.mark.parametrize(("name", "shares"), [("L", [2, 1, 1]), ("A", [1, 2, 1]), ("H", [1, 1, 2])])
def test_training_rows_are_twice_as_dense_in_their_band_and_test_rows_uniform(name, shares):
    draw = draw_friedman(name, 20_000, 20_000, np.random.default_rng(0))
    train, test = (np.bincount(noise_band(friedman_std(X))) for X in (draw.X, draw.X_test))
    np.testing.assert_allclose(train / 20_000, np.divide(shares, 4), atol=0.015)
    np.testing.assert_allclose(test / 20_000, 1 / 3, atol=0.015)


def test_a_table_is_split_into_distinct_rows():
    rows = np.arange(100.0)
    draw = draw_table(rows[:, None], rows, 60, 10_000, np.random.default_rng(0))
    assert len(draw.y) == 60
    assert sorted([*draw.y, *draw.y_test]) == list(rows)
    np.testing.assert_array_equal(draw.X_test[:, 0], draw.y_test)


def test_the_true_model_gets_the_closed_form_scores(large_draw):
    std = large_draw.true_std
    truth = Prediction(friedman_mean(large_draw.X_test), std**2, np.zeros_like(std))
    scores = score_committee(truth, large_draw)
    for name in ["picp", "picp_worst_bin", *(f"picp_{band}_noise" for band in BANDS)]:
        assert scores[name] == pytest.approx(TWO_SIGMA_LEVEL, abs=0.007)
    entropy = np.mean(np.log(2 * np.pi * np.e * std**2)) / 2
    assert scores["log_likelihood"] == pytest.approx(-entropy, abs=0.01)
    assert scores["outcome_rmse"] == pytest.approx(np.sqrt(np.mean(std**2)), rel=0.02)
    assert scores["noise_std_corr"] == pytest.approx(1)


def test_local_scores_expose_a_constant_width_that_has_the_right_coverage(large_draw):
    mean, std = friedman_mean(large_draw.X_test), large_draw.true_std
    flat = np.full_like(std, np.quantile(np.abs(large_draw.y_test - mean), TWO_SIGMA_LEVEL) / 2)
    true, constant = (
        score_committee(Prediction(mean, each**2, 0 * each), large_draw) for each in (std, flat)
    )
    assert constant["picp"] == pytest.approx(true["picp"], abs=0.005)
    assert constant["picp_high_noise"] < 0.9 < 0.99 < constant["picp_low_noise"]
    assert constant["interval_score"] > true["interval_score"]
    assert constant["log_likelihood"] < true["log_likelihood"]


def test_the_summary_has_a_row_per_variant_with_its_mean_and_spreads(results):
    assert len(results) == 10 * QUICK.draws * QUICK.committees
    summary = summarise(results).set_index("variant")
    assert len(summary) == 10
    picp = results.query("variant == 'bayes-input-exact'")["picp"].to_numpy().reshape(2, 3)
    np.testing.assert_allclose(
        summary.loc["bayes-input-exact", ["picp", "picp_std", "picp_draw_std"]].astype(float),
        [picp.mean(), picp.std(axis=1, ddof=1).mean(), picp.mean(axis=1).std(ddof=1)],
    )
    assert summary["picp_single"].isna().equals(summary["method"] == "bootstrap")


def test_a_variant_does_not_depend_on_which_others_run(results):
    alone = friedman_coverage(replace(QUICK, methods=("bootstrap",), noises=("constant",)))
    among = results.query("variant == 'bootstrap-constant'")
    np.testing.assert_array_equal(alone["interval_score"], among["interval_score"])


def test_a_users_table_is_scored_on_unseen_rows():
    random = np.random.default_rng(0)
    settings = replace(QUICK, methods=("ml",), noises=("constant",), draws=1, hidden_units=4)
    noise = table_coverage(random.normal(size=(200, 4)), random.normal(size=200), settings, "noise")
    assert set(noise["set"]) == {"noise"}
    assert "noise_std_corr" not in noise
    assert (noise["outcome_rmse"] > 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sets": ("X",)}, "sets must be one or more of"),
        ({"methods": ()}, "methods must be one or more of"),
        ({"draws": 0}, "draws must be at least 1, got 0"),
        ({"pool_size": 10}, "pool_size must be at least 20, got 10"),
    ],
)
def test_bad_settings_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        CoverageSettings(**options)


def test_a_table_must_leave_rows_to_test_on():
    with pytest.raises(ValueError, match="would train on 40 of 40"):
        table_coverage(np.ones((40, 1)), np.ones(40), QUICK)


def test_the_figure_shows_coverage_minus_nominal(results):
    summary = summarise(results)
    (axes,) = coverage_figure(summary).axes
    drawn = np.concatenate([bars.lines[0].get_xdata() for bars in axes.containers])
    np.testing.assert_allclose(sorted(drawn), sorted(100 * summary["picp"] - 95))


@pytest.mark.slow
class TestThePapersProtocol:
    """Input-dependent noise and the outer-product Hessian, over eight draws of each set."""

    @pytest.fixture(scope="class")
    @classmethod
    def summary(cls):
        summary = summarise(friedman_coverage(CoverageSettings(noises=("input",))))
        return summary.query("hessian != 'exact'").set_index(["method", "set"])

    @pytest.mark.parametrize("method", ["ml", "bayes"])
    def test_likelihood_committees_cover_and_fit(self, summary, method):
        assert summary.loc[method, "picp_raw"].between(0.93, 0.995).all()
        assert (summary.loc[method, "outcome_rmse"] <= 1.0).all()

    @pytest.mark.parametrize("method", ["ml", "bayes"])
    def test_likelihood_committees_find_the_noise(self, summary, method):
        assert (summary.loc[method, "noise_std_corr"] >= 0.78).all()

    def test_bootstrap_committees_over_cover(self, summary):
        assert (summary.loc["bootstrap", "picp_raw"] >= 0.97).all()
        assert (summary.loc["bootstrap", "outcome_rmse"] <= 1.45).all()

    def test_one_bayes_network_covers_more_than_one_by_maximum_likelihood(self, summary):
        gain = summary.loc["bayes", "picp_single"] - summary.loc["ml", "picp_single"]
        assert (gain >= 0.05).all()
