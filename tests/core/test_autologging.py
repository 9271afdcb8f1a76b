import mlflow
from sklearn.linear_model import LinearRegression

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.core.autologging import no_autologging
from tests.samples import line


def test_inner_fits_are_never_logged_and_the_users_own_still_are(store):
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    try:
        with no_autologging():
            ReliabilityRegressor("lr", "constant", cv=2).fit(*line(50))
            LinearRegression().fit(*line(50))
        model = ReliabilityRegressor(LinearRegression(), "sav", cv=2).fit(*line(10))
        model.predict_reliability(line(2)[0], 0.5)
        assert not store.search_runs("0")
        LinearRegression().fit(*line(50))
        assert len(store.search_runs("0")) == 1
    finally:
        mlflow.sklearn.autolog(disable=True)
