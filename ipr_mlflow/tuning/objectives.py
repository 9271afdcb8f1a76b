"""The held-out losses that tuning minimises."""

from collections.abc import Callable, Iterator

import numpy as np

from ipr_mlflow.columns.folds import Split
from ipr_mlflow.conformal.calibration import Calibration
from ipr_mlflow.conformal.metrics import interval_scores, rmse
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import NETWORKS, Learner
from ipr_mlflow.reliability.base import Evidence, Method
from ipr_mlflow.tuning.search import Objective, Params

OBJECTIVES = ("reliability_rmse", "interval_score", "crps")
DEFAULT_OBJECTIVE = OBJECTIVES[0]


def learner_objective(
    make: Callable[[Params], Learner], rows: Rows, splits: list[Split]
) -> Objective:
    """Held-out RMSE; for a variance network, the negative log-likelihood."""

    def losses(params: Params) -> Iterator[float]:
        learner, total, weight = make(params), 0.0, 0.0
        for train, test in splits:
            model, held = learner.fit(rows[train]), rows[test]
            held = held.but(prediction=model.predict(held))
            loss = held.error**2
            if learner.name in NETWORKS:
                variance = model.predict_std(held) ** 2 + 1e-300
                loss = (loss / variance + np.log(2 * np.pi * variance)) / 2
            total += float(loss @ held.weight_or_ones)
            weight += float(held.weight_or_ones.sum())
            if weight:
                yield total / weight if learner.name in NETWORKS else (total / weight) ** 0.5

    return losses


def learner_loss_name(learner: Learner) -> str:
    return "negative_log_likelihood" if learner.name in NETWORKS else "outcome_rmse"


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
        rows, estimate = evidence.held_out, make(params).fit(evidence)
        calibration = Calibration(rows, estimate, None, relative=False)
        if name == "reliability_rmse":
            yield rmse(calibration.expected_error(estimate), rows.error, rows.sample_weight)
            return
        distribution = calibration.distribution(estimate)
        if name == "crps":
            scores = distribution.crps(rows.target)
        else:
            lower, upper = distribution.interval(confidence_level).to_numpy().T
            scores = interval_scores(rows.target, lower, upper, confidence_level)
        yield float(np.average(scores, weights=rows.sample_weight))

    return losses
