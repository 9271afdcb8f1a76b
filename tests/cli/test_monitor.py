import pytest

import ipr_mlflow
from tests.forecasts.logs import fitted, inputs, stores


def test_a_request_without_its_cutoff_is_watched_as_it_is_predicted(cli):
    log = stores()
    latest = log["cutoff"] == log["cutoff"].max()
    model = fitted(log[log["date"] <= log["cutoff"].max()])
    ipr_mlflow.save_model(model, "model")
    (request := inputs(log[latest]).drop(columns="cutoff")).to_csv("next.csv", index=False)
    metrics = cli("monitor", "model", "next.csv", "--json")["metrics"]
    expected = model.predict_reliability(request)["expected_error"].mean()
    assert metrics["estimated_mae"] == pytest.approx(expected)
