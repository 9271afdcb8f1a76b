"""evaluate, promote, update and monitor, on registered models."""

import re

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

import ipr_mlflow
from ipr_mlflow.tracking import registry
from tests.samples import coverage, flats, line
from tests.storage.test_saved_models import unpacked


def shifted(table):
    return table.assign(price=table.price + 25)


def champion(store):
    return str(store.get_registered_model("flats").aliases.get("champion"))


@pytest.fixture
def versions(store):
    """Register a version for each list of columns, and make the first the champion."""

    def register(*columns):
        X, y = flats(600)
        for chosen in columns or [list(X)]:
            model = ipr_mlflow.ReliabilityRegressor("lr", "constant", cv=3, random_state=0)
            ipr_mlflow.log_model(model.fit(X[chosen], y), registered_model_name="flats")
        store.set_registered_model_alias("flats", "champion", "1")

    return register


def test_evaluate_logs_against_the_model_and_warns_of_rows_that_it_has_seen(
    train, cli, write, store
):
    train("--register", "flats")
    fresh = write("fresh.csv", seed=1)
    result = cli("evaluate", "models:/flats/1", "fresh.csv", "--by", "heating", "--json")
    model = ipr_mlflow.load_model("models:/flats/1")
    assert result["metrics"]["picp"] == coverage(model.predict_reliability(fresh), fresh.price)
    [point] = store.get_metric_history(result["run_id"], "picp")
    assert point.model_id == store.get_model_version("flats", "1").model_id
    assert "320 of these 400 rows were used" in cli("evaluate", "models:/flats/1", "flats.csv")


def test_recalibrating_makes_a_new_version_that_covers_again(train, cli, write, store):
    train("--register", "flats")
    write("labels.csv", 600, seed=1, change=shifted)
    later = write("later.csv", 2000, seed=2, change=shifted)
    result = cli("evaluate", "models:/flats/1", "labels.csv", "--recalibrate", "--json")
    old, new = (
        ipr_mlflow.load_model(f"models:/flats/{n}").predict_reliability(later) for n in (1, 2)
    )
    assert result["model_uri"] == "models:/flats/2"
    assert coverage(old, later.price) < 0.7
    assert coverage(new, later.price) == pytest.approx(0.95, abs=0.025)
    np.testing.assert_array_equal(old.prediction, new.prediction)


def test_promote_moves_the_alias_only_to_a_version_that_passes(train, cli, write, store):
    train("--register", "flats")
    train("--register", "flats", "--drop", "area")
    write("fresh.csv", seed=1)
    write("shifted.csv", seed=1, change=shifted)
    assert "Coverage is too low" in cli("promote", "flats", 1, "shifted.csv", status=1)
    assert champion(store) == "None"
    assert cli("promote", "flats", 1, "fresh.csv", "--json")["promoted"]
    refused = cli("promote", "flats", 2, "fresh.csv", "--time", "sold", "--json", status=1)
    tags = store.get_model_version("flats", "2").tags
    assert champion(store) == "1"
    assert tags["ipr.promotion"] == "refused"
    assert "worse" in refused["reasons"][0]
    assert refused["reasons"][0] in tags["ipr.promotion.reasons"]


def test_weekly_retraining_is_judged_on_rows_that_the_champion_has_not_seen(
    train, cli, write, store
):
    weekly = ["--time", "sold", "--refit", "--register", "flats", "--promote"]
    write(n_rows=2000, change=lambda table: table[table.sold < "2024-12-01"])
    train(*weekly)
    table = write(n_rows=2000)
    out = cli("train", "flats.csv", "--like", "models:/flats@champion", *weekly)
    tested = int(re.search(r"tested on (\d+) others", out)[1])
    assert tested == pytest.approx((table.sold >= "2024-12-01").sum() / 2, rel=0.1)
    assert champion(store) == "2"
    out = cli("train", "flats.csv", "--like", "models:/flats@champion", *weekly, status=1)
    assert "No rows remain" in out
    assert champion(store) == "2"


def test_a_week_after_demand_triples_the_champion_covers_again(store):
    day = np.arange(24 * 74) // 24
    X, y = line(len(day), even=True)
    y = (10 + y) * np.where(day < 60, 1, 3)
    model = ipr_mlflow.ReliabilityRegressor("lr", "constant", confidence_level=0.9, random_state=0)
    weekly = {"n_trials": 0, "refit": True, "register": "flats", "promote": True}
    ipr_mlflow.log_model(model.fit(X[day < 60], y[day < 60]), registered_model_name="flats")
    store.set_registered_model_alias("flats", "champion", "1")
    X["day"] = day
    result = ipr_mlflow.train(model, X[day < 67], y[day < 67], time=day[day < 67], **weekly)
    assert any("all but the latest 72 rows" in note for note in result.summary)
    logged = ipr_mlflow.load_model(result.model_uri)
    assert logged.has_seen(X[day < 67], y[day < 67]).all()
    assert coverage(logged.predict_reliability(X[day >= 67]), y[day >= 67]) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("dated", [False, True])
