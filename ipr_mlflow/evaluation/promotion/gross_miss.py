"""Tell labels that are wrong, such as cents for euros, from labels that have drifted.

Chance and ordinary drift are allowed to give a miss of m widths or more to a share of 0.05 / m of
the labels, which is as heavy as the tail of a Cauchy distribution. If k of a period's n labels miss
by m or more, the chance of that is the binomial tail P(Binomial(n, 0.05 / m) >= k). The smallest of
these must be under 0.001, shared among the periods. k starts at a tenth of those that are not 0.

Each period is held against the answers of a model that has learned the earlier ones, so a steady
drift passes, however far it goes. A label that suits the model as it was fitted is no miss either:
that is how right labels come back after wrong ones.
"""

import numpy as np
import pandas as pd
from scipy import stats

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.formats import counted, number
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.misses import misses
from ipr_mlflow.evaluation.promotion.backtest import Backtest
from ipr_mlflow.regressor import ReliabilityRegressor

ALLOWED_SHARE = 0.05  # of labels that miss by a width
LEAST_SHARE = 0.1  # of a period's labels. Fewer are outliers, which an update withstands.
RISK = 0.001


def gross_miss(model: ReliabilityRegressor, backtest: Backtest) -> Finding | None:
    """A finding, if some period's labels grossly miss. `model` has not learned them yet."""
    level = backtest.confidence_level
    new = _with_misses(model, backtest.rows, backtest.updated, level)
    periods = [labels for _, labels in new.groupby(pd.factorize(backtest.starts)[0])]
    if len(rows := backtest.untested):
        served = model.as_served(
            rows.X, rows.y, time=rows.time, ids=rows.ids, confidence_level=level
        )
        periods.append(_with_misses(model, rows, served, level))
    for labels in periods:
        if chance_of(labels["miss"].to_numpy(), labels["target"].to_numpy()) < RISK / len(periods):
            return _finding(labels)
    return None


def chance_of(miss: np.ndarray, target: np.ndarray) -> float:
    """The chance of so many misses so large, where nothing is wrong."""
    largest_first, rank = np.sort(miss)[::-1], np.arange(1, len(miss) + 1)
    n_telling = np.count_nonzero((target != 0) | (miss >= 1))  # 0 is the same in any unit
    tested = (largest_first >= 1) & (rank >= LEAST_SHARE * n_telling)
    chances = stats.binom.sf(rank[tested] - 1, len(miss), ALLOWED_SHARE / largest_first[tested])
    return float(chances.min(initial=1))


def _with_misses(
    model: ReliabilityRegressor, rows: Labelled, served: pd.DataFrame, level: float
) -> pd.DataFrame:
    miss = misses(rows.target, served, level)
    if len(gross := np.flatnonzero(miss >= 1)):
        as_fitted = model.without_updates().predict_reliability(rows[gross].X, level)
        miss[gross] = np.minimum(miss[gross], misses(rows.target[gross], as_fitted, level))
    # Updates move the interval and leave the prediction, which may then lie outside it.
    expected = served["prediction"].clip(served["lower"], served["upper"])
    return pd.DataFrame({"target": rows.target, "expected": expected.to_numpy(), "miss": miss})


def _finding(labels: pd.DataFrame) -> Finding:
    gross = labels[labels["miss"] >= 1]
    name, size, words = _how_they_miss(gross["target"].to_numpy(), gross["expected"].to_numpy())
    return Finding(
        Verdict.FAILED,
        "The new labels grossly miss what was served",
        f"{len(gross):,} of one period's {counted(len(labels), 'labels')} are {words}.",
        "Check their unit and their source.",
        "If the change is real, --force (in Python, force=True) accepts it.",
        {name: Measured(size)},
    )


def _how_they_miss(target: np.ndarray, expected: np.ndarray) -> tuple[str, float, str]:
    """As a factor or as a shift, whichever describes the labels better."""
    shift, factor = np.median(target - expected), 1.0
    if (nonzero := expected != 0).any():
        factor = np.median(target[nonzero] / expected[nonzero])
    distance = np.median(np.abs(target - expected))
    after_factor = np.median(np.abs(target - factor * expected))
    after_shift = np.median(np.abs(target - shift - expected))
    if min(after_factor, after_shift) > 0.75 * distance:
        return "distance", distance, f"about {number(distance)} off, in both directions"
    if after_factor <= after_shift:
        return "factor", factor, f"about {number(factor)} times what was expected"
    side = "above" if shift > 0 else "below"
    return "shift", shift, f"about {number(abs(shift))} {side} what was expected"
