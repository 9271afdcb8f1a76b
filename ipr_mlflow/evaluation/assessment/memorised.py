"""Notice that a model may have been trained on the very rows that should show its errors."""

from typing import Any

from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.formats import number
from ipr_mlflow.learners import make_learner
from ipr_mlflow.reliability.base import gather_evidence

MIN_ROWS, MAX_ROWS = 100, 10_000
SUSPICIOUS_RATIO = 0.55  # forests and boosted trees score about 0.4 on their own training rows


def memorisation_warning(outcome: Any, labelled: Labelled) -> str | None:
    """A sentence, if the model does far better on these rows than fresh models can."""
    if len(labelled) < MIN_ROWS:
        return None
    rows = (
        Reader(labelled.X, keep_table=True)
        .rows(Labelled.checked(labelled.X, labelled.y))
        .sample(MAX_ROWS, 0)
    )

    def mean_error(choice: Any) -> float:
        learner = make_learner(choice, "outcome", None, 0)
        return float(gather_evidence(learner, rows, k_folds(rows.blocks, 4)).held_out.error.mean())

    own, fresh = mean_error(outcome), min(mean_error("lr"), mean_error("xgb"))
    if own >= SUSPICIOUS_RATIO * fresh:
        return None
    return (
        f"These rows look like the model's own training rows: its mean error on them is "
        f"{number(own)}, where fresh models reach {number(fresh)}. If it has seen them, the "
        "intervals will be too narrow. Pass its training rows as outcome data, to be sure."
    )
