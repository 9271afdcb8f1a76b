"""Scores for labels that tell only a range of them: Turnbull's estimator, and one draw from it.

The scores' axis is cut into cells. Label i has the weight wᵢ, and its range covers the cells Cᵢ.
The cells' masses m that make the labels likeliest are found by repeating (EM)

    mₖ ← mₖ Σ_{i: k ∈ Cᵢ} wᵢ / m(Cᵢ),    with Σ wᵢ = 1.

Each label then gets the score at an evenly spread share of the mass within its own range.

Conformal coverage survives this, however the scores are picked. A new target lies above its upper
bound only if the low end of its range does. The low ends are exchangeable, and no picked score is
below its low end, so the bound is at least the one that the low ends would give. Likewise below.

Source: Turnbull (1976), "The empirical distribution function with arbitrarily grouped, censored
and truncated data".
"""

import numpy as np

N_EDGES, N_ROUNDS = 200, 300
GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, spread more evenly than random numbers


def even_shares(count: int) -> np.ndarray:
    """Numbers between 0 and 1, of which any run is spread evenly."""
    return (0.5 + GOLDEN * np.arange(count)) % 1


def scores_within(low: np.ndarray, high: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A finite score in each range, such that together they follow Turnbull's estimate."""
    if (low == high).all():
        return low
    edges = _edges(np.append(low, high))
    first = np.searchsorted(edges[1:-1], low, "right")
    last = np.maximum(np.searchsorted(edges[1:-1], high, "left"), first)
    cumulative = _cumulative_mass(first, last + 1, weight, len(edges))

    shares = np.empty(len(low))
    shares[np.lexsort([high, low])] = even_shares(len(low))  # whatever the order of the rows
    below, at_most = np.interp([low, high], edges, cumulative)
    return np.interp(below + shares * (at_most - below), cumulative, edges).clip(low, high)


def _edges(ends: np.ndarray) -> np.ndarray:
    """Cells with equally many of the ranges' ends, and one more on each side for the open ones."""
    finite = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    inner = np.unique(np.quantile(finite, np.linspace(0, 1, N_EDGES)))
    margin = finite.std() or 1.0
    return np.concatenate([[inner[0] - margin], inner, [inner[-1] + margin]])


def _cumulative_mass(
    start: np.ndarray, stop: np.ndarray, weight: np.ndarray, n_edges: int
) -> np.ndarray:
    """The mass below each edge. A label's range goes from the edge `start` to the edge `stop`."""
    # Labels with the same cells count as one, so that a round's cost does not grow with the rows.
    totals = np.bincount(start * n_edges + stop, weight / weight.sum())
    kinds = np.flatnonzero(totals)
    (start, stop), weight = np.divmod(kinds, n_edges), totals[kinds]

    cumulative = np.linspace(0, 1, n_edges)
    for _ in range(N_ROUNDS):
        # A range holds at least its own label's weight. The floor only undoes rounding.
        ratio = weight / np.maximum(cumulative[stop] - cumulative[start], 1e-12)
        steps = np.bincount(start, ratio, n_edges) - np.bincount(stop, ratio, n_edges)
        mass = np.diff(cumulative) * steps.cumsum()[:-1].clip(min=0)
        cumulative = np.append(0.0, mass.cumsum())
    return cumulative
