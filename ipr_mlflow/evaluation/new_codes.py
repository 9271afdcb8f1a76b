"""The rows of one new code, such as a new patient's visits, err together.

Twenty visits of an unlucky patient are one miss and not twenty. `fit` has found such columns, and
how much their rows share, so nobody needs to name them when a model is judged.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.novelty.axes import Code
from ipr_mlflow.regressor import ReliabilityRegressor


class NewCodes(NamedTuple):
    group: np.ndarray  # a number for each new code, and one for each other row
    correlation: float  # of the errors within a group

    @property
    def sizes(self) -> np.ndarray:
        """Of each row's group."""
        return np.bincount(self.group)[self.group]

    @property
    def design_effects(self) -> np.ndarray:
        return 1 + (self.sizes - 1) * self.correlation


def find_new_codes(model: ReliabilityRegressor, X: pd.DataFrame) -> NewCodes:
    """Of several columns or targets, the one by which these rows depend on each other most."""
    alone = np.arange(len(X))
    found = [NewCodes(alone, 0.0)]
    for state in (each.fitted_ for each in model.by_target().values()):
        for doubt in state.measured:
            if isinstance(code := doubt.axis, Code):
                table = state.select(X)
                shared = len(X) + pd.factorize(code.values(table))[0]
                group = pd.factorize(np.where(code.is_new(table), shared, alone))[0]
                found.append(NewCodes(group, float(doubt.shares.sum())))
    return max(found, key=lambda codes: codes.design_effects.sum())


def grouped_by_new_codes(model: ReliabilityRegressor, rows: Labelled) -> Labelled:
    """A user's groups stay. Periods of time give way only if most rows share a new code."""
    if rows.groups is not None or not len(rows):
        return rows
    codes = find_new_codes(model, rows.X)
    if np.mean(codes.sizes > 1) <= (0 if rows.time is None else 0.5):
        return rows
    return replace(rows, groups=pd.Series(codes.group))
