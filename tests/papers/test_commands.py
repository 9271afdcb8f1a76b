import io

import mlflow
import pandas as pd
import pytest

from ipr_mlflow.papers.comparison.protocol import Cell

HEADLINE = {"reliability_corr", "reliability_rmse", "picp"}
QUICK = ["compare", "diabetes", "--outcomes", "rt,lr", "--methods", "lr,mse_ae,avg_dist"]
QUICK += ["--repeats", 2, "--trials", 0, "--n-jobs", 1, "--json"]


def children(store, result):
    return store.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{result['run_id']}'")


def artifact(result, name):
    return pd.read_csv(io.StringIO(mlflow.artifacts.load_text(f"runs:/{result['run_id']}/{name}")))


def assert_figures_are_those_of_the_results(result):
    means = artifact(result, "results.csv").groupby(["method", "outcome"]).mean(numeric_only=True)
    header, _, *rows = map(str.split, result["summary"][1].splitlines())
    printed = {(m, o): float(v) for m, *row in rows for o, v in zip(header[1:], row, strict=True)}
    assert printed == means["reliability_corr"].dropna().round(2).to_dict()
    table = artifact(result, "tables/correlation.csv").set_index("outcome").drop(columns="dataset")
    assert table.unstack().to_dict() == pytest.approx(means["score_corr"].dropna().to_dict())


def test_compare_logs_tables_a_child_per_method_and_the_winner(cli, store):
    result = cli(*QUICK)
    runs, tidy = children(store, result), artifact(result, "results.csv")
    assert (len(runs), len(tidy)) == (6, 12)
    assert all(set(run.data.metrics) >= HEADLINE for run in runs)
    best = tidy.query("outcome == 'lr'").groupby("method").reliability_corr.mean()
    assert result["metrics"]["reliability_corr"] == pytest.approx(best.max())
    assert any(f"--outcome lr --reliability {best.idxmax()}" in line for line in result["summary"])
    assert list(artifact(result, "tables/rmse.csv")) == ["dataset", "outcome", "lr", "mse_ae"]
    assert len(artifact(result, "tables/learner_vs_heuristic_correlation.csv")) == 2
    assert store.list_artifacts(result["run_id"], "figures")
    assert_figures_are_those_of_the_results(result)
    description = store.get_run(result["run_id"]).data.tags["mlflow.note.content"]
    assert description.startswith(f"For diabetes, use --outcome lr --reliability {best.idxmax()}")


def test_a_failing_cell_is_reported_and_alone_is_tried_again(cli, store, monkeypatch):
    fit, fitted = Cell._fit_outcome, []

    def flaky(cell):
        fitted.append(cell.outcome)
        if cell.outcome == "rt" and len(fitted) <= 4:
            raise MemoryError("too big")
        fit(cell)

    monkeypatch.setattr(Cell, "_fit_outcome", flaky)
    first = cli(*QUICK)
    assert any("MemoryError: too big" in line for line in first["summary"])
    assert sorted(run.info.status for run in children(store, first)) == 3 * ["FAILED"] + 3 * [
        "FINISHED"
    ]
    assert_figures_are_those_of_the_results(first)
    second = cli(*QUICK)
    assert fitted[4:] == ["rt", "rt"]
    assert second["run_id"] == first["run_id"]
    assert [run.info.status for run in store.search_runs(["0"])] == 7 * ["FINISHED"]


def test_coverage_logs_a_child_per_set_and_variant(cli, store):
    pytest.importorskip("torch")
    small = "--sets L --methods ml,bootstrap --noises input --draws 1 --pool-size 6 --committees 3"
    result = cli("coverage", *small.split(), "--committee-size", 4, "--test-rows", 200, "--json")
    runs = children(store, result)
    assert len(runs) == 3
    assert all(set(run.data.metrics) >= HEADLINE | {"picp_std"} for run in runs)
    tags = store.get_run(result["run_id"]).data.tags
    assert tags["mlflow.note.content"].startswith(f"{tags['ipr.winner']} has the best")
    assert set(result["metrics"]) >= HEADLINE


def test_networks_train_and_compare_with_their_raw_coverage(cli):
    pytest.importorskip("torch")
    options = ["diabetes", "--trials", 0, "--json"]
    trained = cli("train", *options, "--outcome", "mlp_ml", "--reliability", "variance", "--cv", 2)
    compared = cli(
        "compare",
        *options,
        "--outcomes",
        "mlp_bayes",
        "--methods",
        "variance",
        "--repeats",
        1,
        "--n-jobs",
        1,
    )
    assert 0.85 < trained["metrics"]["picp_raw"] <= 1
    assert 0.85 < compared["metrics"]["picp_raw"] <= 1
