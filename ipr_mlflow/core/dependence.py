"""How far the rows of one block err together. Every estimate of that is built on this module.

For errors e with mean 0, in blocks b:

    intraclass correlation  ρ = (the mean of e_i e_j over pairs in one block) / (the mean of e²)
    design effect           D = Σ_b (Σ_{i in b} e_i)² / Σ e²

A sum of these errors has D times the variance that independent ones would give it, so n rows are
worth n / D. With blocks of m rows, D = 1 + (m - 1) ρ.

Source: Kish, Survey Sampling (1965).

Nothing here centres the errors: what all rows share counts too, unless the caller subtracts it.
Blocks may be any labels. To weigh rows, pass their weighted errors.
"""

import numpy as np
import pandas as pd


def block_sums(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The sum in each block, in the order in which the blocks first appear."""
    return np.bincount(pd.factorize(blocks, use_na_sentinel=False)[0], values)


def pair_sum(values: np.ndarray, blocks: np.ndarray) -> float:
    """The sum of v_i v_j over all pairs of different rows in one block, in both orders."""
    sums = block_sums(values, blocks)
    return float(sums @ sums - values @ values)


def pair_sums(columns: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """`pair_sum` for each column of a matrix."""
    numbers = pd.factorize(blocks, use_na_sentinel=False)[0]
    sums = np.array([np.bincount(numbers, column) for column in columns.T])
    return (sums**2).sum(axis=1) - (columns**2).sum(axis=0)


def intraclass_correlation(errors: np.ndarray, blocks: np.ndarray) -> float:
    """ρ, from 0 to 1. It is 0 if no block has two rows."""
    n_pairs = pair_sum(np.ones(len(errors)), blocks)
    if not n_pairs or not errors.any():
        return 0.0
    covariance = pair_sum(errors, blocks) / n_pairs
    return float(np.clip(covariance / np.mean(errors**2), 0, 1))


def design_effect(errors: np.ndarray, blocks: np.ndarray | None) -> float:
    """D: how many of these rows are worth one independent row. It is at least 1."""
    if blocks is None or not errors.any():
        return 1.0
    return 1 + max(pair_sum(errors, blocks) / float(errors @ errors), 0.0)


def one_of_each(cases: np.ndarray) -> np.ndarray:
    """A mask of the last row of each case, and of the rows that stand alone, whose case is 0."""
    return (cases == 0) | ~pd.Index(cases).duplicated(keep="last")


def effective_count(weights: np.ndarray) -> float:
    """How many rows of equal weight these are worth: (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))
