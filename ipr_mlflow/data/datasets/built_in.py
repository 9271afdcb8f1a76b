"""The data sets that are known by name."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from ipr_mlflow.data.datasets import uci
from ipr_mlflow.data.datasets.synthetic import friedman, noisy_middle


def _diabetes() -> tuple[pd.DataFrame, pd.Series]:
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return X, y.rename("progression")


_BUNDLED: dict[str, Callable[[], tuple[pd.DataFrame, pd.Series]]] = {
    "noisy_middle": noisy_middle,
    "friedman": friedman,
    "diabetes": _diabetes,
}

PAPER_SETS = tuple(uci.SETS)
BUILT_IN = (*_BUNDLED, *PAPER_SETS)


class BuiltIn(NamedTuple):
    """All of a set's columns, and which of them are no features."""

    frame: pd.DataFrame
    target: str
    drop: tuple[str, ...] = ()


def load_built_in(name: str) -> BuiltIn:
    if name in PAPER_SETS:
        return BuiltIn(uci.read_paper_set(name), uci.SETS[name].target, uci.SETS[name].drop)
    X, y = _BUNDLED[name]()
    return BuiltIn(X.join(y), y.name)
