import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import ipr_mlflow
from ipr_mlflow import Timeline
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.forecasts.suggestion import suggested_timeline
from tests.forecasts.logs import TIMELINE, day, fitted, inputs, stores

LOG = stores(n_stores=10, n_cutoffs=70).drop(columns="std")
QUICK = ["--reliability", "constant", "--confidence-level", 0.9]
NIXTLA = {"store": "unique_id", "date": "ds", "actual": "y", "forecast": "AutoETS"}
AS_NIXTLA = ["--target", "y", "--prediction-column", "AutoETS", "--time", "ds", *QUICK]


def test_nixtlas_file_goes_through_every_command(cli):
    log = LOG.assign(store=LOG.store.str[1:]).rename(columns=NIXTLA)  # 00, 01 and so on
    reach = stores(n_stores=10, n_cutoffs=70)["std"].mask(log.index % 9 == 0)  # with some gaps
    log = log.assign(**{"AutoETS-lo-90": log.AutoETS - reach, "AutoETS-hi-90": log.AutoETS + reach})
    log = log.assign(y=log.y.where(log.ds <= day(66))).sort_values(["unique_id", "cutoff"])
    log[log.ds <= day(50)].to_csv("cv.csv", index=False)
    log[log.ds > day(50)].to_csv("later.csv", index=False)
    log[log.cutoff == day(66)].drop(columns=["cutoff", "y"]).to_csv("next.csv", index=False)

    timeline = ["--series", "unique_id", "--cutoff", "cutoff"]
    trained = cli(
        "train", "cv.csv", *AS_NIXTLA, *timeline, "--register", "d", "--promote", "--json"
    )
    assert trained["metrics"]["picp"] == pytest.approx(0.9, abs=0.08)
    assert "Took AutoETS-lo-90 (5%), AutoETS-hi-90 (95%) as" in str(trained["summary"])
    assert "its 90% intervals (AutoETS-lo-90 to AutoETS-hi-90) held" in str(trained["summary"])
    uri = "models:/d@champion" if trained["promoted"] else "models:/d/1"
    assert ipr_mlflow.load_model(uri).timeline == Timeline("ds", "unique_id", "cutoff")
    assert "its horizon of 17 days is beyond" in cli("predict", uri, "next.csv", "-o", "out.csv")

    evaluated = cli("evaluate", uri, "later.csv", "--json")["metrics"]
    assert evaluated["picp"] == pytest.approx(0.9, abs=0.06)
    assert cli("monitor", uri, "later.csv", "--json")["metrics"]["failed_values"] == 0
    updated = cli("update", uri, "later.csv", "--json")
    assert updated["metrics"]["labels_learned"] == 16 * 10 * 4
    assert updated["metrics"]["picp"] == pytest.approx(0.9, abs=0.06)
    uri = updated["model_uri"]
    assert "Nothing is new" in cli("update", uri, "later.csv")

    assert "unfamiliar" not in cli("predict", uri, "next.csv", "-o", "out.csv")
    cli("predict", uri, "next.csv", "-o", "totals.csv", "--total-by", "unique_id")
    assert pd.read_csv("totals.csv").rows.tolist() == [4] * 10
    request = pd.read_csv("next.csv", dtype=str)
    served = mlflow.pyfunc.load_model(uri).predict(request)
    np.testing.assert_allclose(served.upper, pd.read_csv("out.csv").upper)


@pytest.mark.slow
def test_prophets_file_of_one_series_and_few_cutoffs(cli):
    log = stores(n_stores=1, n_cutoffs=6, n_horizons=90, every=45)
    columns = {"ds": log.date, "yhat": log.forecast, "trend": log.forecast.round()}
    columns |= {"yhat_lower": log.forecast - 0.1, "yhat_upper": log.forecast + 0.1}
    pd.DataFrame(columns | {"y": log.actual, "cutoff": log.cutoff}).to_csv("cv.csv", index=False)
    options = ["--target", "y", "--prediction-column", "yhat", "--time", "ds", *QUICK]
    assert "Add --cutoff cutoff (" in cli("train", "cv.csv", *options, "--trials", 0)
    said = cli("train", "cv.csv", *options, "--cutoff", "cutoff", "--register", "p")
    assert "Took yhat_lower (10%), yhat_upper (90%) as the model's own quantiles" in said
    assert "every request must have the inputs trend." in said
    assert ipr_mlflow.load_model("models:/p/1").fitted_.history.latest == log.date.max().timestamp()


