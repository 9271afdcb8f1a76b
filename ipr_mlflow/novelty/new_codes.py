"""The rows of one new code, such as a new patient's visits, err together.

Twenty visits of an unlucky patient are one miss, and no sign of drift. With the correlation ρ that
`fit` measured, a code's rows are worth at most 1 / ρ independent ones, however many they are. So
they are split into that many *cases*, and whatever learns from labels takes one row of each case.

Source: Dunn, Wasserman and Ramdas (2023) for calibrating on one row of each group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from .axes import Code
from .measured import MeasuredDoubt


@dataclass(frozen=True)
class NewCodes:
    code: np.ndarray  # each row's hash, or 0 if it has no new code
    correlation: np.ndarray  # of its error with those of that code's other rows

    @classmethod
    def find(cls, doubts: Sequence[MeasuredDoubt], table: pd.DataFrame) -> Self:
        """A row that is new in several columns goes by the one in which it shares most."""
        code, correlation = np.zeros(len(table), np.uint64), np.zeros(len(table))
        for doubt in doubts:
            if isinstance(doubt.axis, Code):
                shares_more = doubt.axis.is_new(table) & (doubt.shares.sum() > correlation)
                named = (column.labels(table[column.name]) != "" for column in doubt.axis.columns)
                shares_more &= np.any([*named], axis=0)  # a blank may stand for any number of codes
                code[shares_more] = doubt.axis.values(table)[shares_more]
                correlation[shares_more] = doubt.shares.sum()
        return cls(code, correlation)

    def only(self, kept: np.ndarray) -> Self:
        """The other rows stand alone."""
        return type(self)(self.code * kept, self.correlation * kept)

    @property
    def groups(self) -> np.ndarray:
        """A number for each new code, and one for each other row."""
        alone, together = np.arange(len(self.code)), len(self.code) + pd.factorize(self.code)[0]
        return pd.factorize(np.where(self.code > 0, together, alone))[0]

    @property
    def sizes(self) -> np.ndarray:
        """Of each row's group."""
        groups = self.groups
        return np.bincount(groups)[groups]

    @property
    def design_effects(self) -> np.ndarray:
        return 1 + (self.sizes - 1) * self.correlation

    def cases(self, inputs: np.ndarray) -> np.ndarray:
        """Each row's case, picked by the hash of its `inputs`; or 0 if it stands alone."""
        n_cases = np.round(1 / self.correlation.clip(1e-6)).astype(np.uint64)
        return combine([self.code, inputs % n_cases]) * (self.code > 0)
