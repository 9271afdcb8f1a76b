import numpy as np

from ipr_mlflow.columns.fingerprints import combine
from ipr_mlflow.decisions.pairs import HeldOut, Pairs


def test_a_crossing_pairs_the_same_rows_whatever_its_values_are_called():
    random, n_rows = np.random.default_rng(0), 300
    folds, first, second = random.integers(3, size=(3, n_rows)).astype(np.uint64)
    error, loadings = random.normal(size=n_rows), np.ones((n_rows, 3))
    pairs = Pairs(HeldOut(error, loadings, np.ones(n_rows), np.arange(n_rows), folds))
    hashed, _ = pairs.normal_equations([second, combine([first, second])])
    numbered, _ = pairs.normal_equations([second, 3 * first + second])
    np.testing.assert_allclose(hashed, numbered)
