"""Many committees drawn from one pool of networks, as the coverage study needs them."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ipr_mlflow.networks.committee import Prediction, combine
from ipr_mlflow.networks.estimator import VarianceNetwork
from ipr_mlflow.networks.pool import BootstrapPool
from ipr_mlflow.networks.settings import CHOICES


class PoolAnswers(NamedTuple):
    """What a pool says under one Hessian. The bootstrap has none, and no lone members."""

    hessian: str | None
    committees: list[Prediction]
    members: list[Prediction]
    n_indefinite: int
    fit_seconds: float


class CommitteeSampler(VarianceNetwork):
    """A variance network whose `n_members` are a pool to draw committees from."""

    def sample(
        self, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, committees: np.ndarray
    ) -> Iterator[PoolAnswers]:
        """Fit once, and let each committee, a row of member numbers, predict `X_test`."""
        started = time.process_time()
        pool = self._fit_pool(X, y, sample_weight=None, groups=None)
        variance_weights = (
            pool.fit_noise(committees) if isinstance(pool, BootstrapPool) else pool.variance_weights
        )
        seconds = time.process_time() - started

        self.variance_weights_ = variance_weights.cpu().numpy()
        inputs = self._inputs(X_test)
        means, noise = self._means(inputs), self._noise(inputs)
        if isinstance(pool, BootstrapPool):
            answers = [
                combine(means[members], noise[[number]], None)
                for number, members in enumerate(committees)
            ]
            yield PoolAnswers(None, answers, [], 0, seconds)
            return
        for hessian in CHOICES["hessian"]:
            roots, n_indefinite = pool.covariance_roots(hessian)
            delta = self._delta(inputs, roots.cpu().numpy())
            answers = [combine(means[each], noise[each], delta[each]) for each in committees]
            alone = list(map(Prediction, means, noise, delta))
            yield PoolAnswers(hessian, answers, alone, n_indefinite, seconds)
