"""How much more a model errs on a label that it has never seen.

Such a label has an effect of its own, drawn from those of the L known labels. If these vary by τ²,
the new one's distance from their mean has a t distribution with L - 1 degrees of freedom and the
scale τ √(1 + 1/L). τ² is the variance between labels of the held-out rows' means, so an effect that
the model did not learn, and that its errors therefore hold already, is not counted twice.

Source: Higgins, Thompson and Spiegelhalter (2009), the prediction interval of a random effect.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..columns.inputs import Reader
from ..conformal.calibrated import Calibrated
from ..core.rows import sample_index
from ..learners import Learner
from ..reliability.auto import Auto
from ..reliability.base import Evidence, Method
from .additive import is_logged, linear, unit_at
from .trend import Trend, linear_fit

PRIOR_ROWS = 10  # what is reasoned here counts as this many rows whose label was really new
SHIFT_ROWS = 1_000
NEW_LABEL = "\ue000"  # a character for private use, and no word


def label_stds(
    labels: dict[Any, np.ndarray], trend: Trend, evidence: Evidence, calibrated: Calibrated
) -> np.ndarray:
    """For each text column, the doubt about a new label."""
    outcome, held_out, (mean, std) = evidence.final.model, evidence.held_out, calibrated.moments
    positive = mean.clip(min=held_out.target.min()) if outcome.log_target else mean
    unit, level = unit_at(outcome, positive), linear(outcome, positive)
    if is_logged(outcome):  # whoever logged the predictions may know any label
        level = level - linear(outcome, held_out.prediction)
    level = linear_fit(held_out.features[:, trend.places], level)[1]
    squares, expected = ((held_out.target - mean) / unit) ** 2, (std / unit) ** 2
    surplus = squares - expected * squares.sum() / (expected.sum() or 1)
    variances = [
        _variance(cells, level, surplus, _was_new(cells, evidence)) for cells in labels.values()
    ]
    return np.sqrt(variances)


def label_shifts(
    reader: Reader, outcome: Learner, method: Method, table: pd.DataFrame, tail_scores: np.ndarray
) -> np.ndarray:
    """For each text column, what brings the answer for a new label back to the average label's.

    A tree takes every new label for the same old one, so all of them would err alike. But labels
    that occurred once have taught the model what a new one means, and then its answer stands.
    """
    encoder = reader.encoder
    names = [column.name for column in encoder.columns if column.kind == "category"]
    if not names or not (outcome.name or is_logged(outcome)):
        return np.zeros(len(names))  # a user's estimator may refuse a new label

    def level(cells: pd.DataFrame) -> float:
        rows = reader.read(cells)[0]
        rows = rows.but(prediction=(middle := outcome.predict(rows)))
        if isinstance(method, Auto):  # no other method moves the middle by the label
            middle = method.estimate(rows, outcome).targets_at(tail_scores).mean(axis=1)
        return float(linear(outcome, middle.mean(keepdims=True))[0])

    some = table.iloc[sample_index(len(table), SHIFT_ROWS, 0)]
    usual, shifts = level(some), []
    for name, known in zip(names, encoder.vocabularies, strict=True):
        renamed = some.copy()
        renamed[name] = NEW_LABEL
        untaught = PRIOR_ROWS / (PRIOR_ROWS + len(known.ranks) - known.n_repeated)
        shifts.append(untaught * (usual - level(renamed)))
    return np.array(shifts)


def _was_new(labels: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Which held-out rows had a label that no other fold had."""
    if not np.ptp(evidence.origin):
        return np.zeros(len(labels), bool)
    return pd.Series(evidence.origin).groupby(labels).transform("nunique").to_numpy() == 1


def _variance(
    labels: np.ndarray, mean: np.ndarray, surplus: np.ndarray, was_new: np.ndarray
) -> float:
    """From held-out rows. `mean` is without what the columns of numbers explain.

    `surplus` is each row's squared error beyond what its distribution expected. Where the row's
    label `was_new` to the model that answered it, that measures the same thing directly.
    """
    by_label = pd.Series(mean).groupby(labels).agg(["mean", "var", "size"]).query("size > 1")
    variance = 0.0
    if (n_labels := len(by_label)) > 1:
        between = by_label["mean"].var() - (by_label["var"] / by_label["size"]).mean()
        # The normal that has the t's 90% interval. Two labels would make it absurdly wide.
        heavier = stdtrit(max(n_labels - 1, 2), 0.95) / ndtri(0.95)
        variance = max(between, 0.0) * (1 + 1 / n_labels) * heavier**2
    pooled = (PRIOR_ROWS * variance + surplus[was_new].sum()) / (PRIOR_ROWS + was_new.sum())
    return max(float(pooled), 0.0)
