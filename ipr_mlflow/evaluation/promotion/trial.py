"""What the gate measures on labelled rows, each figure with a confidence interval by blocks.

Two models' losses a and b are compared as the ratio of their means. Its interval comes from the
delta method: log(ā / b̄) varies as the mean of a / ā - b / b̄. A day on which both models err
tenfold cancels there, while it would swamp the difference a - b.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.calibration import relative_error
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.evaluation.assessment.judging import judge
from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.resampling import Bootstrap


@dataclass(frozen=True)
class Trial:
    """Labelled rows on which models' outputs are compared, all with the same resamples."""

    target: np.ndarray
    level: float
    bootstrap: Bootstrap

    @classmethod
    def from_rows(cls, rows: Labelled, outputs: pd.DataFrame, level: float, seed: int = 0) -> Self:
        judged = judge(rows.target, outputs)
        scaled = relative_error(judged["error"].to_numpy(), judged["expected_error"].to_numpy())
        return cls(rows.target, level, Bootstrap.from_errors(scaled, **rows.fit_options, seed=seed))

    def coverage(self, outputs: pd.DataFrame) -> Measured:
        return self.bootstrap.share(
            outputs["lower"].le(self.target) & outputs["upper"].ge(self.target)
        )

    def scores(self, outputs: pd.DataFrame) -> np.ndarray:
        return interval_scores(self.target, outputs["lower"], outputs["upper"], self.level)

    def errors(self, outputs: pd.DataFrame) -> np.ndarray:
        return np.abs(self.target - outputs["prediction"].to_numpy())

    def ratio(self, ours: np.ndarray, theirs: np.ndarray) -> Measured:
        """The mean of our losses over the mean of theirs."""
        our_mean, their_mean = self.bootstrap.average(ours), self.bootstrap.average(theirs)
        if not our_mean or not their_mean:
            ratio = math.inf if our_mean else 0.0 if their_mean else 1.0
            return Measured(ratio, ratio, ratio)
        ratio = our_mean / their_mean
        noise = self.bootstrap.mean(ours / our_mean - theirs / their_mean)
        return Measured(ratio, ratio * math.exp(noise.low), ratio * math.exp(noise.high))

    def explained(self, outputs: pd.DataFrame) -> Measured:
        """The share of the targets' variance that the predictions explain, whatever their bias.

        Predictions that vary too much, as after demand has fallen, are first shrunk to fit. They
        are never stretched, since chance gives even shuffled targets a small slope.
        """
        average, prediction = self.bootstrap.average, outputs["prediction"].to_numpy()
        prediction, target = prediction - average(prediction), self.target - average(self.target)
        if not np.ptp(prediction) or not np.ptp(target):
            return Measured(0.0, 0.0, 0.0)
        slope = np.clip(average(prediction * target) / average(prediction**2), 0, 1)
        gain = target**2 - (target - slope * prediction) ** 2
        return self.bootstrap.mean(gain / average(target**2))
