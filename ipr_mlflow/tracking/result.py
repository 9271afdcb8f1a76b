"""What every job returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Result:
    """What a job did. `summary` says it in words.

    Examples
    --------
    >>> from ipr_mlflow import ReliabilityRegressor, train
    >>> from ipr_mlflow.data import friedman
    >>> result = train(ReliabilityRegressor("lr", "lr"), *friedman(300), n_trials=0)
    >>> result.summary[0]
    'Fitted on 240 rows of table and tested on 60 others.'
    """

    run_id: str | None = None
    model_uri: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    version: str | None = None  # in the registry
    promoted: bool | None = None
    reasons: list[str] | None = None  # for or against promotion
    failed: list[str] | None = None  # the user's conditions of failure that hold: exit status 1