@pytest.mark.slow
def test_quantile_columns_without_a_timeline(cli):
    log = LOG[["store", "forecast", "actual"]].assign(low=LOG.forecast - 9, high=LOG.forecast + 9)
    log.to_csv("log.csv", index=False)
    options = ["log.csv", "--target", "actual", "--prediction-column", "forecast", *QUICK]
    said = cli("train", *options, "--quantile-columns", "0.1:low,0.9:high", "--register", "q")
    assert "its 80% intervals (low to high) held" in said
    assert "Took" not in said
    request = log.head(2).drop(columns="actual").assign(low=[np.nan, 1e4])
    served = mlflow.pyfunc.load_model("models:/q/1").predict(request)
    expected = ipr_mlflow.load_model("models:/q/1").predict_reliability(request)
    np.testing.assert_allclose(served.upper, expected.upper)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--prediction-column forecast --prediction-column h2", "one for each horizon, stack"),
        ("--prediction-column forecast,h2", "one for each horizon, stack"),
        ("--prediction-column forecast --quantile-columns 5:h2", "such as 0.05:q5,0.95:q95"),
        ("--prediction-column forecast --quantile-columns h2", "such as 0.05:q5,0.95:q95"),
        ("--prediction-column forecast --quantile-columns 0.9:h3", "'h3'"),
        ("--quantile-columns 0.9:h2", "needs --prediction-column"),
    ],
)
def test_faulty_columns_of_predictions_are_refused(cli, capsys, options, message):
    LOG.assign(h2=LOG.forecast).to_csv("log.csv", index=False)
    try:
        said = cli("train", "log.csv", "--target", "actual", *options.split(), status=2)
    except SystemExit:  # the parser's own refusals
        said = capsys.readouterr().err
    assert message in said


def test_a_faulty_file_is_refused_with_the_row(cli):
    log = LOG.rename(columns=NIXTLA)
    log.loc[len(log) - 1, "cutoff"] = day(99)
    log.to_csv("cv.csv", index=False)
    options = ["train", "cv.csv", *AS_NIXTLA, "--cutoff", "cutoff"]
    assert f"Row {len(log) + 1} has cutoff" in cli(*options, "--series", "unique_id", status=2)
    assert "need --time" in cli(
        "train", "cv.csv", "--target", "y", "--series", "unique_id", status=2
    )


@pytest.mark.slow
def test_our_own_learner_is_tuned_on_a_timeline(cli):
    LOG.to_csv("log.csv", index=False)
    timeline = ["--series", "store", "--time", "date", "--cutoff", "cutoff"]
    options = ["--target", "actual", "--outcome", "knn", "--trials", 2, *QUICK, "--json"]
    assert cli("train", "log.csv", *timeline, *options)["metrics"]["picp"] > 0.75


@pytest.mark.slow
@pytest.mark.parametrize("signed", [True, False])
def test_an_attached_model_is_given_only_its_own_columns(cli, signed):
    plain = LinearRegression().fit(LOG[["forecast"]], LOG.forecast)
    signature = mlflow.models.infer_signature(LOG[["forecast"]]) if signed else None
    mlflow.sklearn.save_model(plain, "plain", signature=signature, pip_requirements=[])
    LOG.to_csv("log.csv", index=False)
    timeline = ["--series", "store", "--time", "date", "--cutoff", "cutoff"]
    result = cli("attach", "plain", "log.csv", "--target", "actual", *timeline, *QUICK, "--json")
    model = ipr_mlflow.load_model(result["model_uri"])
    assert model.timeline_ == TIMELINE
    np.testing.assert_allclose(model.predict(LOG), LOG.forecast)


def test_monitor_names_the_series_that_fails():
    log = stores(n_stores=20, n_cutoffs=110)
    model, later = fitted(log[log.date <= day(70)]), log[log.cutoff >= day(70)]
    assert not watch(model, inputs(later), later.actual).alarm
    # The history catches up with a step. It cannot with errors that keep on growing.
    growth = 1.3 ** (later.date - day(80)).dt.days.clip(lower=0) - 1
    actual = later.actual + (later.store == "S07") * later["std"] * growth
    assert list(watch(model, inputs(later), actual).alarms.of_values) == ["S07"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (LOG, TIMELINE),
        (
            LOG[LOG.date == LOG.cutoff + pd.Timedelta(days=1)].drop(columns="cutoff"),
            Timeline("date", "store"),
        ),
        (LOG.drop(columns="store"), None),
        (LOG.drop(columns="cutoff").drop_duplicates("date"), None),
    ],
)
def test_a_timeline_is_suggested_only_where_one_would_work(table, expected):
    assert suggested_timeline(table.drop(columns="date"), table.date) == expected
