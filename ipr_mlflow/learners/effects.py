"""What labels and words say about the target, as features. Every model learns its own.

A label's mean is Σ w y / (Σ w + 3) over its rows, for a centred target: target encoding with a
prior (Micci-Barreca, 2001), taken out of fold. A label or word that under five rows have counts as
unknown, since its effect would give those rows' targets away.
"""

from typing import Self

import numpy as np

from ..columns.folds import k_folds
from ..columns.shared import LEAST_ROWS
from ..core.parts import Part
from ..core.rows import Rows

N_FOLDS = 5
PRIOR_ROWS = 3  # how many rows' worth of the overall mean each label's mean starts with
LABEL_PENALTY, SOLVER_STEPS = 2.0, 30


class Effects(Part, name="effects"):
    """Gives each label's mean target, and two answers of one ridge regression on all labels,
    words and features: the part of the labels and words, and the whole.

    Index 0 and the last index of `means` and `effects` are for what training did not show.
    """

    means: np.ndarray
    effects: np.ndarray
    slopes: np.ndarray
    intercept: float

    def __init__(self, rows: Rows, target: np.ndarray) -> None:
        weight = rows.weight_or_ones + 1e-12
        self.intercept = float(np.average(target, weights=weight))
        centered = target - self.intercept
        self.means = label_means(rows, centered, PRIOR_ROWS)
        self.effects, self.slopes, offset = _ridge(rows, centered, weight)
        self.intercept += offset

    @classmethod
    def learn(cls, rows: Rows, target: np.ndarray) -> tuple[Self | None, np.ndarray]:
        """The effects, if there are labels; and the features of these rows with the new ones.

        A row's new features come from other blocks, so they have not seen its target.
        """
        if not len(rows.labels):
            return None, rows.features
        added = np.zeros((len(rows), rows.labels.shape[1] + 2))
        for train, test in k_folds(rows.blocks, N_FOLDS) if np.ptp(rows.blocks) else []:
            added[test] = cls(rows[train], target[train]).columns(rows[test])
        return cls(rows, target), np.hstack([rows.features, added])

    def columns(self, rows: Rows) -> np.ndarray:
        effect = self.effects.take(_terms(rows), mode="clip").sum(axis=1, dtype=float)
        whole = effect + np.arcsinh(rows.features) @ self.slopes + self.intercept
        return np.column_stack([self.means.take(rows.labels, mode="clip"), effect, whole])


def with_effects(effects: Effects | None, rows: Rows) -> np.ndarray:
    """The features of new rows, as `Effects.learn` gave them for its own."""
    return np.hstack([rows.features, effects.columns(rows)]) if effects else rows.features


def label_means(rows: Rows, values: np.ndarray, prior_rows: float) -> np.ndarray:
    """By label, drawn toward 0, which is also what an unknown label gets."""
    total, count = (
        np.bincount(rows.labels.ravel(), (rows.weight_or_ones * each).repeat(rows.labels.shape[1]))
        for each in (values, 1.0)
    )
    means = total / (count + prior_rows) * _is_common(rows.labels, rows)
    return np.pad(means[1:], 1).astype(np.float32)


def _is_common(terms: np.ndarray, rows: Rows) -> np.ndarray:
    """For each term's number, whether enough of the rows that count have it."""
    counts = np.bincount(terms[rows.weight_or_ones > 0].ravel(), minlength=terms.max() + 1)
    return counts >= LEAST_ROWS


def _terms(rows: Rows) -> np.ndarray:
    return np.hstack([rows.labels, rows.words]) if len(rows.words) else rows.labels


def _ridge(
    rows: Rows, target: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """By conjugate gradients: the terms' effects, the features' slopes and the intercept.

    scikit-learn's sparse ridge has no preconditioner, and needs the dense features as a sparse
    copy. In as many steps it predicts 2% worse, with up to four times the time and memory.
    """
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import LinearOperator, cg

    terms, dense = _terms(rows), np.arcsinh(rows.features).astype(np.float32)
    middle = np.average(dense, axis=0, weights=weight).astype(np.float32)
    dense -= middle
    n_terms, known = terms.max() + 1, (terms > 0) & _is_common(terms, rows)[terms]
    starts = np.append(0, known.sum(axis=1).cumsum())
    sparse = csr_array((np.ones(starts[-1]), terms[known], starts), (len(rows), n_terms))
    transposed = sparse.T
    # The more words a row has, the less each of them can mean.
    penalty = np.full(n_terms + len(middle), 1 + starts[-1] / len(rows) / 2)
    penalty[rows.labels], penalty[n_terms:] = LABEL_PENALTY, 1.0

    def pull(values: np.ndarray) -> np.ndarray:
        values = weight * (values - np.average(values, weights=weight))
        return np.append(transposed @ values, values.astype(np.float32) @ dense)

    def curvature(step: np.ndarray) -> np.ndarray:
        change = sparse @ step[:n_terms] + dense @ step[n_terms:].astype(np.float32)
        return pull(change) + penalty * step

    diagonal = penalty + np.append(
        transposed @ weight, np.einsum("i,ij,ij->j", weight, dense, dense)
    )
    system = LinearOperator((len(penalty), len(penalty)), curvature, dtype=float)
    solution, _ = cg(
        system, pull(target), rtol=1e-4, maxiter=SOLVER_STEPS, M=diags_array(1 / diagonal)
    )
    effects, slopes = np.split(solution, [n_terms])
    offset = -np.average(sparse @ effects, weights=weight) - middle @ slopes
    return np.append(effects, 0).astype(np.float32), slopes, float(offset)
