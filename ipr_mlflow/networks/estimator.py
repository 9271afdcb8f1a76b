"""The scikit-learn face of the variance networks."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from ..columns.arguments import one_per_row, weights_as_given
from ..core.parts import EstimatorPart
from .committee import Prediction, combine
from .delta import model_variance
from .losses import noise_variance
from .perceptrons import outputs
from .pool import BootstrapPool, LikelihoodPool
from .scaling import as_inputs, as_tensor, centre_and_scale
from .settings import choose_settings


class VarianceNetwork(EstimatorPart, RegressorMixin, BaseEstimator, name="variance_network"):
    """A committee of small networks that predicts a mean, the noise and its own uncertainty.

    Inputs and target are standardised inside. Options left at None are chosen from the data.

    Parameters
    ----------
    method : "ml", "bayes" or "bootstrap"
        Maximum likelihood, approximate Bayes, or members fitted to resampled rows.
    hidden_units, variance_units : int, optional
        The width of the one tanh layer of each mean network and each variance network.
    n_members : int, optional
        The size of the committee: by default 5, and 10 for the bootstrap.
    alpha, variance_alpha : float, optional
        The weight decay of the mean networks and of the variance networks.
    noise : "input" or "constant"
        Whether the noise variance depends on the inputs.
    hessian : "outer" or "exact"
        The Hessian behind the model variance of "ml" and "bayes". Past 600 weights it covers
        the output layer only.
    device : str
        The torch device to train on. Prediction runs on the CPU.
    random_state : int, RandomState or None
        Seeds the initial weights, the bootstrap draws and the minibatches.

    Attributes
    ----------
    x_centre_, x_scale_, y_centre_, y_scale_
        The standardisation.
    mean_weights_, variance_weights_ : ndarray
        One network per row, laid out as `perceptrons` describes. Bootstrap members share one
        variance network.
    covariance_roots_ : ndarray or None
        Each member's root of its inverse Hessian (see `delta`); None for the bootstrap.
    alpha_ : ndarray
        The decay that each mean network was fitted with.
    n_indefinite_ : int
        How many members had an exact Hessian that was not positive definite.

    Examples
    --------
    >>> from ipr_mlflow import VarianceNetwork
    >>> from ipr_mlflow.data import friedman
    >>> X, y = friedman(120, random_state=0)
    >>> network = VarianceNetwork(n_members=2, random_state=0).fit(X, y)
    >>> list(network.predict_variance(X))
    ['noise_variance', 'model_variance']
    """

    def __init__(
        self,
        method: str = "ml",
        *,
        hidden_units: int | None = None,
        variance_units: int | None = None,
        n_members: int | None = None,
        alpha: float | None = None,
        variance_alpha: float | None = None,
        noise: str = "input",
        hessian: str = "outer",
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.hidden_units = hidden_units
        self.variance_units = variance_units
        self.n_members = n_members
        self.alpha = alpha
        self.variance_alpha = variance_alpha
        self.noise = noise
        self.hessian = hessian
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Only the ratios of the weights count. Rows of a group are drawn or held out together."""
        pool = self._fit_pool(X, y, sample_weight, groups)
        if isinstance(pool, BootstrapPool):
            everyone = np.arange(pool.settings.n_members)[None]
            self.variance_weights_ = pool.fit_noise(everyone).cpu().numpy()
            self.covariance_roots_, self.n_indefinite_ = None, 0
        else:
            roots, self.n_indefinite_ = pool.covariance_roots(self.hessian)
            self.variance_weights_ = pool.variance_weights.cpu().numpy()
            self.covariance_roots_ = roots.cpu().numpy()
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The committee's mean, and with `return_std` the root of the total variance."""
        inputs = self._inputs(X)
        if not return_std:
            return self._means(inputs).mean(0)
        answer = self._predict(inputs)
        return answer.mean, answer.std

    def predict_variance(self, X: ArrayLike) -> pd.DataFrame:
        """`noise_variance` and `model_variance`, which sum to the total."""
        _, noise, model = self._predict(self._inputs(X))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"noise_variance": noise, "model_variance": model}, index=index)

    def _fit_pool(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> BootstrapPool | LikelihoodPool:
        rows, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        row_weights = weights_as_given(sample_weight, len(rows))
        kept = row_weights > 0
        group_numbers = _number_groups(groups, kept)
        rows, targets, row_weights = rows[kept], targets[kept].astype(float), row_weights[kept]
        settings = choose_settings(self.get_params(), *rows.shape)

        self.x_centre_, self.x_scale_ = centre_and_scale(rows, row_weights)
        self.y_centre_, self.y_scale_ = map(float, centre_and_scale(targets, row_weights))
        pool = (BootstrapPool if self.method == "bootstrap" else LikelihoodPool)(
            settings,
            as_inputs(rows, self.x_centre_, self.x_scale_).to(settings.device),
            as_tensor((targets[None] - self.y_centre_) / self.y_scale_).to(settings.device),
            as_tensor(row_weights[None] / row_weights.mean()).to(settings.device),
            group_numbers,
            check_random_state(self.random_state),
        )
        self.mean_weights_ = pool.mean_weights.cpu().numpy()
        self.alpha_ = pool.alpha.cpu().numpy().flatten()
        return pool

    def _inputs(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self, "variance_weights_")
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return as_inputs(rows, self.x_centre_, self.x_scale_)

    def _predict(self, inputs: Tensor) -> Prediction:
        roots = self.covariance_roots_
        delta = None if roots is None else self._delta(inputs, roots)
        return combine(self._means(inputs), self._noise(inputs), delta)

    def _means(self, inputs: Tensor) -> np.ndarray:
        standard = outputs(as_tensor(self.mean_weights_), inputs)
        return self.y_centre_ + self.y_scale_ * standard.numpy()

    def _noise(self, inputs: Tensor) -> np.ndarray:
        standard = noise_variance(outputs(as_tensor(self.variance_weights_), inputs))
        return self.y_scale_**2 * standard.numpy()

    def _delta(self, inputs: Tensor, roots: np.ndarray) -> np.ndarray:
        standard = model_variance(as_tensor(self.mean_weights_), inputs, as_tensor(roots))
        return self.y_scale_**2 * standard.numpy()


def _number_groups(groups: ArrayLike | None, kept: np.ndarray) -> np.ndarray:
    labels = np.arange(len(kept)) if groups is None else np.asarray(groups)
    column = one_per_row(labels, "groups", len(kept), gaps=True)
    return pd.factorize(column[kept], use_na_sentinel=False)[0]
