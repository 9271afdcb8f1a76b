"""What all held-out rows of a large table say about the error, beyond the head's sample.

Boosted trees learn the signed error b(x) by least squares, then the size s(x) of what remains,
r = |y − ŷ − b(x)|, by the gamma loss r / s + log s. They see the features, the prediction and the
`Effects` of labels, which give each label its own bias and noise. The second step is stage 2 of
Adomavicius and Wang, with a loss that is relative.

Each half of the blocks has its own trees, which answer for the other half and stop when they no
longer gain on it. New rows get the mean of both. Time and memory are linear in the rows.
"""

from typing import Any, NamedTuple

import numpy as np
import xgboost

from ...columns.folds import Split, k_folds
from ...core.parts import Part
from ...core.rows import Rows, sample_index
from ...learners.base_learners import Signals
from ...learners.effects import Effects, with_effects
from ...learners.interrupts import raising_lost_interrupts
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
        return signals._replace(
            predictions=np.column_stack([signals.predictions, prediction + self.bias]),
            spreads=np.column_stack([signals.spreads, self.size]),
        )


class Halves(Part, name="halves"):
    """Boosted trees for each half of the rows. They answer without their loss's link."""

    effects: list[Effects | None]
    trees: list[Trees]

    def fit(
        self, rows: Rows, target: np.ndarray, halves: list[Split], settings: dict[str, Any]
    ) -> np.ndarray:
        """Returns each row's answer from the other half."""
        self.effects, self.trees, answers = [], [], np.empty(len(rows))
        for train, test in halves:
            effects, features = Effects.learn(rows[train], target[train])
            own = _matrix(features, rows[train], target[train])
            watched = test[sample_index(len(test), WATCHED_ROWS, 0)]
            other = _matrix(
                with_effects(effects, rows[watched]), rows[watched], target[watched], own
            )
            self.effects.append(effects)
            self.trees.append(_boost(settings, own, other))
            answers[test] = self._answer(-1, rows[test])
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

    def fit(self, rows: Rows, seed: int) -> Errors:
        """Returns each row's errors as the other half estimates them."""
        self.origin, self.unit = float(np.median(rows.target)), float(rows.error.mean())
        self.bias, self.size = Halves(), Halves()
        residual = (rows.target - rows.prediction) / self.unit
        rows, halves, settings = self._inputs(rows), k_folds(rows.blocks, 2), {"seed": seed}
        bias = self.bias.fit(rows, residual, halves, settings | SQUARED)
        remainder = np.abs(residual - bias) + LEAST_SIZE
        return self._errors(bias, self.size.fit(rows, remainder, halves, settings | GAMMA))

    def predict(self, rows: Rows) -> Errors:
        rows = self._inputs(rows)
        return self._errors(self.bias.predict(rows), self.size.predict(rows))

    def _inputs(self, rows: Rows) -> Rows:
        level = ((rows.prediction - self.origin) / self.unit).clip(-1e12, 1e12)
        features = np.hstack([rows.features, level[:, None]], dtype=np.float32)
        return rows.but(features=features, table=np.empty(0))

    def _errors(self, bias: np.ndarray, log_size: np.ndarray) -> Errors:
        return Errors(self.unit * bias, self.unit * np.exp(log_size))


@raising_lost_interrupts()
def _matrix(features: np.ndarray, rows: Rows, target: np.ndarray, like: Any = None) -> Any:
    return xgboost.QuantileDMatrix(
        features,
        target,
        weight=rows.sample_weight,
        base_margin=np.zeros(len(rows)),
        max_bin=int(BOOSTING["max_bin"]),
        ref=like,
    )


def _boost(settings: dict[str, Any], own: Any, other: Any) -> Trees:
    booster = xgboost.train(
        BOOSTING | settings,
        own,
        MAX_ROUNDS,
        evals=[(other, "other")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return Trees.of(booster[: booster.best_iteration + 1])
