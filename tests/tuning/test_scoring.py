import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.tuning.scoring import scorer
from tests.samples import coverage, line


@pytest.mark.parametrize("name", ["interval_score", "crps", "reliability_corr"])
def test_a_search_finds_the_better_method(name):
    model, grid = ReliabilityRegressor("lr", cv=2), {"reliability": ["constant", "lr"]}
    search = GridSearchCV(model, grid, scoring=scorer(name), cv=2, refit=False, error_score="raise")
    assert search.fit(*line(800), sample_weight=np.ones(800)).best_index_ == 1


def test_scores_are_the_metrics_with_losses_negated():
    model = make_pipeline(StandardScaler(), ReliabilityRegressor("lr", "constant")).fit(*line())
    X, y = line(seed=1)
    outputs = model[-1].predict_reliability(model[0].transform(X), 0.5)
    assert scorer("picp", 0.5)(model, X, y) == pytest.approx(coverage(outputs, y))
    error = (y - outputs.prediction).abs()
    assert scorer("outcome_mae")(model, X, y, X.a) == pytest.approx(-np.average(error, weights=X.a))
    with pytest.raises(InputError, match="needs a model with min_precision"):
        scorer("accept_share")(model, X, y)


def test_a_wrong_name_or_model_is_refused():
    with pytest.raises(InputError, match="interval_score"):
        scorer("interval")
    with pytest.raises(InputError, match="got LinearRegression"):
        scorer("crps")(LinearRegression(), *line())
