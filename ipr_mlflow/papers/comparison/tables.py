"""The paper's tables and a recommendation, from the tidy results of a comparison."""

import numpy as np
import pandas as pd
from scipy.stats import t as student

from ipr_mlflow.learners import LEARNERS
from ipr_mlflow.papers.comparison.protocol import SHARES
from ipr_mlflow.reliability import HEURISTICS

SETTING = ["dataset", "outcome"]
STARS = {0.001: "***", 0.01: "**", 0.05: "*"}


def mean_results(results: pd.DataFrame) -> pd.DataFrame:
    """Each metric's mean over the repeats that succeeded, by data set, outcome and method."""
    cells = results[results["error"] == ""].groupby([*SETTING, "method"], sort=False)
    means = cells.mean(numeric_only=True).drop(columns="repeat")
    return means.assign(repeats=cells.size(), shortcut=cells["shortcut"].first())


def spread(figures: pd.Series) -> pd.DataFrame:
    """A table with a column for each value of the last index level, all in their first order.

    `unstack(sort=False)` is meant to do this, but puts figures in the wrong cells on pandas 2.
    """
    rows, columns = figures.index.droplevel(-1), figures.index.get_level_values(-1)
    return figures.unstack().reindex(index=rows.unique(), columns=columns.unique())


def correlation_by_outcome(means: pd.DataFrame) -> pd.DataFrame:
    """Each method's correlation with each outcome's errors, as a mean over the data sets."""
    return spread(means["reliability_corr"].groupby(["method", "outcome"], sort=False).mean())


def paper_tables(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    means, succeeded = mean_results(results), results[results["error"] == ""]
    tables = {
        "outcome_rmse": spread(_outcome_rmse(means)),
        "correlation": spread(means["score_corr"]),
    }
    if "score_rmse" in means:
        tables["rmse"] = spread(means["score_rmse"].dropna())
    for name, metric, sign in [("correlation", "score_corr", 1), ("rmse", "score_rmse", -1)]:
        if metric in means and len(duels := _duels(succeeded, metric, sign)):
            tables[f"learner_vs_heuristic_{name}"] = duels.set_index(SETTING)
    return {name: table.reset_index() for name, table in tables.items()}


def winners(results: pd.DataFrame) -> pd.DataFrame:
    """For each data set, the most accurate outcome, and the method that best tracks its errors.

    Correlation alone would favour a poor outcome model, whose errors are easy to predict.
    """
    means = mean_results(results)
    settings = _outcome_rmse(means).groupby("dataset", sort=False).idxmin()
    best = means["reliability_corr"].fillna(-np.inf).groupby(SETTING, sort=False).idxmax()
    return means.loc[[best[setting] for setting in settings]].reset_index()


def paired_p_values(differences: np.ndarray) -> tuple[float, float]:
    """Two-sided p of the paired t-test, and of Nadeau and Bengio's for shared rows."""
    count = len(differences)
    if count < 2 or not differences.any():
        return np.nan, np.nan
    overlap = np.array([0, SHARES[2] / (1 - SHARES[2])])
    spread = np.sqrt((1 / count + overlap) * differences.var(ddof=1)) + 1e-300
    plain, corrected = 2 * student.sf(abs(differences.mean()) / spread, count - 1)
    return float(plain), float(corrected)


def _outcome_rmse(means: pd.DataFrame) -> pd.Series:
    """From a method that was judged on every row, which those with a shortcut may not be."""
    fullest = means["rows"].groupby(SETTING, sort=False).idxmax()
    return means.loc[fullest, "outcome_rmse"].droplevel("method")


def _duels(results: pd.DataFrame, metric: str, sign: int) -> pd.DataFrame:
    duels = []
    for (dataset, outcome), rows in results.dropna(subset=metric).groupby(SETTING, sort=False):
        scores = rows.pivot(index="repeat", columns="method", values=metric)
        sides = [scores.filter(family) for family in (LEARNERS, HEURISTICS)]
        if any(side.empty for side in sides):
            continue
        learner, heuristic = (side[(sign * side.mean()).idxmax()] for side in sides)
        plain, corrected = paired_p_values((learner - heuristic).dropna().to_numpy())
        duels.append(
            {
                "dataset": dataset,
                "outcome": outcome,
                "best_learner": learner.name,
                "learner": learner.mean(),
                "best_heuristic": heuristic.name,
                "heuristic": heuristic.mean(),
                "learner_wins": sign * (learner.mean() - heuristic.mean()) > 0,
                "p": plain,
                "significance": _stars(plain),
                "p_corrected": corrected,
                "significance_corrected": _stars(corrected),
            }
        )
    return pd.DataFrame(duels)


def _stars(p: float) -> str:
    return next((stars for level, stars in STARS.items() if p < level), "")
