"""The held-out losses that tuning minimises."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.stats import norm

from ipr_mlflow.columns.folds import Split
from ipr_mlflow.conformal.calibration import Calibration
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.core.progress import listening
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.threads import side_by_side
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import NETWORKS, Learner, weighed_on_other_folds
from ipr_mlflow.reliability.base import Evidence, Method
from ipr_mlflow.tuning.search import Loss, Objective, Params

OBJECTIVES = ("reliability_rmse", "interval_score", "crps")
DEFAULT_OBJECTIVE = OBJECTIVES[0]
N_BUNDLES = 30  # of neighbouring blocks, over which a loss's noise is measured


def learner_objective(
    make: Callable[[Params], Learner], rows: Rows, splits: list[Split]
) -> Objective:
    """Held-out RMSE; for a variance network, the CRPS of its normal distribution.

    A likelihood would reward a variance near 0 without limit wherever targets are tied.
    """

    def losses(params: Params) -> Iterator[float]:
        learner, loss, weight = make(params), np.zeros(len(rows)), np.zeros(len(rows))
        for train, test in splits:
            model, held = learner.fit(rows[train]), rows[test]
            held = held.but(prediction=model.predict(held))
            loss[test], weight[test] = held.error**2, held.weight_or_ones
            if learner.name in NETWORKS:
                loss[test] = normal_crps(held.error, model.predict_std(held))
            if weight.any():
                yield _mean(loss, weight, rows.blocks, root=learner.name not in NETWORKS)

    return losses


class BlendFolds:
    """A blend for each split. Only its trees have parameters, so the rest is fitted once."""

    def __init__(self, blend: Learner, rows: Rows, splits: list[Split], n_jobs: int | None) -> None:
        self.blend, self.rows, self.splits, self.n_jobs = blend, rows, splits, n_jobs

    def models(self, params: Params) -> list[Learner]:
        """With these parameters, each weighed on the other splits' errors."""
        known, models = self.blend.hyperparameters, self._members
        changed = {name: value for name, value in params.items() if known.get(name, value) != value}
        if changed:
            pairs = [*zip(models, self._training_rows, strict=True)]
            with listening(None):  # a trial counts as one step
                models = side_by_side(
                    lambda pair: pair[0].with_trees(changed, pair[1]), pairs, self.n_jobs, "folds"
                )
        return weighed_on_other_folds(models, self.rows, self.splits)

    def losses(self, params: Params) -> Iterator[float]:
        """An `Objective`: the whole blend's held-out RMSE."""
        loss, weight = np.zeros((2, len(self.rows)))
        for model, (_, test) in zip(self.models(params), self.splits, strict=True):
            held = model.predicted(self.rows[test])
            loss[test], weight[test] = held.error**2, held.weight_or_ones
        yield _mean(loss, weight, self.rows.blocks, root=True)

    @cached_property
    def _training_rows(self) -> list[Rows]:
        return [self.rows[train] for train, _ in self.splits]

    @cached_property
    def _members(self) -> list[Learner]:
        with listening(None):
            return side_by_side(self.blend.fit_members, self._training_rows, self.n_jobs, "folds")


def normal_crps(error: np.ndarray, std: np.ndarray) -> np.ndarray:
    """The closed form of Gneiting and others (2005)."""
    z = error / (std + 1e-100)
    return error * (2 * norm.cdf(z) - 1) + std * (2 * norm.pdf(z) - np.pi**-0.5)


def learner_loss_name(learner: Learner) -> str:
    return "crps" if learner.name in NETWORKS else "outcome_rmse"


def check_objective(name: str) -> None:
    if name not in OBJECTIVES:
        raise InputError(f"objective must be one of {list(OBJECTIVES)}, got {name!r}.")


def method_objective(
    make: Callable[[Params], Method],
    evidence: Evidence,
    name: str = DEFAULT_OBJECTIVE,
    confidence_level: float = 0.95,
) -> Objective:
    """One of `OBJECTIVES`, for the method's own held-out estimates once they are calibrated."""

    def losses(params: Params) -> Iterator[float]:
        rows, estimate = evidence.held_out, make(params).cross_estimate(evidence)
        calibration = Calibration(rows, estimate, None, relative=False)
        if name == "reliability_rmse":
            squares = (calibration.stage_2_error(estimate) - rows.error) ** 2
            yield _mean(squares, rows.weight_or_ones, rows.blocks, root=True)
            return
        distribution = calibration.distribution(estimate)
        if name == "crps":
            scores = distribution.crps(rows.target)
        else:
            lower, upper = distribution.interval(confidence_level).to_numpy().T
            scores = interval_scores(rows.target, lower, upper, confidence_level)
        yield _mean(np.asarray(scores), rows.weight_or_ones, rows.blocks)

    return losses


def _mean(loss: np.ndarray, weight: np.ndarray, blocks: np.ndarray, *, root: bool = False) -> Loss:
    counted = weight > 0
    numbers, block = np.unique(blocks[counted], return_inverse=True)
    bundle = ((block + 0.5) * min(N_BUNDLES / len(numbers), 1)).astype(int)
    sums = np.bincount(bundle, loss[counted] * weight[counted])
    mean = sums.sum() / weight.sum()
    return Loss.from_bundles(mean**0.5 if root else mean, sums)
