"""Formats 1 and 2 get today's formula for totals, from what they measured for their own."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...conformal.scenarios import Shock
from ...core.parts import Part
from ...decisions.components import BlockComponent, Component
from ...decisions.totals import Bias, Covariance, Tally

ASSUMED_SHARE, LEARNING, MOST_GROUPINGS = 0.1, 1.0, 12
BY_STD = np.array([0.0, 0.0, 1.0])  # the only loading that format 2 knew


class Misfit(Part, name="misfit"):
    """Format 2's measure of the bias."""

    bias: float
    spread: float
    shared: float  # the bias's variance, over spread²


class Sharing(Part, name="sharing"):
    """Format 2's intraclass correlations, each measured on its own."""

    n_rows: int
    values: list[np.ndarray]  # for each column, the fingerprints of its repeated values
    counts: list[np.ndarray]
    by_column: np.ndarray
    block_sizes: np.ndarray
    by_block: np.ndarray  # within so many rows of adjacent groups or times


@dataclass
class AssumedCovariance(Part, name="assumed_covariance"):
    """Format 1 measured nothing of what rows share."""

    bias: Bias
    typical_mean: float
    components: list[Component]  # there are none
    block_components: list[BlockComponent]

    def recalibrated(self, fresh: Covariance) -> Covariance:
        return fresh

    def after_updates(self, shared: float) -> Self:
        return self.but(bias=self.bias.but(shift=0.0, variance=shared))

    def loadings(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        return std[:, None] * BY_STD

    def shocks(self, mean: np.ndarray, std: np.ndarray, groupings: list[np.ndarray]) -> list[Shock]:
        return [Shock.common(std * np.sqrt(self.bias.variance))]

    def variance(self, tally: Tally) -> np.ndarray:
        squares = tally.totals.s2.to_numpy()
        pairs = tally.totals.s.to_numpy() ** 2 - squares
        variance = self.bias.spread**2 * squares + self.bias.variance * pairs
        if len(variance) < 2:
            return variance
        warnings.warn(
            "This model was saved without a measure of the error that similar rows share, so "
            "a tenth is assumed. Fit it again, or conformalize it on fresh rows.",
            stacklevel=6,
        )
        return variance + ASSUMED_SHARE * pairs


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    if "covariance" in state:
        return {}
    misfit, sharing = state.get("misfit"), state.get("sharing")
    if not misfit or not sharing:
        bias = Bias(0.0, 2 / len(state["calibration"].scores), 1.0, 0.0)
        return {"covariance": AssumedCovariance(bias, 1.0, [], [])}
    unit = misfit.spread**2
    bias = Bias.judged(misfit.bias, unit * misfit.shared, unit * misfit.shared, misfit.spread, 0.0)
    components = _components(sharing, unit)
    return {"covariance": Covariance(bias, 1.0, components, _blocks(sharing, components, unit))}


def _components(sharing: Sharing, unit: float) -> list[Component]:
    """Of columns whose values have the same counts, one is taken to say what the others do."""
    found: dict[bytes, Component] = {}
    for k in np.argsort(-sharing.by_column, kind="stable").tolist():
        if len(counts := sharing.counts[k]):
            shares = np.tile(counts[:, None] / sharing.n_rows, len(BY_STD))
            shocks = unit * sharing.by_column[k] * BY_STD
            component = Component([k], shocks, unit * LEARNING, sharing.values[k], counts, shares)
            found.setdefault(np.sort(counts).tobytes(), component)
    return list(found.values())[:MOST_GROUPINGS]


def _blocks(sharing: Sharing, components: list[Component], unit: float) -> list[BlockComponent]:
    """Each length of block gets what the shorter ones leave unexplained of its correlation."""
    column_sizes = [part.counts @ part.counts / part.counts.sum() for part in components]
    sizes, blocks = sharing.block_sizes, []
    shocks = np.zeros(len(sizes))
    for k, (size, correlation) in enumerate(zip(sizes, sharing.by_block, strict=True)):
        shocks[k] = max(correlation - shocks @ (sizes - 1) / (size - 1), 0)
        if shocks[k] and not np.isclose(column_sizes, size, rtol=0.01).any():
            parts = unit * shocks[k] * BY_STD, np.full(len(BY_STD), size), sharing.n_rows / size
            blocks.append(BlockComponent(*parts))
    return blocks
