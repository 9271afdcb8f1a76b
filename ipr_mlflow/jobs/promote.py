"""`promote`: move an alias to a version that passes its checks."""

from functools import partial
from typing import Any

from ipr_mlflow.jobs.preamble import run_on_model
from ipr_mlflow.promotion.gate import check_promotion
from ipr_mlflow.tracking import registry, runs
from ipr_mlflow.tracking.promotion import Contest
from ipr_mlflow.tracking.result import Result


def promote(
    name: str,
    version: int | str,
    X: Any,
    y: Any,
    *,
    alias: str = registry.DEFAULT_ALIAS,
    confidence_level: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    source: str | None = None,
) -> Result:
    """Give a version the alias, unless labelled rows show that it should not have it.

    It is refused if, beyond sampling range, its coverage is below the level or its interval score
    worse than the current champion's. The result's `promoted` and `reasons` say what happened.

    Parameters
    ----------
    name, version : the registered model, and a version's number or "latest".
    X, y : labelled rows. Those that the version or the champion has seen are left out.
    alias : the alias to move.
    confidence_level : the level at which both are judged; by default the version's own.
    groups, time : rows that err together, which sampling ranges must keep together.
    sample_weight : weighs coverage and the interval score.
    source : where the rows came from.

    Examples
    --------
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant", random_state=0)
    >>> model = model.fit(*friedman(500, random_state=0))
    >>> _ = ipr_mlflow.log_model(model, registered_model_name="yields")
    >>> ipr_mlflow.promote("yields", "latest", *friedman(200, random_state=1)).promoted
    True
    """
    registry.check_names(name, alias)
    version = registry.version_number(name, version)
    stored = registry.fetch(f"models:/{name}/{version}")
    run_name = f"promote {name} {version}"
    with run_on_model("promote", stored, X, y, source, run_name) as (run_id, stored):
        options = {"time": time, "groups": groups, "sample_weight": sample_weight}
        judge = partial(
            check_promotion, stored.model, X=X, y=y, confidence_level=confidence_level, **options
        )
        decision, summary = Contest.open(name, alias).decide(run_id, version, judge)
        level = {"confidence_level": decision.confidence_level}
        runs.log_params({"alias": alias, "promoted": decision.passed})
        runs.log_params(level)
        metrics = runs.log_metrics(run_id, decision.metrics | level, stored.model_id)
        runs.describe(run_id, summary)
    return Result(run_id, stored.uri, metrics, summary, version, decision.passed, decision.reasons)
