"""`promote`: move an alias to a version that passes its checks."""

from typing import Any

from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.promotion.gate import Decision, check_promotion
from ipr_mlflow.jobs.job import running
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import registry, runs
from ipr_mlflow.tracking.previous import version_named
from ipr_mlflow.tracking.promotion import Contest
from ipr_mlflow.tracking.result import Result


def promote(
    name: str,
    version: int | str,
    X: Any = None,
    y: Any = None,
    *,
    force: bool = False,
    alias: str = registry.DEFAULT_ALIAS,
    confidence_level: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    source: str | None = None,
) -> Result:
    """Give a version the alias, unless labelled rows show that it should not have it.

    It is refused if, beyond chance, its coverage is below the level, or its interval score or its
    prediction is worse than the champion's. The result's `promoted` and `reasons` say what
    happened.

    Parameters
    ----------
    name, version : the registered model, and a version's number, "latest", or "previous" for the
        version that had the alias just before the champion.
    X, y : labelled rows. Those that the version or the champion has seen are left out.
    force : move the alias whatever the gate says, and record that. It needs no rows.
    alias : the alias to move.
    confidence_level : the level at which both are judged; by default the version's own.
    groups, time : rows that err together, which confidence intervals must keep together.
    sample_weight : weighs every comparison.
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
    if (X is None or y is None) and not force:
        raise InputError(
            "promote needs labelled rows to judge the version on. Pass them, or move the alias "
            "unchecked with force=True, or --force."
        )
    version = version_named(name, version, alias)
    if X is None or y is None:
        return _force_unchecked(name, version, alias)

    stored = registry.fetch(f"models:/{name}/{version}")
    per_row = {"time": time, "groups": groups, "sample_weight": sample_weight}
    rows = stored.model.labelled(X, y, **per_row)

    def judge(champion: ReliabilityRegressor | None) -> Decision:
        return check_promotion(stored.model, champion, rows, confidence_level=confidence_level)

    with running("promote", f"promote {name} {version}", source) as job:
        job.uses(stored)
        job.tests_on(rows, "promotion")
        contest = Contest.open(name, alias)
        if force:
            ruling = contest.force(job.run_id, version, judge(contest.champion_against(version)))
        else:
            ruling = contest.decide(job.run_id, version, judge)
        assert ruling.decision
        level = {"confidence_level": ruling.decision.confidence_level}
        runs.log_params({"alias": alias, "promoted": ruling.promoted, "force": force or None})
        runs.log_params(level)
        metrics = job.log_metrics(ruling.decision.metrics | level)
        judged: dict[str, Any] = {"model_uri": stored.uri, "version": version, "metrics": metrics}
        return job.finish(ruling.lines, **judged, **ruling.fields)


def _force_unchecked(name: str, version: str, alias: str) -> Result:
    """Loads no model: a rollback must work when the champion does not, or to a plain model."""
    uri = f"models:/{name}/{version}"
    with running("promote", f"promote {name} {version}", None) as job:
        ruling = Contest(name, alias, held_by=None, champion=None).force(job.run_id, version, None)
        runs.log_params({"model_uri": uri, "alias": alias, "promoted": True, "force": True})
        return job.finish(ruling.lines, model_uri=uri, version=version, **ruling.fields)
