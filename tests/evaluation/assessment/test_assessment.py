import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.evaluation.assessment import judging as module
from tests.evaluation.assessment.orders import assess, fitted, noisy_when_large, orders

X, Y = orders(1500, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(1500, 0, noisy_when_large))


@pytest.fixture(scope="module")
def assessment(model):
    return assess(model, X, Y, by=X["city"])


@pytest.fixture(scope="module")
def outputs(model):
    return model.predict_reliability(X).assign(
        error=lambda rows: (Y - rows["prediction"]).abs(),
        covered=lambda rows: Y.between(rows["lower"], rows["upper"]),
    )


def test_metrics_are_the_standard_ones_and_lie_in_their_ranges(model, assessment, outputs):
    distribution = model.predict_distribution(X)
    outputs = outputs.assign(crps=distribution.crps(Y), corrected_prediction=distribution.mean())
    assert assessment.metrics == pytest.approx(reliability_metrics(Y, outputs, 0.9))
    assert assessment.has_skill
    for name, (value, low, high) in assessment.measured.items():
        assert low < value < high
        assert value == pytest.approx(assessment.metrics[name])


def test_tables_agree_with_the_outputs(model, assessment, outputs):
    by_city = outputs.groupby(X["city"]).agg(
        rows=("error", "size"), error=("error", "mean"), coverage=("covered", "mean")
    )
    by_city = by_city.sort_values("error", ascending=False)
    assert assessment.by_group["group"].tolist() == by_city.index.tolist()
    np.testing.assert_allclose(assessment.by_group[by_city.columns], by_city)
    assert assessment.by_expected_error["rows"].tolist() == [300] * 5
    assert assessment.by_expected_error["coverage"].min() == assessment.metrics["picp_worst_bin"]
    for line in assessment.by_level.itertuples():
        at_level = model.predict_reliability(X, line.level)
        assert line.coverage == Y.between(at_level["lower"], at_level["upper"]).mean()


def test_review_thresholds_do_what_the_table_says(assessment, outputs):
    assert assessment.review["share"].tolist() == pytest.approx([0.1, 0.2], abs=0.003)
    for line in assessment.review.itertuples():
        kept = outputs.loc[outputs["reliability"] >= line.threshold, "error"]
        assert len(kept) == len(X) - line.rows
        assert line.reduction == pytest.approx(1 - kept.mean() / outputs["error"].mean())


def test_kept_curve_sets_the_least_reliable_aside(assessment, outputs):
    half = assessment.kept.iloc[(assessment.kept["set_aside"] - 0.5).abs().argmin()]
    best_half = outputs.nlargest(750, "reliability")["error"]
    assert half["error"] == pytest.approx(best_half.mean(), rel=0.01)
    assert half["best_possible"] == pytest.approx(outputs["error"].nsmallest(750).mean(), rel=0.01)


def test_a_driver_is_named_once_however_many_columns_repeat_it():
    train, y = orders(1500, 0, noisy_when_large)
    model = fitted(train.assign(copy=train["size"]), y)
    drivers = assess(model, X.assign(copy=X["size"]), Y).drivers
    assert drivers["column"].iloc[0] == "size"
    assert drivers["worst"].iloc[0].startswith("size > ")
    assert drivers["explained"].iloc[0] > 0.9
    assert "copy" not in drivers["column"].tolist()


def test_only_the_group_that_falls_short_is_marked(model):
    shifted = Y + 8 * (X["city"] == "Oslo")
    by_city = assess(model, X, shifted, by=X["city"]).by_group
    assert by_city.query("falls_short")["group"].tolist() == ["Oslo"]


@pytest.mark.parametrize(
    ("by", "first", "last"),
    [
        (X["weight"], f"up to {X['weight'].quantile(0.1):.1f}", "(missing)"),
        (X["day"].dt.to_period("Q"), "2024Q1", "2024Q4"),
        (X["hour"].to_numpy(), "0", "23"),
        (X["express"], "false", "true"),
    ],
)
def test_by_takes_any_kind_of_column(model, by, first, last):
    groups = assess(model, X, Y, by=by).by_group
    assert {first, last} <= set(groups["group"])
    assert groups["rows"].sum() == len(X)


def test_values_that_under_five_rows_have_share_a_line_unless_rows_are_shown(model):
    shop = np.select([X.index < 4, X.index < 7, X.index < 12], [4711, 815, 5], 1 + X.index % 2)
    groups = assess(model, X, Y, by=shop).by_group.set_index("group")["rows"]
    assert groups.to_dict() == {"1": 744, "2": 744, "5": 5, "(all others)": 7}
    assert "4711" in set(assess(model, X, Y, by=shop, show_rows=True).by_group["group"])


