"""`auto`: second opinions on the target, weighed by how well they foretell held-out errors."""

import numpy as np

from ipr_mlflow.core.calibration import Estimate
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners import Learner
from ipr_mlflow.reliability.auto.head import Head
from ipr_mlflow.reliability.auto.trainer import Trainer
from ipr_mlflow.reliability.auto.witness import Signals, Witness
from ipr_mlflow.reliability.base import Evidence, Method
from ipr_mlflow.reliability.learned import Constant

WITNESS_FOLDS = 5
MIN_ROWS = 30


class Auto(Method, name="auto_1"):
    """The parameters are those of the small boosted models in `Head`."""

    fallback: Constant | None
    head: Head
    witness: Witness

    max_rows = 30_000

    def __init__(
        self, max_depth: int = 4, learning_rate: float = 0.15, min_leaf_rows: int = 30
    ) -> None:
        self.max_depth, self.learning_rate = max_depth, learning_rate
        self.min_leaf_rows = min_leaf_rows
        self.fallback = None

    def fit(self, evidence: Evidence) -> Estimate:
        rows = evidence.held_out
        # Errors that are mere rounding have patterns too, but none worth learning.
        errs = rows.error.mean() > 1e-7 * np.ptp(rows.target)
        if errs and len(rows) >= MIN_ROWS and np.ptp(rows.units):
            if "signals" not in evidence.cache:
                evidence.cache["signals"] = held_out_signals(evidence)
            head = Head()
            trainer = Trainer(rows, self._boosting(evidence.seed))
            estimate = head.fit(rows, evidence.cache["signals"], trainer)
            if head.useful:
                if "witness" not in evidence.cache:
                    evidence.cache["witness"] = Witness(evidence.labelled, evidence.seed)
                self.head, self.witness, self.keeps_rows = head, evidence.cache["witness"], True
                return estimate
        self.fallback = Constant()
        self.caveat = (
            f"reliability='auto' found nothing that foretells the errors of the {len(rows):,} "
            "held-out rows, so every row gets the same expected error."
        )
        return self.fallback.fit(evidence)

    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        if self.fallback:
            return self.fallback.estimate(rows, outcome)
        return self.head.estimate(rows, self.witness.testify(rows.features))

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
    """Each held-out row's signals, from a witness that has seen no row of its fold."""
    parts, places = [], []
    for known, held in evidence.splits(WITNESS_FOLDS):
        parts.append(Witness(known, evidence.seed).testify(evidence.held_out.features[held]))
        places.append(held)
    order = np.argsort(np.concatenate(places))
    return Signals(*(np.vstack(part)[order] for part in zip(*parts, strict=True)))
