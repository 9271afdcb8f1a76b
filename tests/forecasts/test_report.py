import base64
import re

import numpy as np
import pytest

from ipr_mlflow.evaluation.assessment.judging import assess
from ipr_mlflow.evaluation.report.forecasts import answer
from ipr_mlflow.evaluation.report.page import render_report
from tests.forecasts.logs import day, fitted, held, inputs, stores

LOG = stores(n_cutoffs=80)
TEST = LOG[LOG.cutoff >= day(40)]


@pytest.fixture(scope="module")
def model():
    return fitted(LOG[LOG.date <= day(40)])


def chart_text(page):
    image = re.search(r'base64,([^"]+)" alt="Forecasts, intervals', page)[1]
    return " ".join(re.findall(r"<!-- (.*?) -->", base64.b64decode(image).decode()))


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
    for line in found.forecasts.by_horizon.itertuples():
        assert (f"at {line.group} (" in answer(found.forecasts)) == line.falls_short

    totals = [outcome for outcome in found.checks if outcome.check.outputs == "predict_total"]
    assert [outcome.what.split(" of ", 1)[1] for outcome in totals] == [
        "240 totals of one series' horizons inside their interval",
        "160 totals of all series at one time inside their interval",
    ]
    assert not any(outcome.failed for outcome in totals)


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_fan_chart_shows_the_failing_series_but_its_data_only_if_asked(model, show_rows):
    growth = 1.3 ** (TEST.date - day(40)).dt.days
    actual = TEST.actual + (TEST.store == "S09") * growth
    found = assess(model, inputs(TEST), actual, show_rows=show_rows)
    worst, *_, typical = found.forecasts.fans
    assert worst.coverage < 0.7 < typical.coverage
    assert worst.points.target.isin(actual).all() == show_rows
    assert ("S09" in chart_text(render_report(found, "Stores"))) == show_rows
