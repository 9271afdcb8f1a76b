"""Regression problems whose true noise is known, so that estimates of it can be checked."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def noisy_middle_std(x: ArrayLike) -> np.ndarray:
    """Standard deviation of the noise in `noisy_middle`, in the shape of `x`.

    Examples
    --------
    >>> from ipr_mlflow.data import noisy_middle_std
    >>> noisy_middle_std([0, 1]).tolist()
    [10.0, 2.0]
    """
    return np.where(np.abs(np.asarray(x)) <= 0.5, 10.0, 2.0)


def noisy_middle(n_rows: int = 2000, random_state: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """A straight line on [-2, 2] that is five times noisier around zero.

    Examples
    --------
    >>> from ipr_mlflow.data import noisy_middle
    >>> X, y = noisy_middle(100)
    >>> X.shape
    (100, 1)
    """
    rng = np.random.default_rng(random_state)
    x = rng.uniform(-2, 2, n_rows)
    y = rng.normal(2.5 * x, noisy_middle_std(x))
    return pd.DataFrame({"x": x}), pd.Series(y, name="y")


def friedman_mean(X: ArrayLike) -> np.ndarray:
    """Friedman's function of an (n, 5) array in the unit cube.

    Examples
    --------
    >>> from ipr_mlflow.data import friedman_mean
    >>> friedman_mean([[0, 0, 0.5, 1, 1]]).tolist()
    [15.0]
    """
    x1, x2, x3, x4, x5 = np.asarray(X, dtype=float).T
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def friedman_std(X: ArrayLike) -> np.ndarray:
    """Standard deviation of the noise in `friedman`, between 0.05 and 2.05.

    Examples
    --------
    >>> from ipr_mlflow.data import friedman_std
    >>> friedman_std([[0, 0, 0, 0, 0]]).tolist()
    [1.05]
    """
    x1, x2, x3, x4, x5 = np.asarray(X, dtype=float).T
    return 0.05 + 2 / (1 + np.exp(-(x1 + x2 - 2 * x3 - 5 * x4 + 2 * x5)))


def friedman(n_rows: int = 2000, random_state: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Friedman's function of five uniform inputs, with noise that depends on them.

    Examples
    --------
    >>> from ipr_mlflow.data import friedman
    >>> X, y = friedman(100)
    >>> X.shape
    (100, 5)
    """
    rng = np.random.default_rng(random_state)
    X = rng.uniform(size=(n_rows, 5))
    y = rng.normal(friedman_mean(X), friedman_std(X))
    return pd.DataFrame(X, columns=["x1", "x2", "x3", "x4", "x5"]), pd.Series(y, name="y")
