"""The training and test rows of the coverage study."""

from typing import NamedTuple

import numpy as np

from ipr_mlflow.data.datasets.synthetic import friedman_mean, friedman_std

FRIEDMAN_INPUTS = 5
# The terciles of Friedman's noise level over uniform inputs.
BAND_EDGES = (0.225, 0.732)
BANDS = ("low", "average", "high")
DENSE_BAND = {"L": "low", "H": "high", "A": "average"}


class Draw(NamedTuple):
    """One training set and its test rows, with their true noise level where it is known."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    true_std: np.ndarray | None = None


def noise_band(true_std: np.ndarray) -> np.ndarray:
    """Each row's position in `BANDS`."""
    return np.digitize(true_std, BAND_EDGES)


def draw_friedman(name: str, n_train: int, n_test: int, random: np.random.Generator) -> Draw:
    """Training rows twice as dense in the set's own noise band, and uniform test rows."""
    dense_band = BANDS.index(DENSE_BAND[name])
    X = np.empty((0, FRIEDMAN_INPUTS))
    while len(X) < n_train:
        proposed = random.random((n_train, FRIEDMAN_INPUTS))
        accepted = (noise_band(friedman_std(proposed)) == dense_band) | (
            random.random(n_train) < 0.5
        )
        X = np.vstack([X, proposed[accepted]])[:n_train]
    X_test = random.random((n_test, FRIEDMAN_INPUTS))
    y, y_test = (random.normal(friedman_mean(rows), friedman_std(rows)) for rows in (X, X_test))
    return Draw(X, y, X_test, y_test, friedman_std(X_test))


def draw_table(
    X: np.ndarray, y: np.ndarray, n_train: int, n_test: int, random: np.random.Generator
) -> Draw:
    """A random split, which tests on up to `n_test` of the rows that are left."""
    train, test = np.split(random.permutation(len(y))[: n_train + n_test], [n_train])
    return Draw(X[train], y[train], X[test], y[test])
