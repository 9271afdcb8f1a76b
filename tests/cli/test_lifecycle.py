"""evaluate, promote and monitor, on registered models."""

import mlflow
import numpy as np
import pytest

import ipr_mlflow
from tests.samples import coverage


def shifted(table):
    return table.assign(price=table.price + 25)


def champion(store):
    return str(store.get_registered_model("flats").aliases.get("champion"))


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
    assert "below the level" in cli("promote", "flats", 1, "shifted.csv", status=1)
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
    train(*weekly, "--outcome", "rf")
    table = write(n_rows=2000)
    out = cli("train", "flats.csv", "--like", "models:/flats@champion", *weekly)
    assert f"tested on {(table.sold >= '2024-12-01').sum()} others" in out
    assert champion(store) == "2"
    out = cli("train", "flats.csv", "--like", "models:/flats@champion", *weekly, status=1)
    assert "None remain" in out
    assert champion(store) == "2"


def test_monitor_needs_no_labels_and_shows_them_when_they_are_there(train, cli, write, store):
    uri = train("--json")["model_uri"]
    rows = write("labelled.csv", 1500, seed=1)
    write("unlabelled.csv", 1500, seed=1, change=lambda table: table.drop(columns="price"))
    blind = cli("monitor", uri, "unlabelled.csv", "--json")["metrics"]
    result = cli("monitor", uri, "labelled.csv", "--time", "sold", "--period", "Q", "--json")
    outputs = ipr_mlflow.load_model(uri).predict_reliability(rows)
    assert blind["estimated_mae"] == pytest.approx(outputs.expected_error.mean())
    true_mae = (rows.price - outputs.prediction).abs().mean()
    assert result["metrics"] == pytest.approx(blind | {"true_mae": true_mae})
    assert len(store.get_metric_history(result["run_id"], "period/estimated_mae")) == 4
    assert mlflow.load_table("periods.json", [result["run_id"]]).rows.sum() == 1500
