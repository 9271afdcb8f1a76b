"""Prediction intervals for sums of rows.

With the rows' means m and standard deviations s, a total is Σm, and its variance is

    spread² Σs²  +  Σ over pairs of different rows of Cov(e_i, e_j)

The covariances are those of `components`, that of the model's own bias, which all rows share, and
those of doubts about a trend or a new label.

Every term is a function of sums over rows, so it changes little when one row is added, and a file
can be tallied batch by batch. The interval is normal, but for the skew and the tails that few rows
leave in it (Cornish and Fisher, 1938), which are read from the rows' own intervals.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..columns.arguments import one_per_row
from ..columns.schema import as_table
from ..conformal.calibrated import Calibrated
from ..conformal.scenarios import Shock
from ..core.dependence import design_effect
from ..core.parts import Part
from ..core.rows import Rows
from ..errors import InputError
from .components import BlockComponent, Component, fit_components
from .pairs import HeldOut

PLAIN_BIAS = 3  # standard errors; a smaller bias widens totals, and does not move them
LEAST_VARIANCE = 0.1  # of that of independent rows, however well the rows' shocks cancel
SUMS, SQUARES = ["added", "level", "s"], ["added2", "level2", "s2"]  # of the loadings


@dataclass
class Bias(Part, name="bias"):
    """How the held-out rows' errors added up, against what their distributions said.

    Calibration gets shares of rows right, not sums. A method that misjudges some rows' spread
    leaves a bias that is lost in one row's noise, but not in a total's.
    """

    shift: float  # of the means, in standard deviations
    variance: float  # of what remains of the bias, likewise
    spread: float  # the errors' size over the standard deviations'
    typical_std: float

    @classmethod
    def fit(cls, rows: Rows, calibrated: Calibrated) -> Self:
        mean, std = calibrated.moments
        weight = rows.weight_or_ones / rows.weight_or_ones.sum()
        if not (typical := float(weight @ std)):
            return cls(0.0, 0.0, 1.0, 0.0)
        error, std = (rows.target - mean) / typical, std / typical
        bias = float(weight @ error)
        error = error - bias * std
        spread = float(np.sqrt(weight @ error**2 / (weight @ std**2)))
        variance = float(weight**2 @ error**2)
        by_chance = variance * design_effect(weight * error, rows.blocks)
        return cls.judged(bias, by_chance, variance, spread, typical)

    @classmethod
    def judged(
        cls, bias: float, by_chance: float, variance: float, spread: float, typical_std: float
    ) -> Self:
        """`by_chance` is the variance of the measured `bias`, if there were none."""
        if bias**2 > PLAIN_BIAS**2 * by_chance:
            return cls(bias, variance, spread, typical_std)
        return cls(0.0, variance + bias**2, spread, typical_std)


@dataclass
class Covariance(Part, name="covariance"):
    """All that a total needs besides its rows' distributions."""

    bias: Bias
    typical_mean: float
    components: list[Component]
    block_components: list[BlockComponent]

    @classmethod
    def fit(
        cls,
        rows: Rows,
        calibrated: Calibrated,
        groupings: list[np.ndarray],
        hidden: list[np.ndarray],
        folds: np.ndarray,
    ) -> "Covariance":
        """From held-out rows. `folds` says which model answered each. See `fit_components`."""
        mean, std = calibrated.moments
        found = Covariance(Bias.fit(rows, calibrated), float(np.abs(mean).mean()) or 1.0, [], [])
        if not found.bias.typical_std:
            return found
        error = rows.target - mean - found.bias.shift * std
        held_out = HeldOut(
            error, found.loadings(mean, std), rows.weight_or_ones, rows.blocks, folds
        )
        by_value, by_block = fit_components(held_out, groupings, hidden)
        return found.but(components=by_value, block_components=by_block)

    def recalibrated(self, fresh: "Covariance") -> "Covariance":
        """Fresh rows tell the bias anew. They are seldom enough to tell the components better."""
        return self.but(bias=fresh.bias)

    def after_updates(self, shared: float) -> Self:
        """Updates have taken the bias's place, and leave all rows this share of their variance."""
        return self.but(bias=self.bias.but(shift=0.0, variance=shared))

    def loadings(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        """For shocks that add, multiply, and follow the spread; each about as large as `std`."""
        unit = self.bias.typical_std
        return np.column_stack([np.full(len(mean), unit), unit * mean / self.typical_mean, std])

    def shocks(
        self, mean: np.ndarray, std: np.ndarray, groupings: list[np.ndarray]
    ) -> Iterator[Shock]:
        """What `variance` takes these rows to share, in a form that can be drawn."""
        loadings = self.loadings(mean, std)
        yield Shock.common(std * np.sqrt(self.bias.variance))
        for block_component in self.block_components:
            yield from block_component.shared(loadings)
        for component in self.components:
            yield from component.shared(groupings, loadings)

    def variance(self, tally: "Tally") -> np.ndarray:
        """Of each total."""
        totals = tally.totals
        sums, squares = totals[SUMS].to_numpy(), totals[SQUARES].to_numpy()
        independent = self.bias.spread**2 * squares[:, -1]
        shared = self.bias.variance * (sums[:, -1] ** 2 - squares[:, -1])
        for block_component in self.block_components:
            shared += block_component.covariance(sums, squares)
        for component, cells in zip(self.components, tally.cells, strict=True):
            total, values = tally.total_of(cells), cells.index.get_level_values(1).to_numpy()
            by_cell = component.covariance(
                values, cells[SUMS].to_numpy(), cells[SQUARES].to_numpy(), sums[total]
            )
            shared += np.bincount(total, by_cell, len(totals))
        for cells in tally.doubts:
            pairs = cells["doubt"] ** 2 - cells["doubt2"]
            shared += np.bincount(tally.total_of(cells), pairs, len(totals))
        return np.maximum(independent + shared, LEAST_VARIANCE * independent)


class Tally:
    """Sums over the rows of each total, and of each of its values in a grouping: its cells."""

    def __init__(
        self, totals: pd.DataFrame, cells: list[pd.DataFrame], doubts: list[pd.DataFrame]
    ) -> None:
        self.totals, self.cells = _summed(totals), [_summed(table) for table in cells]
        self.doubts = [_summed(table) for table in doubts]

    @classmethod
    def from_rows(
        cls,
        covariance: Covariance,
        calibrated: Calibrated,
        groupings: list[np.ndarray],
        doubts: list[tuple[np.ndarray, np.ndarray]],
        keys: pd.Index,
        level: float,
    ) -> Self:
        """Each of the `doubts` is a grouping, and a standard deviation that its rows share."""
        mean, std = calibrated.moments
        lower, upper = calibrated.interval(level).T
        loadings = covariance.loadings(mean, std)
        terms = pd.DataFrame(np.hstack([loadings, loadings**2]), keys, SUMS + SQUARES)
        totals = terms.assign(rows=1, total=mean, lower=lower, upper=upper, s3=std**3, s4=std**4)
        values = (pd.Index(part.values_in(groupings)) for part in covariance.components)
        cells = [terms.set_index(value, append=True) for value in values]
        doubted = [
            pd.DataFrame({"doubt": doubt, "doubt2": doubt**2}, [keys, grouping])[doubt > 0]
            for grouping, doubt in doubts
        ]
        return cls(totals, cells, doubted)

    def __add__(self, other: Self) -> Self:
        cells = [pd.concat(pair) for pair in zip(self.cells, other.cells, strict=True)]
        doubts = [pd.concat(pair) for pair in zip(self.doubts, other.doubts, strict=True)]
        return type(self)(pd.concat([self.totals, other.totals]), cells, doubts)

    def total_of(self, cells: pd.DataFrame) -> np.ndarray:
        """The place of each cell's total."""
        return self.totals.index.get_indexer(cells.index.get_level_values(0))

    def table(
        self,
        covariance: Covariance,
        level: float,
        bounds: tuple[float, float],
        *,
        own_spreads: bool = False,
    ) -> pd.DataFrame:
        """`rows`, `total`, `lower` and `upper`.

        With `own_spreads`, each row's s was measured on its own series, shocks included. Then no
        total varies by more than Σs, however large a shock the other series showed.
        """
        names = ["rows", "total", "lower", "upper", "s", "s3", "s4"]
        n, mean, lower, upper, s, s3, s4 = self.totals[names].to_numpy(float).T
        spread, shift = covariance.bias.spread or 1.0, covariance.bias.shift * s
        std = np.sqrt(covariance.variance(self)) / spread
        if own_spreads:
            std = np.minimum(std, s / min(spread, 1))

        # The rows' own intervals, in standard deviations: how far off centre, and how wide.
        off_centre, reach = _ratio((lower + upper) / 2 - mean, s), _ratio((upper - lower) / 2, s)
        # One row keeps them. In a sum they fade, as the third and the fourth cumulant do.
        skew_left, tails_left = (_ratio(*pair).clip(max=1) for pair in [(s3, std**3), (s4, std**4)])
        normal_reach = spread * ndtri((1 + level) / 2)
        middle = mean + std * skew_left * off_centre + (1 - tails_left) * shift
        half_width = std * (tails_left * reach + (1 - tails_left) * normal_reach)

        total = mean + shift
        ends = np.sort([total, middle - half_width, middle + half_width], axis=0)[::2]
        lower, upper = np.where(n > 1, ends, [lower, upper])  # a rounding error could lose a count
        total, lower, upper = np.clip([total, lower, upper], n * bounds[0], n * bounds[1])
        return self.totals[["rows"]].assign(total=total, lower=lower, upper=upper)


def keys_of(X: Any, by: Any) -> pd.Index:
    """The total that each row belongs to. `by` names columns, or has one value per row.

    Several columns give a tuple for each row, and the index has the tuple of their names.
    """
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
    elif _names_columns(by, table):
        by = table[by] if len(by) > 1 else table[by[0]]
    if isinstance(by, pd.DataFrame) and by.shape[1] > 1:
        columns = [one_per_row(by[name], "by", len(table), gaps=True) for name in by]
        return pd.MultiIndex.from_arrays(columns).to_flat_index().rename(tuple(by))
    return pd.Index(one_per_row(by, "by", len(table), gaps=True))


def _names_columns(by: Any, table: pd.DataFrame) -> bool:
    if not isinstance(by, list) or not all(isinstance(name, str) for name in by):
        return False
    return 0 < len(by) == len(set(by) & set(table.columns))


def _summed(table: pd.DataFrame) -> pd.DataFrame:
    levels = list(range(table.index.nlevels))
    return table.groupby(level=levels, dropna=False, observed=True).sum()


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """0 where the rows are known exactly."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)
