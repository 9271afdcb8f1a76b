"""How far to believe a calibration whose rows are a few periods of one history.

If forecasts ran high all through the held-out cutoffs, as in the decline of an epidemic, their
scores would move every later interval down. So the scores' quantiles are drawn toward the knots
that stage 2 meant them to be, and keep only the share

    Z = τ² / (τ² + V)

of their distance, which has the form of Bühlmann's credibility weight. V is the variance that the
periods' own biases add to the mean PIT, and τ is how far off that mean may well be for good.
Independent errors have Z near 1.
"""

import numpy as np

from ..conformal.calibration import Calibration
from ..conformal.sample import Sample
from ..core.dependence import design_effect
from ..reliability.auto.shape import LEVELS
from ..reliability.mixing import periods_of

LASTING_BIAS = 0.03  # τ
# In lengths of the outer knots' gap, or some 13 standard deviations. A few wilder scores, of rows
# that were thought nearly certain, would decide every row's variance and so every total.
FARTHEST = 10


def credible(calibration: Calibration, pits: np.ndarray, blocks: np.ndarray) -> Calibration:
    """`pits` are those of its own rows, and `blocks` their times."""
    periods, bias = periods_of(blocks), pits - pits.mean()
    variance = (design_effect(bias, periods) - 1) * bias.var() / len(bias)
    found = calibration.scores.at_shares(LEVELS)
    meant = 1 + np.arange(len(LEVELS))  # the first knot is that of the tail
    moves = (meant - found) * variance / (LASTING_BIAS**2 + variance)

    def moved(scores: Sample) -> Sample:
        values = scores.values + np.interp(scores.values, found, moves)
        return Sample(values.clip(meant[0] - FARTHEST, meant[-1] + FARTHEST), scores.weight)

    pools = [pool and moved(pool) for pool in calibration.pools]
    return calibration.but(scores=moved(calibration.scores), pools=pools)
