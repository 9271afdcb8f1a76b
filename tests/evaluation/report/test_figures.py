import io

import numpy as np
import pytest

from ipr_mlflow.evaluation.report.figures import figures
from tests.evaluation.assessment.orders import assess, fitted, noisy_when_large, orders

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
