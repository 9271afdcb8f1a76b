"""Intervals for sums of rows.

Errors partly cancel in a sum, except for the part c of their variance that the rows share. With
deviations s, a total's variance is (1 - c) Σs² + c (Σs)². How large c is depends on what the rows
have in common, which is read from the rows themselves.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.conformal.calibrated import Calibrated
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.errors import InputError

PRIOR_ROWS = 10  # rows of a kind that training never showed share a tenth of their variance
MOST_VALUES = 500  # per column; rarer ones count as unseen
FEWEST_BLOCKS = 8
COINCIDENCE = 0.1  # rows that agree on a column with less chance than this were chosen for it
REFIT = 1.25  # the final model's bias is not quite that of the fold models
SUMS = ["rows", "total", "lower", "upper", "s", "s2", "s3", "s4"]


@dataclass
class Misfit(Part, name="misfit"):
    """How the held-out rows' errors added up, against what their distributions said.

    Calibration gets shares of rows right, not sums. A method that misjudges some rows' spread
    leaves a bias that is lost in one row's noise, but not in a total's.
    """

    bias: float  # of the means, in deviations
    spread: float  # the errors' size over the deviations'
    shared: float  # c for any rows, since the held-out ones tell the bias only so well

    @classmethod
    def of(cls, rows: Rows, calibrated: Calibrated) -> Self:
        mean, std = calibrated.moments
        weight, residual = rows.weight_or_ones / rows.weight_or_ones.sum(), rows.target - mean
        if not (typical := float(weight @ std)):
            return cls(0.0, 1.0, 0.0)
        bias, variance = float(weight @ residual) / typical, weight @ (std / typical) ** 2
        spread = np.sqrt(weight @ ((residual - bias * std) / typical) ** 2 / variance)
        return cls(bias, float(spread), float(REFIT * variance * weight @ weight))


class Sharing(Part, name="sharing"):
    """How much of their error held-out rows had in common with rows like them."""

    n_rows: int
    values: list[np.ndarray]  # for each column, the sorted fingerprints of its repeated values
    counts: list[np.ndarray]  # and how many training rows had each
    by_column: np.ndarray  # the correlation between rows with the same value
    block_sizes: np.ndarray
    by_block: np.ndarray  # that within so many rows of adjacent groups or times, if fit had any

    def __init__(
        self,
        held_out: Rows,
        calibrated: Calibrated,
        cells: list[np.ndarray],
        positions: np.ndarray,
        *,
        related: bool,
    ) -> None:
        """`cells` are those of all training rows, among which `held_out` are at `positions`."""
        mean, std = calibrated.moments
        z = np.divide(held_out.target - mean, std, out=np.zeros(len(std)), where=std > 0)
        z = z.clip(-5, 5)  # so that a few wild rows cannot decide
        z = (z - z.mean()) / (z.std() or 1)
        self.n_rows, self.values, self.counts = len(cells[0]), [], []
        for column in cells:
            values, counts = np.unique(column, return_counts=True)
            common = np.argsort(-counts, kind="stable")[: min(MOST_VALUES, (counts > 1).sum())]
            self.values.append(values[np.sort(common)])
            self.counts.append(counts[np.sort(common)])
        self.by_column = np.array([_correlation(z, column[positions]) for column in cells])

        unit = np.unique(held_out.blocks, return_inverse=True)[1]
        lengths = 2 ** np.arange(max(int((unit.max() + 1) // FEWEST_BLOCKS).bit_length(), 1))
        blocks = [unit // length for length in lengths if related]
        blocks = [block for block in blocks if block.max() + 1 <= 2 / 3 * len(block)]
        self.block_sizes = np.array([np.bincount(block)[block].mean() for block in blocks])
        self.by_block = np.array([_correlation(z, block) for block in blocks])

    def shared(self, n_rows: np.ndarray, alike: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """c for each total. `alike` (totals, columns) is where its rows all have that cell."""
        counts = np.column_stack([self._count(k, column) for k, column in enumerate(cells.T)])
        frequency = np.where(alike, counts / self.n_rows, 1)
        # A value that nearly all rows have sets none of them apart.
        shared = ((1 - frequency) * self.by_column).max(axis=1)
        shared += self._untaught(frequency.prod(axis=1))
        # Rows that are alike in several columns, as those of one day are, are of a kind whose
        # correlation was never measured. It is taken to be as large again.
        telling = np.where(frequency ** (n_rows[:, None] - 1) < COINCIDENCE, frequency, 1)
        shared += self._untaught(telling.prod(axis=1)) - self._untaught(telling.min(axis=1))
        if len(self.by_block):
            shared += np.interp(np.log(n_rows), np.log(self.block_sizes), self.by_block)
        return shared

    def _untaught(self, frequency: np.ndarray) -> np.ndarray:
        """A total is known no better than the similar rows that taught it."""
        return 1 / (self.n_rows * frequency + PRIOR_ROWS) - 1 / (self.n_rows + PRIOR_ROWS)

    def _count(self, column: int, cells: np.ndarray) -> np.ndarray:
        found = pd.Index(self.values[column]).get_indexer(cells)
        return np.append(self.counts[column], 0)[found]


class Tally:
    """What totals need of their rows. Tallies of batches add up, so a file can be streamed."""

    def __init__(self, sums: pd.DataFrame, least: pd.DataFrame, most: pd.DataFrame) -> None:
        self.sums = _grouped(sums).sum()
        self.least, self.most = _grouped(least).min(), _grouped(most).max()

    @classmethod
    def of(
        cls, calibrated: Calibrated, cells: list[np.ndarray], keys: pd.Index, level: float
    ) -> Self:
        mean, std = calibrated.moments
        lower, upper = calibrated.interval(level).T
        terms = [np.ones(len(mean), int), mean, lower, upper, *(std**k for k in range(1, 5))]
        table = pd.DataFrame(np.column_stack(cells), keys)
        return cls(pd.DataFrame(dict(zip(SUMS, terms, strict=True)), keys), table, table)

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(pd.concat(pair) for pair in pairs))

    def table(
        self, level: float, bounds: tuple[float, float], misfit: Misfit, sharing: Sharing | None
    ) -> pd.DataFrame:
        n, total, lower, upper, s, s2, s3, s4 = self.sums.to_numpy(float).T
        cells, alike = self.least.to_numpy(), (self.least == self.most).to_numpy()
        c = np.minimum(misfit.shared + (sharing.shared(n, alike, cells) if sharing else 0), 1)
        std = np.sqrt((1 - c) * s2 + c * s**2)
        with np.errstate(divide="ignore", invalid="ignore"):
            # One row keeps its own interval. In a sum, skew fades as the third moment does, and
            # the tails turn normal as the fourth does.
            own = s4 / std**4
            offset = s3 / std**2 * ((lower + upper) / 2 - total) / s + (1 - own) * misfit.bias * s
            normal = ndtri((1 + level) / 2) * misfit.spread
            reach = std * (own * (upper - lower) / 2 / s + (1 - own) * normal)
        ends = np.nan_to_num(offset + np.array([-reach, reach]), posinf=0, neginf=0)
        ends = np.where(n > 1, [ends[0].clip(max=0), ends[1].clip(min=0)], ends)
        lower, upper = (total + ends).clip(n * bounds[0], n * bounds[1])
        return self.sums[SUMS[:2]].assign(lower=lower, upper=upper)


def keys_of(X: Any, by: Any) -> pd.Index:
    """The total that each row belongs to. `by` is a column's name, or has one value per row."""
    table = as_table(X)
    if by is None:
        return pd.Index(np.zeros(len(table), int))
    if np.ndim(by) == 0:
        if by not in table.columns:
            raise InputError(
                f"by={by!r} is not among the columns {table.columns.tolist()}. Name one of them, "
                "or give one value for each row."
            )
        by = table[by]
    if np.shape(by) != (len(table),):
        raise InputError(
            f"by must be one column's name, or have one value for each of the {len(table)} rows, "
            f"got shape {np.shape(by)}."
        )
    return pd.Index(by)


def _grouped(table: pd.DataFrame) -> Any:
    return table.groupby(level=0, dropna=False, observed=True)


def _correlation(z: np.ndarray, keys: np.ndarray) -> float:
    """Between two standardised errors with the same key. Every row has an equal say."""
    key = np.unique(keys, return_inverse=True)[1]
    n, total, squares = (np.bincount(key, values) for values in (None, z, z**2))
    products = (total**2 - squares)[n > 1] / (n[n > 1] - 1)
    return float(np.clip(products.sum() / (n[n > 1].sum() + PRIOR_ROWS), 0, 1))
