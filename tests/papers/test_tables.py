"""Every figure of a comparison stands under its own name, whichever cells have failed."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.papers.comparison.figures import heat_map
from ipr_mlflow.papers.comparison.tables import (
    correlation_by_outcome,
    mean_results,
    paper_tables,
    winners,
)

# None is in alphabetical order, which would hide a mix-up.
SETS, OUTCOMES, METHODS = ["z", "a"], ["xgb", "lr", "rf"], ["auto", "rf", "avg_dist", "constant"]
FAILURES = {
    "none": "repeat < 0",
    "the first method once": "dataset == 'z' and outcome == 'xgb' and method == 'auto'",
    "a setting": "dataset == 'z' and outcome == 'xgb'",
    "a method": "method == 'rf'",
    "scattered": "index % 5 < 2",
}


@pytest.fixture(params=FAILURES.values(), ids=FAILURES)
def results(request):
    cells = product(SETS, OUTCOMES, range(2), METHODS)
    table = pd.DataFrame(cells, columns=["dataset", "outcome", "repeat", "method"])
    metrics = ["score_corr", "score_rmse", "reliability_corr", "outcome_rmse"]
    table[metrics] = np.random.default_rng(0).uniform(size=(len(table), 4))
    table["outcome_rmse"] = table.groupby(["dataset", "outcome"])["outcome_rmse"].transform("mean")
    table = table.assign(error="", rows=9, shortcut="")
    failed = table.eval(request.param, engine="python")
    table.loc[failed, metrics] = np.nan
    table.loc[failed, "error"] = "MemoryError"
    return table


def mean(results, metric, **where):
    return results.loc[(results[list(where)] == pd.Series(where)).all(axis=1), metric].mean()


def assert_cells(shown, results, metric, names):
    """`shown` maps names to figures, and must have all that exist."""
    for key in set(results[names].itertuples(index=False, name=None)):
        expected = mean(results, metric, **dict(zip(names, key, strict=True)))
        assert shown.get(key, np.nan) == pytest.approx(expected, nan_ok=True), key


@pytest.mark.parametrize(
    ("name", "metric", "names"),
    [
        ("correlation", "score_corr", ["dataset", "outcome", "method"]),
        ("rmse", "score_rmse", ["dataset", "outcome", "method"]),
        ("outcome_rmse", "outcome_rmse", ["dataset", "outcome"]),
    ],
)
def test_the_papers_tables(results, name, metric, names):
    table = paper_tables(results)[name].set_index(names[:-1])
    shown = table.melt(ignore_index=False, var_name="last").set_index("last", append=True)["value"]
    assert_cells(shown.to_dict(), results, metric, names)


def test_the_heat_map(results):
    [axes] = heat_map(mean_results(results), best := winners(results)).axes
    settings = [label.get_text().split(" · ") for label in axes.get_yticklabels()]
    methods = [label.get_text() for label in axes.get_xticklabels()]
    colours = axes.images[0].get_array().filled(np.nan)
    shown = {}
    for text in axes.texts:
        column, row = text.get_position()
        value = shown[*settings[row], methods[column]] = colours[row, column]
        assert text.get_text() == ("–" if np.isnan(value) else f"{value:.2f}")
    assert_cells(shown, results, "reliability_corr", ["dataset", "outcome", "method"])
    centres = [map(round, frame.get_center()) for frame in axes.patches]
    framed = [[*settings[row], methods[column]] for column, row in centres]
    assert framed == best[["dataset", "outcome", "method"]].to_numpy().tolist()


def test_the_printed_table(results):
    table = correlation_by_outcome(mean_results(results))
    for method, outcome in product(table.index, table.columns):
        by_set = [
            mean(results, "reliability_corr", dataset=name, outcome=outcome, method=method)
            for name in SETS
        ]
        assert table.loc[method, outcome] == pytest.approx(pd.Series(by_set).mean(), nan_ok=True)


def test_the_winners(results):
    for best in winners(results).itertuples():
        own = results[results["dataset"] == best.dataset]
        assert best.outcome == own.groupby("outcome")["outcome_rmse"].mean().idxmin()
        methods = own[own["outcome"] == best.outcome].groupby("method")["reliability_corr"].mean()
        assert (best.method, best.reliability_corr) == (methods.idxmax(), methods.max())
