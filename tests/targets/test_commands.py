"""Several targets through every command, against a real store and a real server."""

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.linear_model import LinearRegression

import ipr_mlflow
from tests.samples import assert_same, records, served
from tests.targets.tables import all_inside, households, quick

QUICK = "--outcome lr --reliability constant --cv 2 --confidence-level 0.9".split()  # noqa: SIM905


def written(name, n_rows=600, seed=0, rent=0.0, **options):
    X, Y = households(n_rows, seed, **options)
    table = X.join(Y.assign(rent=Y.rent + rent)).assign(day=100 * seed + np.arange(n_rows) // 50)
    table.to_csv(name, index=False)
    return table


def test_train_reports_each_target_and_both_together(cli, store):
    written("train.csv", missing=0.1)
    test = written("test.csv", 500, seed=1)
    words = "train", "train.csv", "--target", "food", "--target", "rent", "--drop", "day"
    result = cli(*words, "--test", "test.csv", "--trials", 2, *QUICK, "--json")
    model, metrics = ipr_mlflow.load_model(result["model_uri"]), result["metrics"]
    assert model.schema_.names == ["a", "b"]

    truth = test[["food", "rent"]]
    errors = (truth - model.predict(test)).abs().mean()
    assert [metrics["food/outcome_mae"], metrics["rent/outcome_mae"]] == pytest.approx(list(errors))
    assert metrics["outcome_mae"] == pytest.approx(errors.prod() ** 0.5)
    assert metrics["picp"] == pytest.approx((metrics["food/picp"] + metrics["rent/picp"]) / 2)
    joint = all_inside(model.predict_reliability(test, joint=True), truth).mean()
    assert metrics["picp_joint"] == pytest.approx(joint)

    page = mlflow.artifacts.load_text(f"runs:/{result['run_id']}/report.html")
    correlation = model.predict_distribution(test).correlation.food.rent
    for text in f"{100 * joint:.1f}% of the rows", f"correlation is {correlation:.2f}":
        assert text in page
        assert text in " ".join(result["summary"])
    assert "Predictions of rent" in mlflow.artifacts.load_text(
        f"runs:/{result['run_id']}/rent/report.html"
    )


def test_the_nightly_loop_follows_the_one_target_that_moved(cli, store):
    written("train.csv", 1500)
    champion, words = "models:/homes@champion", ["--register", "homes", "--promote"]
    cli(
        "train",
        "train.csv",
        "--target",
        "food,rent",
        "--drop",
        "day",
        "--trials",
        0,
        *QUICK,
        *words,
    )
    written("new.csv", seed=1, rent=6, missing=0.1)
    watched = cli(
        "monitor", champion, "new.csv", "--time", "day", "--fail-if", "picp<0.8", "--json", status=1
    )
    assert (watched["metrics"]["food/alarm"], watched["metrics"]["rent/alarm"]) == (0, 1)
    assert any("since rent/picp is" in line for line in watched["summary"])

    written("cents.csv", 50, seed=1, rent=5000)
    assert "rent: " in cli("update", champion, "cents.csv", "--time", "day", "--promote", status=1)
    assert cli("update", champion, "new.csv", "--time", "day", "--promote", "--json")["promoted"]
    written("later.csv", 1000, seed=2, rent=6)
    metrics = cli("evaluate", champion, "later.csv", "--recalibrate", "--json")["metrics"]
    assert metrics["picp_joint"] == pytest.approx(0.9, abs=0.05)

    written("latest.csv", 1000, seed=3, rent=6)
    refused = cli("promote", "homes", 1, "latest.csv", "--json", status=1)
    assert refused["reasons"][0].startswith("rent: ")
    assert cli("train", "latest.csv", "--like", champion, "--json")["metrics"]["rent/picp"] > 0.8


def test_attach_keeps_each_output_of_a_logged_model(store):
    theirs = LinearRegression().fit(*households(seed=3))
    mlflow.sklearn.save_model(theirs, "theirs", pip_requirements=[])
    result = ipr_mlflow.attach("theirs", *households(), reliability="constant", cv=2)
    X, _ = households(20, seed=1)
    outputs = mlflow.pyfunc.load_model(result.model_uri).predict(X)
    np.testing.assert_allclose(outputs[["food_prediction", "rent_prediction"]], theirs.predict(X))


def test_targets_in_another_order_than_the_models_outputs_are_refused(store):
    theirs, (X, Y) = LinearRegression().fit(*households(seed=3)), households()
    with pytest.raises(ipr_mlflow.InputError, match=r"in the order \['food', 'rent'\]"):
        ipr_mlflow.attach(theirs, X, Y[["rent", "food"]], reliability="constant")


@pytest.mark.parametrize("targets", [["food", "rent"], "food"], ids=str)
def test_predict_writes_the_models_own_scenarios_and_totals(targets, cli):
    X, Y = households()
    ipr_mlflow.save_model(model := quick().fit(X, Y[targets]), "model")
    new = written("new.csv", 100, seed=1)
    cli("predict", "model", "new.csv", "-o", "draws.csv", "--scenarios", 7, "--seed", 3)
    long, draws = pd.read_csv("draws.csv"), model.predict_distribution(new).sample(7, 3)
    column, draws = ("draw", draws) if targets == "food" else ("rent_draw", draws["rent"])
    sums = long.pivot_table(column, "day", "scenario", "sum")
    np.testing.assert_allclose(sums, draws.groupby(new.day).sum())

    cli("predict", "model", "new.csv", "-o", "totals.csv", "--total-by", "day")
    assert_same(pd.read_csv("totals.csv", index_col="day"), model.predict_total(new, "day"), 1e-9)
    cli("predict", "model", "new.csv", "-o", "joint.csv", "--joint")
    expected = model.predict_reliability(new, joint=True)
    assert_same(pd.read_csv("joint.csv")[list(expected)], expected, 1e-9)
    assert "limit" in cli(
        "predict", "model", "new.csv", "-o", "x.csv", "--scenarios", 10**7, status=2
    )


def test_requests_may_be_joint_be_summed_and_name_columns(tmp_path):
    ipr_mlflow.save_model(model := quick().fit(*households()), tmp_path / "model")
    X, _ = households(30, seed=1)
    X = X.assign(order=["x", "y", "z"] * 10, budget=np.arange(30.0))
    with served(tmp_path / "model", cwd=tmp_path) as address:

        def post(**params):
            body = {"dataframe_records": records(X), "params": params}
            return requests.post(f"{address}/invocations", json=body, timeout=60)

        def answer(**params):
            return pd.DataFrame(post(**params).json()["predictions"])

        assert_same(answer(joint=True), model.predict_reliability(X, joint=True), 1e-6)
        by_column = model.predict_reliability(X, tolerance=X.b, above=X.budget)
        assert_same(answer(above="budget", tolerance="b"), by_column, 1e-6)
        for by in "order", ["order"]:
            totals = answer(total_by=by, confidence_level=0.8).set_index("order")
            assert_same(totals, model.predict_total(X, "order", 0.8), 1e-6)
        for params, message in [
            ({"total_by": "oder"}, "total_by names ['oder']"),
            ({"total_by": "order", "quantiles": [0.5]}, "Leave one of them out"),
            ({"above": "budget", "jiont": True}, "Did you mean 'joint'"),
        ]:
            refusal = post(**params)
            assert (refusal.status_code, message in refusal.json()["message"]) == (400, True)