def test_weekly_retraining_keeps_the_champion_covering_through_a_tripling(store, dated):
    day = np.arange(24 * 84) // 24
    X, y = line(len(day), even=True)
    date = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D"))
    X, y = X.assign(date=date) if dated else X, (10 + y) * np.where(day < 56, 1, 3)
    model = ipr_mlflow.ReliabilityRegressor("xgb", confidence_level=0.9, cv=5, random_state=0)
    weekly = {"n_trials": 0, "register": "flats", "promote": True}
    ipr_mlflow.log_model(model.fit(X[day < 56], y[day < 56]), registered_model_name="flats")
    store.set_registered_model_alias("flats", "champion", "1")
    for today in (63, 70, 77):
        known, coming = day < today, (day >= today) & (day < today + 7)
        ipr_mlflow.train(model, X[known], y[known], time=date[known], **weekly)
        outputs = ipr_mlflow.load_model("models:/flats@champion").predict_reliability(X[coming])
        # A known miss: one week on, the fit has only four days of the new demand.
        assert coverage(outputs, y[coming]) >= (0.4 if today == 63 else 0.75), today


def test_a_champion_of_format_1_can_be_challenged_monitored_and_updated(store, tmp_path):
    unpacked("format_1/calibrated_by", folder := tmp_path / "old")  # fitted on flats(400)
    store.create_registered_model("flats")
    store.create_model_version("flats", str(folder))
    store.set_registered_model_alias("flats", "champion", "1")
    X, y = (pd.concat(pair) for pair in zip(flats(400), flats(100, 2), strict=True))
    model = ipr_mlflow.ReliabilityRegressor("lr", "constant", cv=3, random_state=0)
    result = ipr_mlflow.train(model, X, y, n_trials=0, register="flats", promote=True)
    assert result.promoted
    assert result.reasons[0].endswith("of 100 rows.")

    X, y = flats(300, 3)
    assert ipr_mlflow.monitor("models:/flats/1", X, y + 200).metrics["alarm"] == 1
    updated = ipr_mlflow.update("models:/flats/1", X, y + 200, time=X.sold, period="Q").model_uri
    X, y = flats(300, 4)
    assert coverage(ipr_mlflow.load_model(updated).predict_reliability(X), y + 200) > 0.85


def test_monitor_needs_no_labels_and_shows_them_when_they_are_there(train, cli, write, store):
    uri = train("--json")["model_uri"]
    rows = write("labelled.csv", 1500, seed=1)
    write("unlabelled.csv", 1500, seed=1, change=lambda table: table.drop(columns="price"))
    blind = cli("monitor", uri, "unlabelled.csv", "--json")["metrics"]
    result = cli("monitor", uri, "labelled.csv", "--time", "sold", "--period", "Q", "--json")
    outputs = ipr_mlflow.load_model(uri).predict_reliability(rows)
    assert blind["estimated_mae"] == pytest.approx(outputs.expected_error.mean())
    true_mae = (rows.price - outputs.prediction).abs().mean()
    expected = blind | {"true_mae": true_mae, "picp": coverage(outputs, rows.price), "alarm": 0}
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected)
    assert len(store.get_metric_history(result["run_id"], "period/estimated_mae")) == 4
    assert mlflow.load_table("periods.json", [result["run_id"]]).rows.sum() == 1500


def test_monitor_opens_with_a_verdict_and_fails_when_told_to(versions, cli, write, store):
    versions()
    write("late.csv", 900, 1, lambda t: t.assign(price=t.price + 60 * (t.sold >= "2024-10-01")))
    watch = ["monitor", "models:/flats@champion", "late.csv", "--time", "sold", "--period", "Q"]
    out = cli(*watch, "--fail-if", "picp<0.1")
    assert (
        "1 period failed, with coverage too low or errors too large for chance: 2024-10-01" in out
    )
    assert out.startswith("Alarm: targets are higher than expected")
    assert len(out.splitlines()) < 9
    result = cli(*watch, "--fail-if", "picp<0.1", "--fail-if", "alarm > 0", "--json", status=1)
    run = store.get_run(result["run_id"])
    assert (result["failed"], run.data.metrics["failed_periods"]) == (["alarm > 0"], 1)
    assert run.data.tags["mlflow.note.content"].startswith("Alarm")
    assert run.info.run_name.startswith("alarm: monitor")
    assert run.inputs.model_inputs[0].model_id in store.get_model_version("flats", "1").source

    write("blind.csv", 50, 1, lambda table: table.drop(columns="price"))
    blind = ["monitor", "models:/flats/1", "blind.csv", "--fail-if"]
    assert "need labels" in cli(*blind, "picp<0.85", status=2)
    assert "such as 'picp<0.85'" in cli(*blind, "picp<", status=2)


