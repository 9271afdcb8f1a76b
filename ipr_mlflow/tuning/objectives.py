"""The held-out losses that tuning minimises."""

from collections.abc import Callable, Iterator

import numpy as np

from ipr_mlflow.core.calibration import Calibration
from ipr_mlflow.core.folds import Split
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners import NETWORKS, Learner
from ipr_mlflow.reliability.base import Evidence, Method
from ipr_mlflow.tuning.search import Objective, Params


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


def method_objective(make: Callable[[Params], Method], evidence: Evidence) -> Objective:
    """`reliability_rmse` of the method's own held-out estimates."""

    def losses(params: Params) -> Iterator[float]:
        rows, estimate = evidence.held_out, make(params).fit(evidence)
        expected = Calibration(rows, estimate, None, relative=False).expected_error(estimate)
        yield float(np.average((expected - rows.error) ** 2, weights=rows.sample_weight)) ** 0.5

    return losses