def test_rows_are_matched_by_position(model, assessment):
    shuffled = np.random.default_rng(0).integers(0, 9, len(X))
    again = assess(model, X.set_axis(shuffled), Y.to_numpy(), by=X["city"].set_axis(X.index[::-1]))
    pd.testing.assert_frame_equal(again.by_group, assessment.by_group)
    pd.testing.assert_frame_equal(again.segments, assessment.segments)


def test_relative_errors_change_the_tables_but_not_the_metrics():
    def proportional(n_rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(2, 20, (n_rows, 1))
        return x, x[:, 0] * rng.normal(1, 0.1, n_rows)

    absolute, relative = (
        assess(fitted(*proportional(3000, 0), error_scale=scale), *proportional(2000, 1))
        for scale in ("absolute", "relative")
    )
    assert relative.metrics == absolute.metrics
    assert relative.error.value == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.05)
    assert absolute.ranks_errors and not absolute.segments.empty
    assert not relative.ranks_errors and relative.segments.empty


def test_a_prediction_of_zero_does_not_decide_the_relative_error():
    x = np.linspace(-1, 1, 201)[:, None]
    assessment = assess(fitted(x, x[:, 0], error_scale="relative"), x, x[:, 0] + 0.01)
    assert assessment.n_near_zero == 1
    assert assessment.error.value < 0.1


def test_a_constant_estimate_has_no_skill_and_no_threshold():
    # On rows inside the training ranges, since one beyond them gets a larger estimate.
    assessment = assess(fitted(X, Y, "constant"), X[:500], Y[:500])
    assert not assessment.has_skill and not assessment.ranks_errors
    assert assessment.review.empty and assessment.drivers.empty
    assert len(assessment.by_expected_error) == 1
    np.testing.assert_allclose(assessment.kept["error"], assessment.error.value)


def test_levels_beyond_the_calibration_rows_are_skipped_unless_asked_for():
    model = fitted(X[:30], Y[:30])
    assert assess(model, X[30:40], Y[30:40]).by_level["level"].tolist() == [0.5, 0.7, 0.8, 0.9]
    with pytest.raises(ValueError, match="needs at least 199 calibration rows"):
        assess(model, X, Y, confidence_level=0.99)


def test_large_tables_are_sampled_but_metrics_use_every_row(model, assessment, monkeypatch):
    monkeypatch.setattr(module, "SAMPLE_ROWS", 400)
    sampled = assess(model, X, Y)
    assert sampled.metrics == assessment.metrics
    assert sampled.segments["out_of"].max() <= 400
    assert "size" in sampled.segments["segment"].iloc[0]


def test_weights_count_as_copies_of_rows_in_every_figure(model):
    weights = np.where(X["city"] == "Oslo", 4, X["express"].astype(int))
    y, copies = Y + 3 * (X["city"] == "Oslo"), np.repeat(X.index, weights)
    weighted = assess(model, X, y, by=X["hour"], sample_weight=weights / 7, tolerance=4)
    copied = assess(model, X.loc[copies], y[copies], by=X["hour"][copies], tolerance=4)
    assert weighted.n_rows == np.count_nonzero(weights)
    # Bins hold equal numbers of rows, whatever their weights.
    assert weighted.metrics | {"picp_worst_bin": 0} == pytest.approx(
        copied.metrics | {"picp_worst_bin": 0}
    )
    for name, found in weighted.measured.items():
        assert found.value == pytest.approx(weighted.metrics[name])
    for name in ("error", "error_ratio", "correlation", "correction"):
        assert getattr(weighted, name).value == pytest.approx(getattr(copied, name).value)
    assert weighted.acceptance.within.value == pytest.approx(copied.acceptance.within.value)
    for table, columns in {
        "by_level": ["coverage", "width"],
        "by_group": ["expected_error", "error", "coverage"],
        "review": ["threshold", "share", "error_reviewed", "error_kept", "reduction"],
        "kept": ["error", "best_possible"],
    }.items():
        np.testing.assert_allclose(*(getattr(a, table)[columns] for a in (weighted, copied)))
    driver = weighted.drivers.iloc[0]
    rows, error = X.eval(driver["worst"]), (y - model.predict(X)).abs()
    ratio = np.average(error, weights=weights * rows) / np.average(error, weights=weights)
    assert driver["ratio"] == pytest.approx(ratio)


def test_mistakes(model):
    with pytest.raises(ValueError, match="needs labelled rows"):
        assess(model, X[:0], Y[:0])
    with pytest.raises(ValueError, match="by needs one value for each of the 1500 rows"):
        assess(model, X, Y, by="city")
    with pytest.raises(ValueError, match=r"For 95%, write 0\.95"):
        assess(model, X, Y, confidence_level=95)
