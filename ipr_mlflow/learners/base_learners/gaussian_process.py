"""A Gaussian process: the base learner for smooth truths in small tables.

With r the distance between two rows, after each feature is multiplied by its own stretch,

    k(r) = a (1 + √5 r + 5r²/3) exp(−√5 r) + b exp(−r)

is a smooth Matérn kernel plus a rough one. The prediction is k(x, X) (K + noise)⁻¹ y. The
stretches, a, b and the noise maximise the marginal likelihood, by Adam on batches of rows.

Sources: Rasmussen and Williams (2006), chapters 2 and 5; Chen and others (2020) for the batches.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from ...core.rows import sample_index
from .interface import Answer, BaseLearner, Training
from .views import View

MAX_ROWS = 4_000  # the time grows with their cube
N_STEPS, BATCH_ROWS, LEARNING_RATE = 30, 400, 0.25
STRETCH_DOUBT = 2.0  # the prior deviation of a stretch's logarithm
JITTER = 1e-6  # of a + b, so that K can be factored where there is no noise
CELLS_AT_ONCE = 2**16  # few enough to stay in the processor's cache


class GaussianProcess(BaseLearner, name="gaussian_process"):
    names = ("gaussian_process",)

    stretch: np.ndarray
    sizes: np.ndarray  # a and b
    places: np.ndarray  # the stretched training rows
    coefficients: np.ndarray

    def __init__(self, training: Training, relevance: np.ndarray) -> None:
        kept = sample_index(len(training.target), MAX_ROWS, training.seed)
        features, target = training.view.smooth[kept], training.target[kept]
        weight = training.weight[kept] / training.weight[kept].mean()
        found = _most_likely(features, target, weight, relevance, training.seed)
        self.stretch, self.sizes, noise = found[:-3], found[-3:-1], found[-1]
        self.places = (features * self.stretch).astype(np.float32)
        kernel = np.vstack([*map(self._kernel, self._chunks(self.places.astype(float)))])
        self.coefficients = cho_solve(_factored(kernel, noise / weight), target)

    def answer(self, view: View) -> Answer:
        chunks = self._chunks(view.smooth * self.stretch)
        return Answer([np.concatenate([self._kernel(rows) @ self.coefficients for rows in chunks])])

    def _chunks(self, places: np.ndarray) -> list[np.ndarray]:
        return np.array_split(places, len(places) * len(self.places) // CELLS_AT_ONCE + 1)

    def _kernel(self, places: np.ndarray) -> np.ndarray:
        smooth, rough = _kernels(_distances(places, self.places))
        return self.sizes[0] * smooth + self.sizes[1] * rough


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist  # slow to import, and few models need it

    return cdist(first, second)


def _kernels(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    far = 5**0.5 * distance
    return (1 + far + far * far / 3) * np.exp(-far), np.exp(-distance)


def _factored(kernel: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, bool]:
    """Cholesky's factor of K + noise, in the place of K."""
    kernel[np.diag_indices_from(kernel)] += noise + JITTER * kernel[0, 0]
    return cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)


def _most_likely(
    features: np.ndarray, target: np.ndarray, weight: np.ndarray, relevance: np.ndarray, seed: int
) -> np.ndarray:
    """Each feature's stretch, then a, b and the noise. The search is in their logarithms."""
    generator = np.random.default_rng(seed)
    # Halfway between the forest's view of the features and none.
    prior = np.log(np.sqrt(relevance + 1 / len(relevance)) / 3)
    logarithms = np.append(prior, np.log([1, 0.05, 0.1]))
    momentum, square = np.zeros_like(logarithms), np.zeros_like(logarithms)
    for step in range(1, N_STEPS + 1):
        batch = generator.permutation(len(target))[:BATCH_ROWS]
        slope = likelihood_gradient(logarithms, features[batch], target[batch], weight[batch])
        slope[:-3] -= (logarithms[:-3] - prior) / STRETCH_DOUBT**2
        momentum += (slope - momentum) * max(1 / step, 0.2)
        square += (slope**2 - square) * max(1 / step, 0.1)
        rate = LEARNING_RATE * min(1, 2 * (N_STEPS + 1 - step) / N_STEPS)
        logarithms += rate * momentum / np.sqrt(square + 1e-8)
    return np.exp(logarithms)


def likelihood_gradient(
    logarithms: np.ndarray, features: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Of the log marginal likelihood: ½ Σ (ααᵀ − K⁻¹) ∘ ∂K, where α = K⁻¹ y."""
    places, (a, b, noise) = features * np.exp(logarithms[:-3]), np.exp(logarithms[-3:])
    distance = _distances(places, places)
    smooth, rough = _kernels(distance)
    factor = _factored(a * smooth + b * rough, noise / weight)
    alpha, lower = cho_solve(factor, target), np.tril(lapack.dpotri(factor[0], lower=True)[0])
    pull = np.outer(alpha, alpha) - lower - np.tril(lower, -1).T

    # Stretching a feature changes k by (dk/dr) / r times the squared offset in that feature.
    far = 5**0.5 * distance
    fall = a * 5 / 3 * smooth * (1 + far) / (1 + far + far * far / 3)
    fall += b * rough / distance.clip(1e-6)
    fall *= pull
    of_stretches = (places * (fall @ places)).sum(axis=0) - fall.sum(axis=1) @ places**2
    of_sizes = [a * np.vdot(pull, smooth), b * np.vdot(pull, rough)]
    return np.append(of_stretches, np.array([*of_sizes, pull.diagonal() @ (noise / weight)]) / 2)
