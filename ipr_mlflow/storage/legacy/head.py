"""How `auto` answers in format 2, whose quantiles move onto the values that targets pile up on."""

import numpy as np

from ipr_mlflow.conformal.estimate import Estimate
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.reliability.auto.head import Head
from ipr_mlflow.reliability.auto.shape import with_tails


class Atoms(Part, name="atoms"):
    """Common targets. A quantile between `low` and `high` moves onto that one of the `values`."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def snap(self, marks: np.ndarray) -> np.ndarray:
        if not len(self.values):
            return marks
        atom = np.searchsorted(self.low[1:], marks)
        near = (self.low.take(atom) <= marks) & (marks <= self.high.take(atom))
        return np.where(near, self.values.take(atom), marks)


class SecondHead(Head, name="head"):
    atoms: Atoms

    def _estimate(
        self, rows: Rows, error: np.ndarray, offsets: np.ndarray, scale: np.ndarray
    ) -> Estimate:
        marks = self.atoms.snap(rows.prediction[:, None] + self.unit * np.sort(offsets, axis=1))
        return Estimate(self.unit * error, with_tails(marks, self.unit * scale))
