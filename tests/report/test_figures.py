import io

import numpy as np
import pytest

from ipr_mlflow.assessment.judging import assess
from ipr_mlflow.assessment.monitoring import watch
from ipr_mlflow.report.figures import figures, monitoring_figure
from tests.assessment.orders import fitted, noisy_when_large, orders

X, Y = orders(600, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(1000, 0, noisy_when_large))


def plotted(figure):
    """The heights of each labelled line, once the figure has really been drawn."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {line.get_label(): np.asarray(line.get_ydata()) for line in figure.axes[0].lines}


def test_figures_show_the_tables(model):
    assessment = assess(model, X, Y)
    lines = {name: plotted(figure) for name, figure in figures(assessment).items()}
    for figure, label, column in [
        ("expected_vs_actual", "Mean of a bin", assessment.by_expected_error["error"]),
        ("coverage_by_level", "Measured", assessment.by_level["coverage"]),
        ("error_of_rows_kept", "By reliability", assessment.kept["error"]),
    ]:
        np.testing.assert_array_equal(lines[figure][label], column)


def test_monitoring_tells_kinds_of_truth_apart(model):
    y = (Y + 20 * (X["day"].dt.quarter == 2)).where(X["day"] < "2024-08-15")
    monitoring = watch(model, X, y, time=X["day"], period="Q")
    lines = plotted(monitoring_figure(monitoring))
    truths = [lines[label] for label in ("True", "True, outside its band", "True, partly labelled")]
    np.testing.assert_array_equal(np.concatenate(truths), monitoring.periods["true_mae"][:3])


@pytest.mark.parametrize("time", [None, r"$\unknown{" + X["city"] + "$"])
def test_monitoring_without_labels_or_dates(model, time):
    assert list(plotted(monitoring_figure(watch(model, X, time=time)))) == ["Estimated"]
