from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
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
    assert "retrain" in " ".join(cli("update", CHAMPION, "wrong.csv", *options)["summary"])
    result = cli("update", CHAMPION, "right.csv", *options, "--fail-if", "picp<0.2")
    assert (result["failed"], result["metrics"]["labels_learned"]) == ([], 120)

    X = right[["x"]]
    expected = champion.update(X, right.y, time=right.day, ids=right.order).predict_reliability(X)
    pd.testing.assert_frame_equal(ipr_mlflow.load_model(CHAMPION).predict_reliability(X), expected)


def test_one_calm_day_is_compared_with_nothing_and_needs_no_retraining(champion):
    result = update(days(20), promote=True, fail_if="picp<0.2, alarm>0")
    assert result.promoted
    assert result.reasons[0].startswith("Not tested")
    assert "retrain" not in " ".join(result.summary)


def test_pruning_keeps_the_latest_the_aliased_their_previous_and_shared_files(champion, store):
    for day in (20, 21, 22):  # versions 2, 3 and 4
        update(days(day), promote=True)
    update(days(23))
    store.copy_model_version("models:/m/2", "copy")
    result = update(days(24), prune=1)
    assert "Pruned 2 versions" in " ".join(result.summary)
    assert versions(store) == [1, 3, 4, 6]
    assert len(list(Path("mlruns").rglob("MLmodel"))) == 5
    for uri in ("models:/copy/1", "models:/m/3"):
        assert ipr_mlflow.load_model(uri).fitted_.updates
    assert prune("m", 1) == []


@pytest.mark.parametrize(("uri", "count"), [(CHAMPION, 0), (CHAMPION, 1.5), ("folder", 3)])
def test_pruning_needs_a_count_and_a_name(uri, count):
    with pytest.raises(InputError, match="prune"):
        ipr_mlflow.update(uri, [[0]], [0], time=[0], prune=count)
