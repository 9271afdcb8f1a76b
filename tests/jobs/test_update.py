from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.jobs.update import CONDITIONS
from ipr_mlflow.tracking.pruning import prune

CHAMPION = "models:/m@champion"


def days(first, n_days=1):
    random = np.random.default_rng(first)
    day = np.repeat(np.arange(first, first + n_days), 40)
    x = random.uniform(0, 10, len(day))
    table = pd.DataFrame({"x": x, "day": day, "y": 100 + 10 * x + random.normal(0, 5, len(x))})
    return table.assign(order=[f"{first}-{k}" for k in range(len(day))])


def update(table, **options):
    return ipr_mlflow.update(CHAMPION, table[["x"]], table.y, time=table.day, **options)


def versions(store, name="m"):
    return sorted(int(each.version) for each in store.search_model_versions(f"name = '{name}'"))


@pytest.fixture
def champion(store):
    table = days(0, 20)
    model = ReliabilityRegressor("lr", "constant", confidence_level=0.9, random_state=0)
    ipr_mlflow.log_model(model.fit(table[["x"]], table.y), registered_model_name="m")
    store.set_registered_model_alias("m", "champion", "1")
    return model


def test_a_broken_feed_is_stopped_although_the_backtest_gets_used_to_it(champion, store, cli):
    days(20, 12).assign(y=0).to_csv("zeros.csv", index=False)
    options = "--time", "day", "--json", "--promote", "--fail-if", "picp<0.2"
    result = cli("update", CHAMPION, "zeros.csv", *options, status=1)
    assert result["failed"] == ["picp<0.2"]
    assert result["metrics"]["picp"] > 0.2
    assert versions(store) == [1]


def test_a_correction_passes_the_guard_and_leaves_no_trace(champion, store, cli):
    right = days(20, 3)
    right.assign(y=100 * right.y).to_csv("wrong.csv", index=False)
    right.to_csv("right.csv", index=False)
    options = "--time", "day", "--id", "order", "--promote", "--json"
    assert "retrain" in " ".join(
        cli("update", CHAMPION, "wrong.csv", *options, "--force")["summary"]
    )
    result = cli("update", CHAMPION, "right.csv", *options, "--fail-if", "picp<0.2")
    assert (result["failed"], result["metrics"]["labels_learned"]) == ([], 120)

    X = right[["x"]]
    expected = champion.update(X, right.y, time=right.day, ids=right.order).predict_reliability(X)
    pd.testing.assert_frame_equal(ipr_mlflow.load_model(CHAMPION).predict_reliability(X), expected)


def test_one_calm_day_goes_through_and_needs_no_retraining(champion):
    result = update(days(20), promote=True, fail_if="picp<0.2, alarm>0")
    assert result.promoted
    assert "retrain" not in " ".join(result.summary)


def test_labels_in_cents_register_nothing_unless_forced(champion, store, cli):
    (night := days(20).head(15)).assign(y=100 * night.y).to_csv("cents.csv", index=False)
    command = "update", CHAMPION, "cents.csv", "--time", "day", "--promote", "--json"
    refused = cli(*command, status=1)
    factor = float(refused["reasons"][0].partition("about ")[2].partition(" times")[0])
    assert (factor, versions(store)) == (pytest.approx(100, rel=0.05), [1])
    assert store.get_run(refused["run_id"]).info.run_name == "refused: update on cents"

    assert cli(*command, "--force")["promoted"]
    assert store.get_model_version_by_alias("m", "champion").tags["ipr.promotion"] == "forced"


def test_one_time_serves_all_rows_and_tags_come_with_the_version(champion, store, monkeypatch):
    monkeypatch.setattr(mlflow.MlflowClient, "set_model_version_tag", None)
    table = days(20)
    result = ipr_mlflow.update(CHAMPION, table[["x"]], table.y, time=20)
    assert result.metrics["labels_learned"] == 40
    version = store.get_model_version("m", "2")
    assert version.tags["ipr.updated_from"] == "models:/m/1"
    logged = store.get_logged_model(version.source.removeprefix("models:/"))
    assert logged.name == "m-updated"
    assert not [metric for metric in logged.metrics if "/" in metric.key or not metric.dataset_name]


def test_a_misspelled_condition_is_refused_on_a_quiet_night_too(champion):
    known = update(days(20), promote=True, fail_if="picp<0.2")
    watched = ipr_mlflow.monitor(CHAMPION, days(21)[["x"]], days(21).y)
    assert {*watched.metrics} <= {*CONDITIONS}
    assert known.failed == update(days(20), fail_if="picp<0.2, alarm>0").failed == []
    with pytest.raises(InputError, match="names 'pcip'"):
        update(days(20), fail_if="pcip<0.2")


def n_folders():
    return len(list(Path("mlruns").rglob("MLmodel")))


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of stages
def test_pruning_spares_all_that_is_in_use_or_not_its_own(champion, store):
    for day in range(20, 26):  # versions 2 to 7, of which 6 is the champion's previous
        update(days(day), promote=True)
    store.transition_model_version_stage("m", "2", "Production")
    mlflow.register_model(store.get_model_version_download_uri("m", "3"), "by place")
    copied = store.copy_model_version("models:/m/4", "m")
    store.create_model_version("m", store.get_model_version("m", "4").source, tags=copied.tags)

    result = update(days(26), prune=1, delete_files=True)
    assert "Pruned 3 versions" in " ".join(result.summary)
    assert versions(store) == [1, 2, 6, 7, 8, 9, 10]
    assert n_folders() == 7  # only those of version 5 are gone
    for uri in ("models:/m/Production", "models:/by place/1", "models:/m/8", "models:/m/9"):
        assert ipr_mlflow.load_model(uri).fitted_.updates
    assert prune("m", 1) == []


@pytest.mark.parametrize("code", ["PERMISSION_DENIED", "RESOURCE_DOES_NOT_EXIST"])
def test_pruning_stops_if_it_cannot_tell_and_keeps_files(champion, store, monkeypatch, code):
    def refuse(*_):
        raise MlflowException("No.", getattr(mlflow.protos.databricks_pb2, code))

    for day in (20, 21):
        update(days(day))
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="stopped after 0"):
        patch.setattr(mlflow.MlflowClient, "get_registered_model", refuse)
        assert prune("m", 1) == []
    assert (prune("m", 1), n_folders()) == (["2"], 3)


@pytest.mark.parametrize(("uri", "count"), [(CHAMPION, 0), (CHAMPION, 1.5), ("folder", 3)])
def test_pruning_needs_a_count_and_a_name(uri, count):
    with pytest.raises(InputError, match="prune"):
        ipr_mlflow.update(uri, [[0]], [0], time=[0], prune=count)
