"""Each row's calibrated distribution, as users read it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.utils import check_random_state

from ..columns.arguments import per_row
from ..core.arguments import check_count, check_quantiles
from ..errors import InputError
from .calibrated import Calibrated
from .scenarios import Random, Shock, Source, normal_scores, sources_of

MOST_DRAWS = 100_000_000  # of rows × draws, which take 8 bytes each, several times over
CHUNK = 1_000_000  # draws that are turned into targets at once


class PredictiveDistribution:
    """Where each row's target is likely to be. `predict_distribution` makes one.

    Intervals, quantiles, probabilities and totals are all read from it, so they agree. They
    respect the model's `bounds`, and whole numbers and piles among the targets. One answer per row
    is a Series with the index of X; several are a DataFrame. An argument with one value per row
    goes by position.

    Examples
    --------
    >>> from ipr_mlflow import ReliabilityRegressor
    >>> from ipr_mlflow.data import friedman
    >>> X, y = friedman(300, random_state=0)
    >>> model = ReliabilityRegressor("lr", "constant", random_state=0).fit(X[:200], y[:200])
    >>> distribution = model.predict_distribution(X[200:])
    >>> stock = distribution.quantile(0.95)  # enough 95% of the time
    >>> bool((distribution.sf(stock) <= 0.05).all())
    True
    >>> distribution.quantile([0.1, 0.5, 0.9]).shape
    (100, 3)
    >>> list(distribution.interval(0.9))
    ['lower', 'upper']
    >>> distribution.sample(1000, random_state=0).shape
    (100, 1000)
    >>> bool(distribution.crps(y[200:]).mean() < (distribution.median() - y[200:]).abs().mean())
    True
    """

    def __init__(
        self,
        calibrated: Calibrated,
        index: pd.Index,
        shocks: Callable[[], list[Shock]] = list,
    ) -> None:
        """`shocks` gives what the rows share in a scenario. Without it, they are independent."""
        self._calibrated, self.index, self._shocks = calibrated, index, shocks

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<PredictiveDistribution of {len(self):,} row(s)>"

    def mean(self) -> pd.Series:
        """The expected target, which is `corrected_prediction`."""
        return self._series(self._calibrated.moments[0], "mean")

    def std(self) -> pd.Series:
        """The target's standard deviation around the mean."""
        return self._series(self._calibrated.moments[1], "std")

    def median(self) -> pd.Series:
        """The value that the target is as likely to exceed as not."""
        return self.quantile(0.5).rename("median")

    def quantile(self, p: Any) -> pd.Series | pd.DataFrame:
        """The value that the target stays at or below with probability `p`.

        A list gives a column for each probability. One too near 0 or 1 for the calibration rows
        is refused: 0.05 and 0.95 need 19 rows, 0.01 and 0.99 need 99.
        """
        levels = check_quantiles([p] if p is None else p)
        values = self._calibrated.quantiles(levels)
        if np.ndim(p):
            return pd.DataFrame(values, self.index, levels)
        return self._series(values[:, 0], levels[0])

    def interval(self, confidence_level: float) -> pd.DataFrame:
        """The columns `lower` and `upper`, which leave equal tails out."""
        ends = self._calibrated.interval(confidence_level)
        return pd.DataFrame(ends, self.index, ["lower", "upper"])

    def cdf(self, t: Any, *, strict: bool = False) -> pd.Series:
        """The probability that the target is at most `t`, or with `strict` less than `t`.

        `t` is a number, or one for each row. With n calibration rows, 0 means "under about 1/n".
        """
        threshold = per_row(t, "t", self.index)
        return self._series(self._calibrated.cdf(threshold, strict=strict), "cdf")

    def sf(self, t: Any) -> pd.Series:
        """The probability that the target exceeds `t`, which is `p_above`."""
        return (1 - self.cdf(t)).rename("sf")

    def crps(self, y: Any) -> pd.Series:
        """The continuous ranked probability score against the true targets.

        It is in the target's units, and lower is better. For a single value it is the error.
        """
        return self._series(self._calibrated.crps(per_row(y, "y", self.index)), "crps")

    def sample(self, n: int | None = None, random_state: Any = None) -> pd.Series | pd.DataFrame:
        """`n` columns of draws, or one draw as a Series.

        A draw is one scenario for all the rows. They err together as in `predict_total`, and with
        a timeline each series' rows form a path. Rows × draws may be 100 million at most.
        """
        n_draws, random = check_draws(n, len(self)), as_random(random_state)
        [scores] = normal_scores([self.sources()], np.eye(1), n_draws, random)
        draws = self.at_normal_scores(scores)
        return draws[0].rename("sample") if n is None else draws

    def sources(self) -> list[Source]:
        """What the rows' normal scores are made of."""
        return sources_of(self._calibrated, self._shocks() if len(self) else [])

    def at_normal_scores(self, scores: np.ndarray) -> pd.DataFrame:
        """Each row's targets at these normal scores."""
        draws, width = np.empty_like(scores), max(CHUNK // max(len(self), 1), 1)
        for start in range(0, scores.shape[1], width):
            columns = slice(start, start + width)
            draws[:, columns] = self._calibrated.draw(ndtr(scores[:, columns]))
        return pd.DataFrame(draws, self.index, copy=False)

    def _series(self, values: np.ndarray, name: Any) -> pd.Series:
        return pd.Series(values, self.index, name=name, copy=True)


def as_random(random_state: Any) -> Random:
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def check_draws(n: int | None, n_values: int) -> int:
    """The number of draws, each of which has so many values."""
    n_draws = 1 if n is None else check_count(n, "n")
    if n_draws * n_values > MOST_DRAWS:
        raise InputError(
            f"{n_draws:,} draws of {n_values:,} values each are more than the limit of "
            f"{MOST_DRAWS:,} in all. Ask for at most {MOST_DRAWS // n_values:,} at a time."
        )
    return n_draws
