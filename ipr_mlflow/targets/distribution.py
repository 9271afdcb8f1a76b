"""The distribution of all of a row's targets, as users read it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..conformal.distribution import PredictiveDistribution, as_random, check_draws
from ..conformal.scenarios import normal_scores
from ..errors import InputError
from .copula import Copula


class JointDistribution(Mapping[str, PredictiveDistribution]):
    """Each target's `PredictiveDistribution` by name, and what holds of the targets together.

    Examples
    --------
    >>> import pandas as pd
    >>> from ipr_mlflow import ReliabilityRegressor
    >>> from ipr_mlflow.data import friedman
    >>> X, y = friedman(300, random_state=0)
    >>> Y = pd.DataFrame({"food": y, "rent": 3 * y + X.x4})
    >>> model = ReliabilityRegressor("lr", "constant", random_state=0).fit(X[:200], Y[:200])
    >>> distribution = model.predict_distribution(X[200:])
    >>> distribution["food"].quantile(0.95).shape
    (100,)
    >>> distribution.sample(500)["rent"].shape
    (100, 500)
    >>> distribution.inside({"food": (None, 15), "rent": (30, 60)}).shape
    (100,)
    """

    def __init__(self, margins: dict[str, PredictiveDistribution], copula: Copula) -> None:
        self._margins, self._copula = margins, copula
        self.index = next(iter(margins.values())).index

    def __getitem__(self, target: str) -> PredictiveDistribution:
        if target not in self._margins:
            raise KeyError(f"The targets are {list(self)}, got {target!r}.")
        return self._margins[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self._margins)

    def __len__(self) -> int:
        return len(self._margins)

    def __repr__(self) -> str:
        return f"<JointDistribution of {list(self)} for {len(self.index):,} row(s)>"

    @property
    def correlation(self) -> pd.DataFrame:
        """How the targets' errors move together: the correlation of their normal scores."""
        return pd.DataFrame(self._copula.correlation, list(self), list(self), copy=True)

    def sample(self, n: int | None = None, random_state: Any = None) -> pd.DataFrame:
        """Scenarios: `sample(n)[target]` has a column for each of the `n` draws.

        Draw k is one scenario for all rows and targets. Without `n` there is one, with a column
        for each target. Rows × targets × draws may be 100 million at most.
        """
        n_draws, random = check_draws(n, len(self.index) * len(self)), as_random(random_state)
        sources = [margin.sources() for margin in self.values()]
        by_target = normal_scores(sources, self._copula.correlation, n_draws, random)
        pairs = zip(self.items(), by_target, strict=True)
        draws = {name: margin.at_normal_scores(scores) for (name, margin), scores in pairs}
        table = pd.concat(draws, axis="columns")
        return table.droplevel(1, axis="columns") if n is None else table

    def inside(self, limits: Mapping[str, tuple[Any, Any]]) -> pd.Series:
        """Each row's chance that all the named targets lie within their (low, high), ends included.

        An end is a number, one for each row, or None.
        """
        if not isinstance(limits, Mapping) or not limits or not set(limits) <= set(self):
            raise InputError(
                f"inside takes (low, high) for some of the targets {list(self)}, such as "
                f"{{{next(iter(self))!r}: (None, 300)}}, got {limits!r:.60}."
            )
        low, high = np.stack([self._shares(*limit) for limit in limits.items()], axis=-1)
        chance = self._copula.inside(low, high, [list(self).index(name) for name in limits])
        return pd.Series(chance, self.index, name="inside")

    def _shares(self, target: str, limit: Any) -> np.ndarray:
        """The chance of a target below the low end, and of one up to the high end."""
        if not isinstance(limit, tuple | list) or len(limit) != 2:
            raise InputError(f"The limits of {target!r} must be (low, high), got {limit!r:.60}.")
        low = -np.inf if limit[0] is None else limit[0]
        high = np.inf if limit[1] is None else limit[1]
        return np.array([self[target].cdf(low, strict=True), self[target].cdf(high)])
