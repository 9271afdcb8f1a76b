"""`update`: let a logged model follow its recent errors, and log it as a new one."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.core.arguments import check_count
from ipr_mlflow.core.formats import counted, exact
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.monitoring.conditions import Condition
from ipr_mlflow.evaluation.monitoring.periods import as_logged
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.promotion.backtest import Backtest, replay
from ipr_mlflow.evaluation.report.backtest import backtest_figure, backtest_summary
from ipr_mlflow.jobs.preamble import check_destination, run_on_model
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import pruning, registry, runs
from ipr_mlflow.tracking.promotion import Contest
from ipr_mlflow.tracking.publishing import publish_changed
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


def update(
    model_uri: str | Stored,
    X: Any,
    y: Any,
    *,
    time: Any = None,
    ids: Any = None,
    period: str | None = None,
    confidence_level: float | None = None,
    register: str | None = None,
    promote: bool = False,
    alias: str | None = None,
    fail_if: str | Sequence[str] | None = None,
    prune: int | None = None,
    source: str | None = None,
) -> Result:
    """Update a model with labelled rows, and log the result as a new model.

    The run's metrics are a backtest, which judges each period before it learns from it. They
    stand beside `picp_without_update` and `interval_score_without_update`. Labels that the model
    already has are skipped, and if none is new, no model is logged.

    Parameters
    ----------
    model_uri : such as "models:/prices@champion". That model stays as it is.
    X, y : the rows and their targets.
    time, period : each row's date or number, and a pandas frequency to replay by.
    ids : one for each row. A label with a known id replaces the earlier one. A model's timeline
        gives both the time and the ids.
    confidence_level : of the intervals that the backtest judges; by default the model's.
    register : the name for the new version; by default the one in `model_uri`.
    promote : give that version the alias, unless the backtest shows it to be clearly worse.
    alias : by default the one in `model_uri`, or else "champion".
    fail_if : conditions on the new labels as they were served, such as "picp<0.2". Those that hold
        are the result's `failed`, and then no model is logged.
    prune : delete all but this many of the latest versions that `update` made, with their files.
        Those that have an alias stay, and so does each alias's previous version.
    source : where the rows came from.

    Examples
    --------
    >>> import numpy as np
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant", random_state=0)
    >>> uri = ipr_mlflow.log_model(model.fit(*friedman(500, random_state=0))).model_uri
    >>> X, y = friedman(500, random_state=1)
    >>> metrics = ipr_mlflow.update(uri, X, y + 10, time=np.arange(500) // 50).metrics
    >>> metrics["picp_without_update"] < 0.2 < 0.8 < metrics["picp"]
    True
    """
    uri = model_uri.uri if isinstance(model_uri, Stored) else str(model_uri)
    name = register or registry.name_in(uri)
    alias = alias or registry.alias_in(uri) or registry.DEFAULT_ALIAS
    if prune is not None and not (check_count(prune, "prune") and name):
        raise InputError(
            "prune is how many registered versions to keep, so it needs a number of 1 or more, "
            "and a registered model or register."
        )
    conditions = Condition.all_of(fail_if)
    check_destination(name, alias, promote=promote)
    stored = registry.fetch(model_uri)
    if time is None and not stored.model.timeline_:
        raise InputError("update replays the rows in order, so it needs time. Pass their dates.")
    rows = stored.model.arrived(X, y, time=time, ids=ids).not_empty()
    contest = _contest(stored, name, alias) if name and promote else None
    level = stored.model.confidence_level if confidence_level is None else confidence_level

    with run_on_model("update", stored, rows.X, rows.y, source) as (run_id, stored):
        runs.log_params({"period": period, "confidence_level": level, "prune": prune})
        runs.log_params({"fail_if": ", ".join(each.text for each in conditions) or None})
        updated = copy.copy(stored.model)
        backtest = replay(updated, rows, level, period)
        failures = _failures(conditions, stored.model, backtest)
        found = backtest_summary(backtest, learned=not failures)
        result = Result(run_id, stored.uri, failed=list(failures) if conditions else None)
        new = None
        if backtest.intake.learned and not failures:
            note = f"Updated from {stored.pinned_uri}. Its predictions are the same."
            new = publish_changed(replace(stored, model=updated), [note], found, backtest.metrics)
        metrics = _log_backtest(run_id, backtest, new.model_id if new else None, stored.model_id)

        headline = [f"Nothing is new, so {stored.uri} stays as it is."]
        if failures:
            headline = [
                *failures.values(),
                f"No version was made, and {stored.uri} stays as it is.",
            ]
            result = replace(result, promoted=False if promote else None)
        if new:
            new = new.register(name, {pruning.UPDATED_FROM: stored.pinned_uri}) if name else new
            result = replace(result, model_uri=new.uri, version=new.version)
            headline = [f"The updated model is {new.uri}."]
        if contest and result.version:
            # A champion that arrives meanwhile may be a new fit, which these rows cannot judge.
            decision, lines = contest.decide(run_id, result.version, backtest.decide, rounds=1)
            result = replace(result, promoted=decision.passed, reasons=decision.reasons)
            headline = lines
        if name and prune and not failures and (deleted := pruning.prune(name, prune)):
            found.append(f"Pruned {counted(len(deleted), 'versions')} that update had made.")
        runs.describe(run_id, [*headline, *found])
        summary = [*found, *headline, "", *runs.viewing_advice(run_id)]
        return replace(result, metrics=metrics, summary=summary)


def _failures(
    conditions: list[Condition], model: ReliabilityRegressor, backtest: Backtest
) -> dict[str, str]:
    """Each condition that holds of the new labels as `model` served them, with a sentence."""
    rows, level, metrics = backtest.rows, backtest.confidence_level, backtest.counts
    if not len(rows):  # a quiet night is no mistake
        conditions = [each for each in conditions if each.metric in metrics]
    elif conditions:
        metrics |= reliability_metrics(rows.target, backtest.unchanged, level)
        with warnings.catch_warnings(action="ignore"):  # the update has given them
            metrics |= watch(model, rows.X, rows.y, time=rows.time, confidence_level=level).metrics
    return {
        each.text: f"Failed: {each.text} holds, since {each.metric} is "
        f"{exact(metrics[each.metric], 3)} on the new labels as they were served."
        for each in conditions
        if each.holds(metrics)
    }


def _contest(stored: Stored, name: str, alias: str) -> Contest:
    """Where the champion is the model that is updated, there is no other to compare with."""
    by_alias = stored.uri == f"models:/{name}@{alias}"
    held_by = stored.version if by_alias else registry.version_with(name, alias)
    is_champion = stored.pinned_uri == f"models:/{name}/{held_by}"
    return Contest(name, alias, held_by, None) if is_champion else Contest.open(name, alias)


def _log_backtest(
    run_id: str, backtest: Backtest, new_id: str | None, old_id: str | None
) -> dict[str, float]:
    own = backtest.metrics | backtest.counts | {"confidence_level": backtest.confidence_level}
    metrics = runs.log_metrics(run_id, own, new_id)
    if len(backtest.rows):
        periods = backtest.periods
        series = periods.drop(columns=["period", "rows"]).add_prefix("period/")
        runs.log_series(run_id, dict(series.items()), new_id)
        runs.log_table(as_logged(periods), "periods.json")
        runs.log_figure(backtest_figure(backtest), "figures/backtest.png")
    return metrics | runs.log_metrics(run_id, backtest.metrics_without, old_id)
