import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import METRICS, correlation, reliability_metrics, skill
from tests.samples import line


def test_every_metric_on_a_worked_example():
    outputs = pd.DataFrame(
        {
            "prediction": [1.0, 2, 3, 4],
            "expected_error": [1.0, 1, 2, 2],
            "lower": [0.0, 1, 1, 2],
            "upper": [2.0, 3, 5, 6],
        }
    )
    # The errors are 0, 1, 3 and 4; the third target misses below by 1, the fourth above by 2.
    assert reliability_metrics([1, 3, 0, 8], outputs, 0.8) == pytest.approx(
        {
            "reliability_corr": 3 / 10**0.5,
            "reliability_rmse": 1.5**0.5,
            "picp": 0.5,
            "outcome_rmse": 6.5**0.5,
            "reliability_spearman": 2 / 5**0.5,
            "reliability_skill": 1 - 1.5 / 2.5,
            "interval_width": 3,
            "interval_score": 3 + 10 * 3 / 4,
            "miss_below": 0.25,
            "miss_above": 0.25,
            "picp_worst_bin": 0,
            "outcome_mae": 2,
            "outcome_r2": 1 - 6.5 / 9.5,
        }
    )


def test_a_constant_has_correlation_zero_despite_rounding():
    assert correlation([0.3, 0.1 + 0.2, 0.3], [1, 2, 1]) == 0


def test_a_weight_counts_as_that_many_rows_in_every_metric():
    X, y = line(300)
    model = ReliabilityRegressor("lr", "lr", tolerance=1, min_precision=0.9).fit(*line(seed=1))
    outputs = model.answer(X).against(y, 0.8).assign(noise_std=0.3, model_std=0.1)
    weight = np.arange(300) % 4
    copies = np.arange(300).repeat(weight)
    weighted = reliability_metrics(y, outputs, 0.8, weight)
    repeated = reliability_metrics(y[copies], outputs.iloc[copies], 0.8)
    assert list(weighted) == [name for name in METRICS if name != "picp_joint"]
    # Its bins hold equal numbers of rows, whatever their weights.
    assert weighted.pop("picp_worst_bin") == pytest.approx(repeated.pop("picp_worst_bin"), abs=0.05)
    assert weighted == pytest.approx(repeated)
    within = (y - outputs.prediction).abs() <= 1
    assert repeated["accept_precision"] == pytest.approx(
        np.average(within, weights=weight * outputs.accept)
    )


@pytest.mark.parametrize("n_rows", [1, 30])
def test_nothing_has_skill_on_a_constant(n_rows):
    assert skill(np.full(n_rows, 0.11), np.full(n_rows, 0.1)) == 0
