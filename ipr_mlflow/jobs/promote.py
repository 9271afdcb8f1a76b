"""`promote`: move an alias to a version that passes its checks."""

from typing import Any

from ipr_mlflow.assessment.gate import check_promotion
from ipr_mlflow.tracking import records, registry, runs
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
    source: str | None = None,
) -> Result:
    """Give a version the alias if, on these labelled rows and beyond sampling range, its coverage
    is not below the level and its interval score no worse than the current holder's.

    The result's `promoted` says whether it did.
    """
    registry.check_names(name, alias)
    stored = registry.fetch(f"models:/{name}/{version}")
    with runs.job_run("promote", f"promote {name} {version}") as run_id:
        records.log_data(X, y, source, "promotion")
        decision = check_promotion(
            stored.model,
            registry.load_holder(name, alias),
            X,
            y,
            confidence_level=confidence_level,
            time=time,
            groups=groups,
        )
        level = {"confidence_level": decision.confidence_level}
        runs.log_params({"model_uri": stored.uri, "alias": alias, "promoted": decision.passed})
        runs.log_params(level)
        metrics = runs.log_metrics(run_id, decision.metrics | level, stored.model_id)
        summary = registry.apply_decision(name, str(version), alias, decision)
    return Result(
        run_id, stored.uri, metrics, summary, str(version), decision.passed, decision.reasons
    )
