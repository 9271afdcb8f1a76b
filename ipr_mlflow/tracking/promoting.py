"""`promote`: move an alias to a version that passes its checks."""

from typing import Any

from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.studies.gate import Decision, check_promotion
from ipr_mlflow.studies.labelled import Labelled
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.flavor import load_model
from ipr_mlflow.tracking.runs import Result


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
    rows = Labelled.of(X, y, groups=groups, time=time)
    with runs.job_run("promote", f"promote {name} {version}") as run_id:
        records.log_data(rows.X, rows.y, source, "promotion")
        decision, summary = pass_through_gate(
            stored.model, rows, name, str(version), alias, confidence_level
        )
        level = {"confidence_level": decision.confidence_level}
        runs.log_params({"model_uri": stored.uri, "alias": alias, "promoted": decision.passed})
        runs.log_params(level)
        metrics = runs.log_metrics(run_id, decision.metrics | level, stored.model_id)
    return Result(
        run_id, stored.uri, metrics, summary, str(version), decision.passed, decision.reasons
    )


def pass_through_gate(
    model: ReliabilityRegressor,
    rows: Labelled,
    name: str,
    version: str,
    alias: str,
    confidence_level: float | None = None,
) -> tuple[Decision, list[str]]:
    """Judge `model` against the alias's holder, and apply the decision to `version`."""
    held_by = registry.holder_of(name, alias)
    holder = held_by and load_model(f"models:/{name}/{held_by}")
    decision = check_promotion(
        model,
        holder or None,
        rows.X,
        rows.y,
        confidence_level=confidence_level,
        time=rows.time,
        groups=rows.groups,
    )
    return decision, registry.apply_decision(name, version, alias, decision)
