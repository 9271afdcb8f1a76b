"""Methods that give a raw score, which held-out errors then map to the target's units."""

from abc import abstractmethod
from inspect import signature

import numpy as np
from scipy.optimize import nnls

from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..errors import InputError
from ..learners import Learner
from ..learners.own import innermost
from .base import Evidence, Fitted, Method
from .refits import has_closed_form
from .scores import REFITS, REFITS_PER_ROW, Reference, Scores

MAX_REFIT_ROWS = 500
PROBE_ROWS = 40


class ScoreMap(Part, name="score_map"):
    """error = a + b √|score| + c |score|, with no coefficient negative.

    That suits a variance as well as a deviation, keeps the order of the scores, and is too
    stiff to overfit the rows that also calibrate it.
    """

    cap: float
    mean_error: float
    coefficients: np.ndarray

    def __init__(self, score: np.ndarray, rows: Rows) -> None:
        # The cap keeps one wild row from setting the slope, or getting a wild estimate.
        self.cap = float(np.quantile(np.abs(score), 0.995)) or 1.0
        self.mean_error = float(rows.error.mean())
        root_weight = np.sqrt(rows.weight_or_ones)
        error = rows.error / (self.mean_error or 1)
        self.coefficients = nnls(self._basis(score) * root_weight[:, None], error * root_weight)[0]

    def estimate(self, score: np.ndarray, rows: Rows) -> Estimate:
        error = self.mean_error * (self._basis(score) * self.coefficients).sum(axis=1)
        return Estimate.around(rows.prediction, error, self.mean_error)

    def _basis(self, score: np.ndarray) -> np.ndarray:
        return np.minimum(np.abs(score) / self.cap, 1)[:, None] ** np.array([0, 0.5, 1])


class Scored(Method):
    max_rows = 50_000
    map: ScoreMap

    @abstractmethod
    def score_held_out(self, fitted: Fitted, rows: Rows, seed: int) -> np.ndarray: ...

    @abstractmethod
    def score(self, rows: Rows, outcome: Learner) -> np.ndarray: ...

    def fit(self, evidence: Evidence) -> Estimate:
        rows = evidence.held_out
        score = np.empty(len(rows))
        for number in np.unique(evidence.origin):
            held = evidence.origin == number
            score[held] = self.score_held_out(evidence.folds[number], rows[held], evidence.seed)
        self.map = ScoreMap(score, rows)
        return self.map.estimate(score, rows)

    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        return self.map.estimate(self.score(rows, outcome), rows)


class Variance(Scored, name="variance"):
    """The outcome model's own standard deviation."""

    def check(self, outcome: Learner, rows: Rows) -> None:
        estimator = innermost(outcome.estimator)
        predict = getattr(estimator, "predict", None)  # the blend answers through its learner
        if predict is None or "return_std" not in signature(predict).parameters:
            raise InputError(
                "reliability='variance' needs an outcome model with predict(X, return_std=True), "
                f"which {outcome.name or type(estimator).__name__} lacks. Use 'mlp_ml', or "
                "reliability='auto'."
            )

    def score_held_out(self, fitted: Fitted, rows: Rows, seed: int) -> np.ndarray:
        return fitted.model.predict_std(rows)

    def score(self, rows: Rows, outcome: Learner) -> np.ndarray:
        return outcome.predict_std(rows)


class Heuristic(Scored, name="heuristic"):
    name: str
    reference: Reference

    keeps_rows = True

    def __init__(self, name: str) -> None:
        self.name = name

    def check(self, outcome: Learner, rows: Rows) -> None:
        if self.name in REFITS and outcome.frozen:
            raise InputError(
                f"reliability={self.name!r} must refit the outcome model, which is frozen. "
                "Pass it unfrozen, or choose a method that does not refit, such as 'auto'."
            )
        slow = self.name in REFITS_PER_ROW and not has_closed_form(outcome, rows)
        if slow and len(rows) > MAX_REFIT_ROWS:
            raise InputError(
                f"reliability={self.name!r} refits the outcome model for every row, so it takes at "
                f"most {MAX_REFIT_ROWS} rows, got {len(rows):,}. Use a sample, or the outcome "
                "'lr' or 'knn' (without weights or log_target), which need no refits."
            )

    def fit(self, evidence: Evidence) -> Estimate:
        self.probe = evidence.held_out.sample(PROBE_ROWS, evidence.seed)
        self.reference = Reference(evidence.final.model, evidence.final.rows, evidence.seed)
        # Scoring builds the parts that this score needs, so that they are saved with it.
        self.score(self.probe[:1], evidence.final.model)
        self.level = self._level(self.reference)
        estimate = super().fit(evidence)
        if self.name not in REFITS_PER_ROW:
            self.reference.rows = self.reference.rows.but(table=np.empty(0))
        return estimate

    def score_held_out(self, fitted: Fitted, rows: Rows, seed: int) -> np.ndarray:
        reference = Reference(fitted.model, fitted.rows, seed)
        return Scores(reference, rows)[self.name] * self.level / self._level(reference)

    def score(self, rows: Rows, outcome: Learner) -> np.ndarray:
        return Scores(self.reference, rows)[self.name]

    def _level(self, reference: Reference) -> float:
        """A fold's model has fewer rows, so refits move it more. This measures by how much."""
        if self.name not in REFITS or self.name == "lcv":
            return 1.0
        probe = self.probe.but(prediction=reference.model.predict(self.probe))
        return float(np.abs(Scores(reference, probe)[self.name]).mean()) or 1.0
