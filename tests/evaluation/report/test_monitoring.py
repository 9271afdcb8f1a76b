import io

import numpy as np
import pytest

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.promotion.backtest import replay
from ipr_mlflow.evaluation.report.backtest import backtest_figure
from ipr_mlflow.evaluation.report.monitoring import monitoring_figure, periods_table
from ipr_mlflow.evaluation.report.monitoring_verdict import monitoring_verdict
from tests.evaluation.assessment.orders import fitted, noisy_when_large, orders

X, Y = orders(600, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(1000, 0, noisy_when_large))


def plotted(figure):
    """The heights of each labelled line, once the figure has really been drawn."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {line.get_label(): np.asarray(line.get_ydata()) for line in figure.axes[0].lines}


def test_the_figure_tells_kinds_of_truth_apart_and_gives_dates(model):
    y = (Y + 20 * (X["day"].dt.quarter == 2)).where(X["day"] < "2024-08-15")
    monitoring = watch(model, X, y, time=X["day"], period="Q")
    lines = plotted(figure := monitoring_figure(monitoring))
    kinds = "True", "True, in a failed period", "True, partly labelled"
    truths = np.concatenate([lines[label] for label in kinds])
    np.testing.assert_array_equal(truths, monitoring.periods["true_mae"][:3])
    dates = [label.get_text() for label in figure.axes[-1].get_xticklabels()]
    assert dates == [f"2024-{month:02}-01" for month in (1, 4, 7, 10)]
    [row] = [line.split() for line in periods_table(monitoring) if line.endswith("failed")]
    assert row[:2] == ["2024-04-01", str((X["day"].dt.quarter == 2).sum())]


@pytest.mark.parametrize("time", [None, r"$\unknown{" + X["city"] + "$"])
def test_without_labels_or_dates(model, time):
    monitoring = watch(model, X.assign(hour=3), time=time)
    assert list(plotted(monitoring_figure(monitoring))) == ["Estimated"]
    assert str(monitoring_verdict(monitoring)).startswith("The inputs have moved: hour")


def test_the_backtests_figure_shows_its_table(model):
    backtest = replay(model.without_updates(), Labelled.checked(X, Y + 9, time=X["day"]), 0.9, "Q")
    lines = plotted(backtest_figure(backtest))
    np.testing.assert_allclose(lines["With updating"], backtest.periods["picp"])
    np.testing.assert_allclose(lines["Without updating"], backtest.periods["picp_without_update"])
