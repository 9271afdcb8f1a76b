import re

import numpy as np
import pytest

from ipr_mlflow.evaluation.report.forecasts import fan_chart
from ipr_mlflow.evaluation.report.page import render_report
from tests.evaluation.assessment.orders import assess, check_promotion, summary
from tests.forecasts.logs import day, fitted, held, inputs, stores

LOG = stores(n_cutoffs=80)
TEST = LOG[LOG.cutoff >= day(40)]


@pytest.fixture(scope="module")
def model():
    return fitted(LOG[LOG.date <= day(40)])


def test_the_tables_have_the_coverage_and_width_of_each_horizon_and_size(model):
    found = assess(model, inputs(TEST), TEST.actual)
    outputs = model.knowing(inputs(TEST), TEST.actual).predict_reliability(inputs(TEST))
    by_hand = outputs.assign(coverage=held(TEST, outputs), width=outputs.upper - outputs.lower)
    parts = [TEST.date - TEST.cutoff, TEST.store.str[1:].astype(int) // 4]
    for table, part in zip(
        [found.forecasts.by_horizon, found.forecasts.by_size], parts, strict=True
    ):
        expected = by_hand.groupby(part)[["coverage", "width"]].mean()
        np.testing.assert_allclose(table[["coverage", "width"]], expected)
    assert found.forecasts.by_horizon.group.tolist() == ["1 day", "2 days", "3 days", "4 days"]

    totals = {name: check for name, check in found.checks.items() if "total" in name}
    assert {name: re.search(r"\d+ totals", check.detail)[0] for name, check in totals.items()} == {
        "predict_total of one series' horizons": "240 totals",
        "predict_total of all series at one time": "160 totals",
    }
    assert not any(check.failed for check in totals.values())


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_failing_series_is_named_and_drawn_but_its_data_only_if_asked(model, show_rows):
    growth = 1.3 ** (TEST.date - day(40)).dt.days
    actual = TEST.actual + (TEST.store == "S09") * growth
    found = assess(model, inputs(TEST), actual, show_rows=show_rows)
    outputs = model.knowing(inputs(TEST), actual).predict_reliability(inputs(TEST))
    coverage = held(TEST.assign(actual=actual), outputs)[TEST.store == "S09"].mean()
    assert found.forecasts.by_series.query("falls_short").group.tolist() == ["S09"]
    assert f"too low in 1 of 12 series:</strong>\n  S09 ({coverage:.1%})" in render_report(
        found, ""
    )
    assert any(f"for series S09 ({coverage:.1%})" in line for line in summary(found))
    assert found.forecasts.fans[0].points.target.isin(actual).all() == show_rows

    charts = fan_chart(found.forecasts, 0.9).axes
    assert "S09" in charts[0].get_title("left")
    for axes in charts:
        inside, outside = (len(line.get_ydata()) for line in axes.lines[1:])
        assert f"({inside} of these {inside + outside} inside)" in axes.get_title("left")


def test_the_gate_takes_weights_together_with_missing_actuals(model):
    known = np.arange(len(TEST)) % 3 > 0
    weight = np.where(TEST.store == "S01", 5.0, 1.0)
    actual = TEST.actual.where(known)
    with_gaps = check_promotion(model, None, inputs(TEST), actual, sample_weight=weight)
    rows = inputs(TEST)[known], TEST.actual[known]
    assert (
        with_gaps.metrics
        == check_promotion(model, None, *rows, sample_weight=weight[known]).metrics
    )
    assert with_gaps.metrics["picp"] != check_promotion(model, None, *rows).metrics["picp"]
