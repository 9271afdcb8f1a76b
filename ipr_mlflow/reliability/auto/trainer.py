"""Fit small models on the held-out rows, and answer those same rows out of fold.

A refinement is kept if mean(g) > 1.5 std(g) / √blocks, where g is each block's fall in loss: a
one-sided paired test.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ...columns.folds import k_folds, positions
from ...conformal.metrics import correlation
from ...core.rows import Rows
from ...learners.boosting import boost, new_booster, training_matrix
from ...learners.trees import Trees
from .solvers import Solver

N_FOLDS, N_PERIODS = 3, 5
CHECKPOINTS = (0, 5, 10, 20, 35, 55, 80)  # boosting rounds
MIN_EVIDENCE = 1.5  # standard errors by which a refinement must lower the loss


def improved(trees: Trees | None, inputs: np.ndarray, start: np.ndarray) -> np.ndarray:
    return trees.predict(inputs, start) if trees else start


class Trainer:
    def __init__(self, rows: Rows, boosting: dict[str, Any], *, timed: bool) -> None:
        self.weight, self.boosting = rows.weight_or_ones, boosting
        self.splits = k_folds(rows.blocks, N_FOLDS)
        _, self.block = np.unique(rows.blocks, return_inverse=True)
        # What a bag takes whole. Near times share their fold's bias, which new rows will not.
        self.bundle = (positions(rows.blocks) * N_PERIODS).astype(int) if timed else self.block

    def linear(
        self, solve: Solver, inputs: np.ndarray, target: np.ndarray, weight: Any = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and each row's fitted value out of fold."""
        weight = weight * self.weight
        coefficients = solve(inputs, target, weight)
        fitted = np.empty((len(target), *coefficients.shape[1:]))
        for train, test in self.splits:
            fitted[test] = inputs[test] @ solve(inputs[train], target[train], weight[train])
        return coefficients, fitted

    def boosted(
        self,
        objective: dict[str, Any],
        inputs: np.ndarray,
        target: np.ndarray,
        start: np.ndarray,
        loss: Callable[[np.ndarray], np.ndarray],
    ) -> tuple[Trees | None, np.ndarray]:
        """Trees that improve on `start` for as many rounds as pay out of fold, maybe none."""
        settings = self.boosting | objective
        matrix = training_matrix(settings, inputs, target, self.weight, start)
        pairs = [(matrix.slice(train), matrix.slice(test)) for train, test in self.splits]
        boosters = [new_booster(settings, *pair) for pair in pairs]
        best, best_rounds = start, 0
        for done, rounds in pairwise(CHECKPOINTS):
            fitted = np.empty(start.shape)
            for booster, (train, test), (_, held) in zip(boosters, pairs, self.splits, strict=True):
                for step in range(done, rounds):
                    booster.update(train, step)
                fitted[held] = booster.predict(test, output_margin=True)
            if self.weight @ (loss(best) - loss(fitted)) <= 0:
                break
            best, best_rounds = fitted, rounds
        if not self.gains(loss(start), loss(best)):
            return None, start
        return boost(settings, best_rounds, inputs, target, self.weight, start), best

    def correlation(self, fitted: np.ndarray, target: np.ndarray) -> float:
        """Within folds: a fold with high targets leaves low ones to be fitted on."""
        within = np.empty(len(fitted))
        for _, test in self.splits:
            within[test] = fitted[test] - fitted[test].mean()
        return correlation(within.round(9), target)  # what rounding leaves is no pattern

    def gains(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether the rows' losses fall by more than chance. The rows of a block count as one."""
        gain = np.bincount(self.block, self.weight * (before - after))
        return bool(gain.mean() > MIN_EVIDENCE * gain.std() / len(gain) ** 0.5)
