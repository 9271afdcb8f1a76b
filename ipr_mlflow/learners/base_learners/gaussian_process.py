"""A Gaussian process: the base learner for smooth truths in small tables.

Each row x has the place (x ∘ stretch)(I + shear). The stretches say how much each feature matters,
and the shear lets a combination of features matter. With r = √3 times the distance of two places,

    k(r) = a (1 + r) exp(−r)

is the Matérn 3/2 kernel. The stretches, the shear, a and the noise maximise the marginal likelihood
of the warped target, by Adam on batches of rows.

The exact prediction needs every training row. This one is the subset of regressors: a weighted sum
of kernels around a few hundred centres, each of which is the mean of five nearby rows.

Sources: Rasmussen and Williams (2006), chapters 5 and 8; Chen and others (2020) for the batches.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from ...columns.shared import LEAST_ROWS
from ...core.rows import sample_index
from .adam import Adam
from .interface import Answer, BaseLearner, Training
from .views import View
from .warps import Scales

MAX_ROWS, MAX_CENTRES = 8_000, 600
N_STEPS, BATCH_ROWS, LEARNING_RATE = 30, 256, 0.25
STRETCH_DOUBT = 2.0  # the prior deviation of a stretch's logarithm
SHEAR_DOUBT = 0.15  # and that of an entry of the shear, which is searched in these units
JITTER = 1e-6  # of a, so that K can be factored where there is no noise
CELLS_AT_ONCE = 2**16  # few enough to stay in the processor's cache


class GaussianProcess(BaseLearner, name="gaussian_process_4"):
    names = ("gaussian_process", "gaussian_process_warped")

    metric: np.ndarray  # from a row to its place
    centres: np.ndarray
    coefficients: np.ndarray  # (centres, scales)

    def __init__(self, training: Training) -> None:
        kept = sample_index(len(training.weight), MAX_ROWS, training.seed)
        features, targets = training.view.smooth[kept], training.targets[kept]
        weight = training.weight[kept] / training.weight[kept].mean()
        relevance = np.sort(training.relevance)[::-1][: features.shape[1]]
        found = _most_likely(features, targets[:, 1], weight, relevance, training.seed)
        stretch, mixing, size, noise = _unpacked(found, len(relevance))
        self.metric = stretch[:, None] * mixing
        places = features @ self.metric
        self.centres = _centres(places, training.seed)

        root = np.sqrt(weight)[:, None]
        basis = root * np.vstack([*map(self._kernel, self._chunks(places))])
        gram = basis.T @ basis + (noise / size + JITTER) * self._kernel(self.centres)
        gram[np.diag_indices_from(gram)] += 1e-12 * gram.trace()  # two centres may be equal
        self.coefficients = cho_solve(cho_factor(gram), basis.T @ (root * targets))

    def answer(self, view: View, scales: Scales) -> Answer:
        chunks = self._chunks(view.smooth @ self.metric)
        learned = np.vstack([self._kernel(places) @ self.coefficients for places in chunks])
        return Answer([*scales.back(learned).T])

    def _chunks(self, places: np.ndarray) -> list[np.ndarray]:
        return np.array_split(places, len(places) * len(self.centres) // CELLS_AT_ONCE + 1)

    def _kernel(self, places: np.ndarray) -> np.ndarray:
        far = np.sqrt(3 * _squared_distances(places, self.centres))
        return (1 + far) * np.exp(-far)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def _centres(places: np.ndarray, seed: int) -> np.ndarray:
    """Means of five distinct places, so that the copies of one row make no centre."""
    distinct = np.unique(places, axis=0)
    if len(distinct) <= LEAST_ROWS:
        return places.mean(axis=0, keepdims=True)
    seeds = distinct[sample_index(len(distinct), MAX_CENTRES, seed)]
    nearest = np.argpartition(_squared_distances(seeds, distinct), LEAST_ROWS, axis=1)
    return distinct[np.unique(np.sort(nearest[:, :LEAST_ROWS]), axis=0)].mean(axis=1)


def _unpacked(values: np.ndarray, n_features: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """From the values that are searched: the stretches, I + shear, a and the noise."""
    logarithms, shear = np.split(values, [n_features + 2])
    mixing = np.eye(n_features) + SHEAR_DOUBT * shear.reshape(n_features, n_features)
    size, noise = np.exp(logarithms[-2:])
    return np.exp(logarithms[:-2]), mixing, size, noise


def _most_likely(
    features: np.ndarray, target: np.ndarray, weight: np.ndarray, relevance: np.ndarray, seed: int
) -> np.ndarray:
    generator, n_features = np.random.default_rng(seed), len(relevance)
    # The stretches start halfway between the forest's view of the features and none.
    stretch = np.sqrt(relevance + 1 / n_features) / 3
    prior = np.concatenate([np.log(stretch), np.log([1, 0.1]), np.zeros(n_features**2)])
    precision = np.repeat([STRETCH_DOUBT**-2, 0, 1], [n_features, 2, n_features**2])
    adam = Adam(prior.copy(), slope_rate=0.2, square_rate=0.1)
    for step in range(N_STEPS):
        batch = generator.permutation(len(target))[:BATCH_ROWS]
        slope = likelihood_gradient(adam.values, features[batch], target[batch], weight[batch])
        rate = LEARNING_RATE * min(1, 2 * (N_STEPS - step) / N_STEPS)
        adam.step(precision * (adam.values - prior) - slope, rate)
    return adam.values


def likelihood_gradient(
    values: np.ndarray, features: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Of the log marginal likelihood: ½ Σ (ααᵀ − K⁻¹) ∘ ∂K, where α = K⁻¹ y."""
    stretch, mixing, size, noise = _unpacked(values, features.shape[1])
    stretched = features * stretch
    places = stretched @ mixing
    far = np.sqrt(3 * _squared_distances(places, places))
    decay = size * np.exp(-far)
    kernel = (1 + far) * decay
    factor = cho_factor(kernel + np.diag(noise / weight + JITTER * size), True, check_finite=False)
    alpha, lower = cho_solve(factor, target), np.tril(lapack.dpotri(factor[0], lower=True)[0])
    pull = np.outer(alpha, alpha) - lower - np.tril(lower, -1).T

    # Moving a place changes k by −3 a exp(−r) times its offset from the other place.
    fall = 3 * decay * pull
    by_place = fall @ places - fall.sum(axis=1)[:, None] * places
    by_stretch = (stretched * (by_place @ mixing.T)).sum(axis=0)
    by_sizes = [np.vdot(pull, kernel) / 2, pull.diagonal() @ (noise / weight) / 2]
    return np.concatenate([by_stretch, by_sizes, SHEAR_DOUBT * stretched.T @ by_place], axis=None)
