import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from ipr_mlflow.data import load_dataset
from ipr_mlflow.learners import Learner
from ipr_mlflow.papers.comparison.protocol import Cell, Protocol
from ipr_mlflow.papers.comparison.study import Comparison
from ipr_mlflow.papers.comparison.tables import paired_p_values, paper_tables, winners
from tests.samples import free_port, line, running

STUDY = Comparison(
    [load_dataset("diabetes")],
    ["lr", "rt"],
    ["auto", "knn", "var_bag", "sav"],
    [2],
    Protocol(trials=2),
)


@pytest.fixture(scope="module")
def results():
    return STUDY.run(n_jobs=1)


def test_the_split_is_40_30_30_and_shared_by_outcomes_but_not_by_repeats():
    X, y = line(200)
    parts, other_outcome, other_repeat = (
        [set(rows.target) for rows in Cell(X, y, None, outcome, repeat, Protocol())._split()]
        for outcome, repeat in [("lr", 0), ("rt", 0), ("lr", 1)]
    )
    assert list(map(len, parts)) == [80, 60, 60]
    assert set.union(*parts) == set(y)
    assert parts == other_outcome != other_repeat


def test_no_judged_row_is_fitted_on_and_the_outcome_is_fitted_once(monkeypatch):
    fits, fit = [], Learner.fit
    monkeypatch.setattr(
        Learner, "fit", lambda self, rows: fits.append((self.name, rows)) or fit(self, rows)
    )
    cell = Cell(*line(300), None, "lr", 0, Protocol(trials=0))
    records = cell.run(["rt", "knn", "mse", "avg_dist"])
    judged = set(cell.judged.features[:, 0])
    assert not any("error" in record for record in records)
    assert [name for name, _ in fits].count("lr") == 1
    assert not any(judged & set(rows.features[:, 0]) for _, rows in fits)


def test_results_do_not_depend_on_the_number_of_workers(results):
    assert (results.error == "").all()
    pd.testing.assert_frame_equal(STUDY.run(n_jobs=2), results)


def test_a_dask_cluster_gives_the_same_results(results, tmp_path):
    distributed = pytest.importorskip("distributed")
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    scheduler = ["--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [address, "--host", "127.0.0.1", "--nworkers", 2, "--nthreads", 1, "--no-dashboard"]
    with (
        running(*dask, "scheduler", *scheduler, cwd=tmp_path),
        running(*dask, "worker", *worker, cwd=tmp_path),
        distributed.Client(address, timeout=120) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        pd.testing.assert_frame_equal(STUDY.run(scheduler=address), results)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_paired_tests():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 10))
    plain, corrected = paired_p_values(first - second)
    assert plain == pytest.approx(ttest_rel(first, second).pvalue)
    # Nadeau and Bengio widen the variance from 1/n to 1/n + test rows / training rows.
    widened = (first - second - (first - second).mean()) * (1 + 10 * 30 / 70) ** 0.5
    assert corrected == pytest.approx(
        ttest_rel(widened + (first - second).mean(), 0 * first).pvalue
    )


def test_the_winner_has_the_best_outcome_even_if_a_worse_ones_errors_are_easier():
    rows = [
        ("lr", "rf", 9, 0.9),
        ("xgb", "rf", 1, 0.3),
        ("xgb", "mse", 1, 0.4),
        ("xgb", "lr", 1, 0.1),
    ]
    table = pd.DataFrame(rows, columns=["outcome", "method", "outcome_rmse", "score_corr"]).assign(
        dataset="d",
        repeat=0,
        rows=9,
        error="",
        shortcut="",
        reliability_corr=lambda t: t.score_corr,
    )
    assert winners(table)[["outcome", "method"]].to_numpy().tolist() == [["xgb", "mse"]]
    [duel] = paper_tables(table)["learner_vs_heuristic_correlation"].itertuples()
    assert (duel.best_learner, duel.best_heuristic, duel.learner_wins) == ("rf", "mse", False)


@pytest.mark.parametrize(
    ("plan", "message"),
    [({"methods": ["best"]}, "methods must be among"), ({"repeats": [0]}, "positive number")],
)
def test_a_wrong_plan_is_refused_at_once(plan, message):
    with pytest.raises(ValueError, match=message):
        Comparison(STUDY.datasets, **plan)
