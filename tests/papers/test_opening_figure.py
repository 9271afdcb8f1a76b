import numpy as np
import pytest

from ipr_mlflow.papers.comparison.opening import opening_intervals, summarise
from ipr_mlflow.papers.comparison.opening_figure import opening_figure


@pytest.fixture(scope="module")
def intervals():
    return opening_intervals(n_rows=500)


def middle_width_over_side_width(intervals, method):
    rows = intervals[intervals["method"] == method]
    width, distance = rows["upper"] - rows["lower"], rows["x"].abs()
    return width[distance < 0.4].mean() / width[distance > 0.6].mean()


@pytest.mark.parametrize("method", ["gaussian_process", "delta_network", "bootstrap"])
def test_classical_intervals_miss_the_noisy_middle(intervals, method):
    assert middle_width_over_side_width(intervals, method) < 1.1
    assert summarise(intervals).set_index("method").loc[method, "picp_middle"] < 0.8


@pytest.mark.parametrize("method", ["learned_error", "variance_network"])
def test_learned_intervals_widen_in_the_noisy_middle(intervals, method):
    assert middle_width_over_side_width(intervals, method) > 2.5
    scores = summarise(intervals).set_index("method")
    assert scores.loc[method, "picp"] == pytest.approx(0.95, abs=0.035)
    assert scores.loc[method, "interval_score"] < scores.loc["gaussian_process", "interval_score"]


def test_the_figure_ends_with_the_learned_error(intervals):
    *panels, last = opening_figure(intervals).axes
    assert len(panels) == intervals["method"].nunique()
    np.testing.assert_array_equal(last.lines[-1].get_ydata(), intervals["expected_error"].dropna())
