"""`auto`: base learners of the target, weighed by how well they predict held-out errors.

`BaseLearners` give each row's signals, `EveryRow` adds two in a large table, and `Head` turns them
into the row's distribution. Each learns from the out-of-fold answers of the steps before it, as in
stacked generalisation (Wolpert, 1992). The outcome `auto` has the same base learners among its
members, so with it they are fitted, stored and asked only there.
"""

from functools import partial
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from ...conformal.estimate import Estimate
from ...core.rows import Rows
from ...core.threads import in_chunks, one_blas_thread, side_by_side
from ...errors import InputError
from ...learners import Learner
from ...learners.base_learners import BaseLearners, Signals
from ..base import Evidence, Method
from ..learned import Constant
from .every_row import Errors, EveryRow
from .head import Head
from .periods import in_one_sided_period
from .trainer import Trainer

N_FOLDS = 5
MIN_ROWS = 30


class Auto(Method, name="auto_1"):
    """The parameters are those of the small boosted models in `Head`."""

    fallback: Constant | None
    head: Head
    base_learners: BaseLearners | None = None  # or the outcome's
    every_row: EveryRow | None = None

    saved_as: ClassVar = {"base_learners": "witness"}
    max_rows = 30_000  # for the head and the calibration

    def __init__(
        self, max_depth: int = 4, learning_rate: float = 0.15, min_leaf_rows: int = 30
    ) -> None:
        whole = isinstance(max_depth, Integral)
        values = max_depth, learning_rate, min_leaf_rows
        if not (whole and all(isinstance(value, Real) and value > 0 for value in values)):
            raise InputError(
                "'auto' needs positive numbers, and a whole max_depth, got "
                f"{max_depth=}, {learning_rate=}, {min_leaf_rows=}."
            )
        self.max_depth, self.learning_rate = max_depth, learning_rate
        self.min_leaf_rows = min_leaf_rows
        self.fallback = None

    def fit(self, evidence: Evidence) -> Estimate:
        estimate = self.cross_estimate(evidence)
        if not self.fallback and evidence.signals is None:
            with one_blas_thread():
                self.base_learners = BaseLearners.fit(evidence.labelled, evidence.seed)[0]
        return estimate

    @one_blas_thread()
    def cross_estimate(self, evidence: Evidence) -> Estimate:
        rows = evidence.held_out
        # Errors that are mere rounding have patterns too, but none worth learning.
        errs = rows.error.mean() > 1e-7 * np.ptp(rows.target)
        if errs and len(rows) >= MIN_ROWS and np.ptp(rows.blocks):
            cache = evidence.cache
            if "signals" not in cache:
                cache["every_row"], cache["signals"] = _with_every_row(evidence)
            head, estimate = self._fit_head(evidence)
            if head.useful:
                self.head, self.every_row = head, cache["every_row"]
                return estimate
        self.fallback = Constant()
        self.caveat = (
            f"reliability='auto' found nothing that predicts the errors of the {len(rows):,} "
            "held-out rows, so every row gets the same expected error."
        )
        return self.fallback.fit(evidence)

    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        if self.fallback:
            return self.fallback.estimate(rows, outcome)
        if not self.base_learners and not len(rows.signals):
            rows = rows.but(signals=outcome.predicted(rows).signals)
        return Estimate.joined(in_chunks(self._estimate, rows))

    def _estimate(self, rows: Rows) -> Estimate:
        signals = self.base_learners.predict(rows) if self.base_learners else rows.signals
        if self.every_row:
            signals = self.every_row.predict(rows).beside(signals, rows.prediction)
        return self.head.estimate(rows, signals)

    def _fit_head(self, evidence: Evidence) -> tuple[Head, Estimate]:
        """A period whose errors are all on one side counts in the calibration, but is left out
        when the bias is learned.
        """
        rows, signals, head = evidence.held_out, evidence.cache["signals"], Head()
        aside = in_one_sided_period(rows) if evidence.timed else np.zeros(len(rows), bool)
        calm = rows[~aside]
        trainer = partial(Trainer, boosting=self._boosting(evidence.seed), timed=evidence.timed)
        if not aside.any() or not np.ptp(calm.blocks):
            return head, head.fit(rows, signals, trainer(rows))
        fitted = head.fit(calm, signals[~aside], trainer(calm))
        estimate = Estimate.joined([fitted, head.estimate(rows[aside], signals[aside])])
        return head, estimate[np.argsort(np.argsort(aside, kind="stable"))]

    def _boosting(self, seed: int) -> dict[str, float]:
        return {
            "max_depth": self.max_depth,
            "eta": self.learning_rate,
            "min_child_weight": self.min_leaf_rows,
            "colsample_bytree": 0.5,
            "max_bin": 64,
            "seed": seed,
        }


def held_out_signals(evidence: Evidence) -> Signals:
    """Each held-out row's signals, from models that have seen no row of its fold."""
    if evidence.signals is not None:
        return evidence.signals
    held_out, seed, splits = evidence.held_out, evidence.seed, [*evidence.splits(N_FOLDS)]
    parts = side_by_side(
        lambda split: BaseLearners.fit(split[0], seed)[0].predict(held_out[split[1]]),
        splits,
        evidence.n_jobs,
        "folds of the base learners",
    )
    return Signals.joined(parts)[np.argsort(np.concatenate([held for _, held in splits]))]


def _with_every_row(evidence: Evidence) -> tuple[EveryRow | None, Signals]:
    """The held-out rows' signals. If they are a sample, a model of all rows adds its own."""
    signals = held_out_signals(evidence)
    if not evidence.whole:
        return None, signals
    model, rows, sample = EveryRow(), evidence.whole.predicted(), evidence.whole.sample
    if evidence.timed:
        rows = rows.but(weight=rows.weight_or_ones * ~in_one_sided_period(rows))
    bias, size = model.fit(rows, evidence.seed, evidence.n_jobs)
    return model, Errors(bias[sample], size[sample]).beside(signals, evidence.held_out.prediction)
