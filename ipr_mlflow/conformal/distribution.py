"""Each row's calibrated distribution, as users read it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..columns.arguments import per_row
from ..core.arguments import check_count, check_quantiles
from .calibrated import Calibrated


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

    def __init__(self, calibrated: Calibrated, index: pd.Index) -> None:
        self._calibrated, self.index = calibrated, index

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

        Rows are drawn independently, so their sums vary too little: use `predict_total`.
        """
        is_generator = isinstance(random_state, np.random.Generator)
        random = random_state if is_generator else check_random_state(random_state)
        shares = random.random((len(self), 1 if n is None else check_count(n, "n")))
        draws = self._calibrated.draw(shares)
        return self._series(draws[:, 0], "sample") if n is None else pd.DataFrame(draws, self.index)

    def _series(self, values: np.ndarray, name: Any) -> pd.Series:
        return pd.Series(values, self.index, name=name, copy=True)