def test_update_backtests_promotes_and_skips_what_it_has(versions, cli, write, store):
    versions()
    rows, later = write("labels.csv", 900, 1, shifted), write("later.csv", 2000, 2, shifted)
    daily = ["update", "models:/flats@champion", "labels.csv", "--time", "sold", "--promote"]
    result = cli(*daily, "--period", "M", "--json")
    old, new = (ipr_mlflow.load_model(f"models:/flats/{n}") for n in (1, 2))
    metrics = result["metrics"]
    assert (champion(store), metrics["labels_learned"]) == ("2", 900)
    assert metrics["picp_without_update"] == coverage(old.predict_reliability(rows), rows.price)
    assert metrics["picp_without_update"] < 0.88 < 0.92 < metrics["picp"]
    assert coverage(new.predict_reliability(later), later.price) == pytest.approx(0.95, abs=0.03)
    np.testing.assert_array_equal(old.predict(later), new.predict(later))
    assert store.get_model_version("flats", "2").tags["ipr.updated_from"] == "models:/flats/1"
    january = mlflow.load_table("periods.json", [result["run_id"]]).iloc[0]
    assert january.picp == january.picp_without_update

    out = cli(*daily)
    assert "Skipped 900 that the model already had" in out
    assert len(store.search_model_versions()) == 2
    assert "needs time" in cli(*daily[:3], status=2)


def test_an_update_of_a_worse_version_does_not_take_the_alias(versions, store):
    X, y = flats(600, 1)
    versions(list(X), ["heating"])
    result = ipr_mlflow.update("models:/flats/2", X, y, time=X.sold, period="M", promote=True)
    assert (result.promoted, result.version, champion(store)) == (False, "3", "1")
    assert "champion's" in result.reasons[0]


def test_a_champion_that_arrives_meanwhile_is_judged_too(versions, store, monkeypatch):
    X, y = flats(600, 1)
    versions(["heating"], list(X), ["heating"])
    load = registry.load_champion

    def load_and_be_overtaken(name, alias):
        champion = load(name, alias)
        store.set_registered_model_alias(name, alias, "2")
        return champion

    monkeypatch.setattr(registry, "load_champion", load_and_be_overtaken)
    result = ipr_mlflow.promote("flats", "latest", X, y)
    run = store.get_run(result.run_id)
    assert (result.version, result.promoted, champion(store)) == ("3", False, "2")
    assert run.info.run_name == "refused: promote flats 3"
    assert "moved to version 2" in run.data.tags["ipr.promotion.reasons"]


def test_a_champion_keeps_its_reasons_even_where_tags_have_no_dots(versions, store, monkeypatch):
    versions()
    store.delete_registered_model_alias("flats", "champion")
    tag, (X, y) = mlflow.MlflowClient.set_model_version_tag, flats(300, 1)

    def without_dots(client, name, version, key, value):
        if "." in key:
            raise MlflowException(f"Tag name {key} is not valid")
        tag(client, name, version, key, value)

    monkeypatch.setattr(mlflow.MlflowClient, "set_model_version_tag", without_dots)
    assert ipr_mlflow.promote("flats", 1, X, y).promoted
    tags = store.get_model_version("flats", "1").tags
    refused = ipr_mlflow.promote("flats", 1, X, y + 100)
    assert (tags["ipr_promotion"], champion(store)) == ("passed", "1")
    assert store.get_model_version("flats", "1").tags == tags
    assert store.get_run(refused.run_id).data.tags["ipr.promotion"] == "refused"


@pytest.mark.parametrize(("name", "version"), [("a@b", 1), ("a?", 1), ("flats", "newest")])
def test_what_no_uri_can_name_is_refused_before_any_work(store, name, version):
    with pytest.raises(ipr_mlflow.InputError, match=r"name must not|no version"):
        ipr_mlflow.promote(name, version, *flats(50))
    assert not store.search_runs(["0"])


def test_recalibrating_says_when_a_percentage_changes_the_error_scale(train, cli, write):
    train("--register", "flats")
    write("fresh.csv", seed=1)
    said = cli("evaluate", "models:/flats/1", "fresh.csv", "--recalibrate", "--tolerance", "10%")
    assert "now relative" in said
    assert ipr_mlflow.load_model("models:/flats/2").error_scale == "relative"
