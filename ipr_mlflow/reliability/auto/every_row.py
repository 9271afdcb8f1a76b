"""What all held-out rows of a large table say about the error, beyond the head's sample.

Boosted trees learn the signed error b(x) by least squares, then the size s(x) of what remains,
r = |y − ŷ − b(x)|, by the gamma loss r / s + log s. They see the features, the prediction and the
`Effects` of labels, which give each label its own bias and noise. The second step is stage 2 of
Adomavicius and Wang, with a loss that is relative.

Each half of the blocks has its own trees, which answer for the other half and stop when they no
longer gain on it. New rows get the mean of both. Time and memory are linear in the rows.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xgboost

from ...columns.folds import Split, k_folds
from ...core.parts import Part
from ...core.rows import Rows, sample_index
from ...core.threads import side_by_side
from ...learners.base_learners import Signals
from ...learners.boosting import finished, training_matrix
from ...learners.effects import Effects, with_effects
from ...learners.pooled import pooled_quantiles
from ...learners.trees import Trees

BOOSTING = {"eta": 0.2, "max_depth": 6, "min_child_weight": 100, "max_bin": 64}
SQUARED = {"objective": "reg:squarederror"}
GAMMA = {"objective": "reg:gamma", "max_delta_step": 1.0}
MAX_ROUNDS, PATIENCE, WATCHED_ROWS = 200, 10, 30_000
LEAST_SIZE = 0.01  # of the mean error; the gamma loss has no minimum at 0


class Errors(NamedTuple):
    """In the target's units."""

    bias: np.ndarray
    size: np.ndarray

    def beside(self, signals: Signals, prediction: np.ndarray) -> Signals:
        """As one more prediction and one more spread."""
        return replace(
            signals,
            predictions=np.column_stack([signals.predictions, prediction + self.bias]),
            spreads=np.column_stack([signals.spreads, self.size]),
        )


class Halves(Part, name="halves"):
    """Boosted trees for each half of the rows. They answer without their loss's link."""

    effects: list[Effects | None]
    trees: list[Trees]

    def fit(
        self, rows: Rows, halves: list[Split], settings: dict[str, Any], n_jobs: int | None
    ) -> np.ndarray:
        """Returns each row's answer from the other half."""
        fit_half = partial(_fit_half, rows, BOOSTING | settings)
        fitted = side_by_side(fit_half, halves, n_jobs, "halves of the errors")
        self.effects, self.trees = map(list, zip(*fitted, strict=True))
        answers = np.empty(len(rows))
        for half, (_, test) in enumerate(halves):
            answers[test] = self._answer(half, rows[test])
        return answers

    def predict(self, rows: Rows) -> np.ndarray:
        return np.mean([self._answer(half, rows) for half in range(len(self.trees))], axis=0)

    def _answer(self, half: int, rows: Rows) -> np.ndarray:
        return self.trees[half].predict(with_effects(self.effects[half], rows), np.zeros(len(rows)))


class EveryRow(Part, name="every_row"):
    origin: float
    unit: float
    bias: Halves
    size: Halves

    def fit(self, rows: Rows, seed: int, n_jobs: int | None = None) -> Errors:
        """Returns each row's errors as the other half estimates them."""
        self.origin, self.unit = float(pooled_quantiles(rows.target, 0.5)), float(rows.error.mean())
        self.bias, self.size = Halves(), Halves()
        residual = (rows.target - rows.prediction) / self.unit
        rows, halves, settings = self._inputs(rows), k_folds(rows.blocks, 2), {"seed": seed}
        bias = self.bias.fit(rows.but(target=residual), halves, settings | SQUARED, n_jobs)
        remainder = np.abs(residual - bias) + LEAST_SIZE
        log_size = self.size.fit(rows.but(target=remainder), halves, settings | GAMMA, n_jobs)
        return self._errors(bias, log_size)

    def predict(self, rows: Rows) -> Errors:
        rows = self._inputs(rows)
        return self._errors(self.bias.predict(rows), self.size.predict(rows))

    def _inputs(self, rows: Rows) -> Rows:
        level = ((rows.prediction - self.origin) / self.unit).clip(-1e12, 1e12)
        features = np.hstack([rows.features, level[:, None]], dtype=np.float32)
        return rows.but(features=features, table=np.empty(0))

    def _errors(self, bias: np.ndarray, log_size: np.ndarray) -> Errors:
        return Errors(self.unit * bias, self.unit * np.exp(log_size))


def _fit_half(rows: Rows, settings: dict[str, Any], half: Split) -> tuple[Effects | None, Trees]:
    """Trees on one half, for as many rounds as gain on the other."""
    train, test = half
    own, other = rows[train], rows[test[sample_index(len(test), WATCHED_ROWS, 0)]]
    effects, features = Effects.learn(own, own.target)
    matrix = training_matrix(settings, features, own.target, own.weight_or_ones, np.zeros(len(own)))
    watched = xgboost.DMatrix(
        with_effects(effects, other),
        other.target,
        weight=other.sample_weight,
        base_margin=np.zeros(len(other)),
        nthread=1,
    )
    booster = xgboost.train(
        settings | {"nthread": 1},
        matrix,
        MAX_ROUNDS,
        evals=[(watched, "other")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return effects, finished(booster[: booster.best_iteration + 1], settings, matrix)
