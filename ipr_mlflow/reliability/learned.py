"""The paper's stage 2, which regresses the absolute error on the inputs, and its baseline."""

import numpy as np

from ..columns.folds import k_folds
from ..conformal.estimate import Estimate
from ..core.rows import Rows
from ..learners import Learner
from .base import Evidence, Method


class Constant(Method, name="constant"):
    """The same estimate of the error for every row: plain split conformal prediction."""

    mean_error: float

    def fit(self, evidence: Evidence) -> Estimate:
        rows = evidence.held_out
        self.mean_error = float(np.average(rows.error, weights=rows.sample_weight))
        return self.estimate(rows, evidence.final.model)

    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        error = np.full(len(rows), self.mean_error)
        return Estimate.around(rows.prediction, error, self.mean_error)


class Learned(Method, name="learned"):
    learner: Learner
    mean_error: float
    max_error: float

    def __init__(self, learner: Learner, n_folds: int = 5) -> None:
        self.learner, self.n_folds = learner, n_folds
        self.keeps_rows = learner.keeps_rows

    def check(self, outcome: Learner, rows: Rows) -> None:
        self.learner.check(rows)

    def fit(self, evidence: Evidence) -> Estimate:
        rows = evidence.held_out.but(target=evidence.held_out.error)
        self.mean_error, self.max_error = float(rows.target.mean()), float(rows.target.max())
        error = np.empty(len(rows))
        for train, test in k_folds(rows.blocks, self.n_folds):
            error[test] = self.learner.fit(rows[train]).predict(rows[test])
        self.learner = self.learner.fit(rows)
        return self._estimate(rows, error)

    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        return self._estimate(rows, self.learner.predict(rows))

    def _estimate(self, rows: Rows, error: np.ndarray) -> Estimate:
        return Estimate.around(rows.prediction, error.clip(0, self.max_error), self.mean_error)
