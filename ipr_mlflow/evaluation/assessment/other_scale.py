"""Refuse a model whose predictions are not in the target's units.

Calibration would move its intervals to the targets, and so hide that every prediction is wrong.
A mere bias is no other scale: correcting one is what calibration is for.
"""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ipr_mlflow.core.formats import number
from ipr_mlflow.errors import InputError
from ipr_mlflow.forecasts.scale import tame_mean

LEAST_ROWS = 20
LARGEST_FACTOR = 5  # between the sizes of predictions and targets
ONE_SIDED = 0.9  # the share of targets on one side of their predictions
CLEAR_CORRELATION = 0.5


def check_scale(prediction: np.ndarray, target: np.ndarray, *, log_target: bool = False) -> None:
    """`log_target` says that `prediction` is already the exponential of the model's output."""
    if len(target) < LEAST_ROWS or not np.ptp(target):
        return
    if not log_target and _are_logarithms(prediction, target):
        remedy = (
            "They are its logarithm. Pass --log-target (in Python, log_target=True), and the "
            "answers are in the target's units."
        )
    elif not _differ_in_size(prediction, target):
        return
    elif log_target:
        remedy = (
            "That is after log_target, which is for a natural logarithm. Leave it out, or wrap the "
            "model so that it answers in the target's units."
        )
    else:
        remedy = (
            "Give the target in the model's units, or wrap the model so that it answers in the "
            "target's. If it predicts the natural logarithm, pass --log-target."
        )
    sizes = number(tame_mean(np.abs(prediction))), number(tame_mean(np.abs(target)))
    raise InputError(
        f"The model's predictions are on another scale than the target: their mean size is "
        f"{sizes[0]}, and the target's {sizes[1]}. {remedy}"
    )


def check_order(predictions: np.ndarray, targets: pd.DataFrame) -> None:
    """Refuse a model whose outputs fit the targets far better in another order."""
    misses = np.array([targets.sub(output, axis="index").abs().mean() for output in predictions.T])
    best = linear_sum_assignment(np.nan_to_num(misses))[1]
    moved = np.flatnonzero(best != np.arange(len(best)))
    if (
        len(targets) >= LEAST_ROWS
        and 2 * misses[moved, best[moved]].sum() < misses[moved, moved].sum()
    ):
        raise InputError(
            f"The model's outputs fit the targets in the order {list(targets.columns[best])}, not "
            f"{list(targets.columns)}. Name the targets in the model's order."
        )


def _are_logarithms(prediction: np.ndarray, target: np.ndarray) -> bool:
    if target.min() <= 0 or not _is_one_sided(prediction, target):
        return False
    undone = np.exp(prediction.clip(max=100))
    after, before = (np.median(np.abs(target - each)) for each in (undone, prediction))
    return not _is_one_sided(undone, target) and bool(after < 0.8 * before)


def _differ_in_size(prediction: np.ndarray, target: np.ndarray) -> bool:
    """A weak model of a target around zero has small predictions too, but errs on both sides."""
    predicted = tame_mean(np.abs(prediction))  # one runaway forecast is no other scale
    smaller, larger = sorted([predicted, tame_mean(np.abs(target))])
    if larger <= LARGEST_FACTOR * smaller:
        return False
    if _is_one_sided(prediction, target) or predicted == larger:
        return True
    return bool(np.ptp(prediction)) and np.corrcoef(prediction, target)[0, 1] > CLEAR_CORRELATION


def _is_one_sided(prediction: np.ndarray, target: np.ndarray) -> bool:
    return bool(max((target > prediction).mean(), (target < prediction).mean()) >= ONE_SIDED)
