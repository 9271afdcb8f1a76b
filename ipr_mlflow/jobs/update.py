"""`update`: let a logged model follow its recent errors, and log it as a new one."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ipr_mlflow.conformal.metrics import METRICS, reliability_metrics
from ipr_mlflow.core.arguments import check_count
from ipr_mlflow.core.formats import counted, exact
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.monitoring.conditions import Condition
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.promotion.backtest import Backtest, replay
from ipr_mlflow.evaluation.promotion.gate import Decision, rivals_of
from ipr_mlflow.evaluation.promotion.gross_miss import gross_miss
from ipr_mlflow.evaluation.report.backtest import backtest_figure, backtest_summary
from ipr_mlflow.evaluation.targets import Target, rejoined, summed_up, targets_of, with_labels
from ipr_mlflow.jobs.job import Job, check_destination, running
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import pruning, records, registry, runs
from ipr_mlflow.tracking.promotion import Contest, Ruling
from ipr_mlflow.tracking.publishing import publish_changed
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.updates.updating import Intake

# What `fail_if` may name. It is checked up front, since a night without labels measures none.
WATCHED = ("alarm", "failed_periods", "true_mae", "unfamiliar_share", "moved_columns")
ESTIMATED = ("estimated_mae", "estimated_mae_lower", "estimated_mae_upper")
CONDITIONS = sorted({*METRICS, *WATCHED, *ESTIMATED, *(f"labels_{n}" for n in Intake._fields)})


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
    force: bool = False,
    alias: str | None = None,
    fail_if: str | Sequence[str] | None = None,
    prune: int | None = None,
    delete_files: bool = False,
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
    time, period : each row's date or number, or one for all, and a pandas frequency to replay by.
    ids : one for each row. A label with a known id replaces the earlier one. A model's timeline
        gives both the time and the ids.
    confidence_level : of the intervals that the backtest judges; by default the model's.
    register : the name for the new version; by default the one in `model_uri`.
    promote : give that version the alias, unless the backtest shows it to be clearly worse. If
        the new labels grossly miss what was served, as in another unit, no model is logged.
    force : with `promote`, accept such labels as a real change, and move the alias regardless.
    alias : by default the one in `model_uri`, or else "champion".
    fail_if : conditions on the new labels as they were served, such as "picp<0.2". Those that hold
        are the result's `failed`, and then no model is logged.
    prune : delete all but this many of the latest versions that `update` made. Those that have
        an alias or a stage stay, and so does each alias's previous version.
    delete_files : delete their files too, unless a version that this account can see uses them.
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
    _check_options(name, prune, promote=promote, force=force, delete_files=delete_files)
    conditions = Condition.parse_all(fail_if)
    check_destination(name, alias, promote=promote)
    stored = registry.fetch(model_uri)
    _check_known(conditions, stored.model)
    rows = stored.model.arrived(X, y, time=time, ids=ids).not_empty()
    if rows.time is None:
        raise InputError(
            "update replays the rows in order, so it needs time. Pass their dates: --time COL, or "
            "time= in Python."
        )
    contest = _contest(stored, name, alias) if name and promote else None
    level = stored.model.confidence_level if confidence_level is None else confidence_level

    with running("update", f"update on {records.data_name(source)}", source) as job:
        stored = job.uses(stored)
        job.reads(rows.X, rows.y, "updating")
        runs.log_params({"period": period, "confidence_level": level, "prune": prune})
        runs.log_params({"fail_if": ", ".join(each.text for each in conditions) or None})
        runs.log_params({"force": force or None, "delete_files": delete_files or None})
        backtests, misses = {}, []
        for target, own in with_labels(stored.model, rows):
            learning = replace(target, model=copy.copy(target.model))
            backtests[learning] = backtest = replay(learning.model, own, level, period)
            if promote and (miss := gross_miss(target.model, backtest)):
                misses.append(target.finds(miss))
        updated = rejoined(stored.model, list(backtests))
        failures = _failures(conditions, stored.model, backtests)
        objections = [*failures.values(), *([] if force else map(str, misses))]
        found = [
            line
            for target, backtest in backtests.items()
            for line in target.says(backtest_summary(backtest, learned=not objections))
        ]
        decide = partial(_decided, updated, backtests)

        made: dict[str, Any] = {"model_uri": stored.uri}
        ruling, new_id = Ruling(), None
        headline = [f"Nothing is new, so {stored.uri} stays as it is."]
        if objections:
            stays = f"No version was made, and {stored.uri} stays as it is."
            headline = [*objections, stays]
            ruling = Ruling("refused", stays, objections) if promote else ruling
        elif any(backtest.intake.learned for backtest in backtests.values()):
            note = f"Updated from {stored.pinned_uri}. Its predictions are the same."
            origin = f"These figures are from a backtest on the new labels of {job.data_name}."
            tested = summed_up({target: own.metrics for target, own in backtests.items()})
            changed = replace(stored, model=updated)
            new = publish_changed(changed, "updated", [note], [origin, *found], tested)
            new = new.register(name, {pruning.UPDATED_FROM: stored.pinned_uri}) if name else new
            made, new_id = {"model_uri": new.uri, "version": new.version}, new.model_id
            if contest and force:
                overruled = [miss.sentence for miss in misses]
                try:
                    decision = decide(contest.champion)
                except InputError:  # force needs no champion that can be scored
                    decision = decide(None)
                ruling = contest.force(job.run_id, str(new.version), decision, overruled)
            elif contest:
                # A champion that arrives meanwhile may be a new fit, which these rows cannot judge.
                ruling = contest.decide(job.run_id, str(new.version), decide, rounds=1)
            headline = ruling.lines or [f"The updated model is {new.uri}."]
        made["metrics"] = _log_backtests(job, backtests, level, new_id)
        made["failed"] = list(failures) if conditions else None

        if name and prune and not objections:
            found += _pruned(name, prune, delete_files=delete_files)
        return job.finish([*headline, *found], **made, **ruling.fields)


def _check_options(
    name: str | None, prune: int | None, *, promote: bool, force: bool, delete_files: bool
) -> None:
    if prune is not None and not (check_count(prune, "prune") and name):
        raise InputError(
            "prune is how many registered versions to keep, so it needs a number of 1 or more, "
            "and a registered model or register."
        )
    if delete_files and prune is None:
        raise InputError("delete_files deletes the files of pruned versions. Add prune.")
    if force and not promote:
        raise InputError("force overrules the checks of promote. Add that, or leave force out.")


def _check_known(conditions: list[Condition], model: ReliabilityRegressor) -> None:
    known = {*CONDITIONS, *(each.key(name) for each in targets_of(model) for name in CONDITIONS)}
    for condition in conditions:
        if condition.metric not in known:
            raise InputError(
                f"fail_if names {condition.metric!r}, but the metrics are {', '.join(CONDITIONS)}."
            )


def _failures(
    conditions: list[Condition], model: ReliabilityRegressor, backtests: Mapping[Target, Backtest]
) -> dict[str, str]:
    """Each condition that holds of the new labels as `model` served them, with a sentence."""
    if not conditions:
        return {}
    served = {target.name: target.model for target in targets_of(model)}
    metrics = summed_up(
        {each: _as_served(served[each.name], own) for each, own in backtests.items()}
    )
    if len(backtests) < len(served) or not all(len(own.rows) for own in backtests.values()):
        conditions = [each for each in conditions if each.metric in metrics]  # a quiet night
    return {
        each.text: f"Failed: {each.text} holds, since {name} is "
        f"{exact(metrics[name], 3)} on the new labels as they were served."
        for each in conditions
        if (name := each.met_by(metrics))
    }


def _as_served(model: ReliabilityRegressor, backtest: Backtest) -> dict[str, float]:
    rows, level = backtest.rows, backtest.confidence_level
    if not len(rows):
        return backtest.counts
    with warnings.catch_warnings(action="ignore"):  # the update has given them
        watched = watch(model, rows.X, rows.y, time=rows.time, confidence_level=level)
    scored = reliability_metrics(rows.target, backtest.unchanged, level)
    return backtest.counts | scored | watched.metrics


def _decided(
    updated: ReliabilityRegressor,
    backtests: Mapping[Target, Backtest],
    champion: ReliabilityRegressor | None,
) -> Decision:
    rivals = rivals_of(updated, champion)
    return Decision.joined({each: own.decide(rivals[each.name]) for each, own in backtests.items()})


def _contest(stored: Stored, name: str, alias: str) -> Contest:
    """Where the champion is the model that is updated, there is no other to compare with."""
    by_alias = stored.uri == f"models:/{name}@{alias}"
    held_by = stored.version if by_alias else registry.version_with(name, alias)
    is_champion = stored.pinned_uri == f"models:/{name}/{held_by}"
    return Contest(name, alias, held_by, None) if is_champion else Contest.open(name, alias)


def _log_backtests(
    job: Job, backtests: Mapping[Target, Backtest], level: float, new_id: str | None
) -> dict[str, float]:
    """The old model gets the metrics without the update, and the new one the others."""
    updated = summed_up({target: own.metrics | own.counts for target, own in backtests.items()})
    metrics = replace(job, model_id=new_id).log_metrics(updated | {"confidence_level": level})
    for target, backtest in backtests.items():
        if len(backtest.rows):
            periods = backtest.periods
            job.log_periods(periods, list(periods.columns.drop(["period", "rows"])), target)
            runs.log_figure(backtest_figure(backtest), target.key("figures/backtest.png"))
    unchanged = summed_up({target: own.metrics_without for target, own in backtests.items()})
    return metrics | job.log_metrics(unchanged)


def _pruned(name: str, n_kept: int, *, delete_files: bool) -> list[str]:
    deleted = pruning.prune(name, n_kept, delete_files=delete_files)
    return [f"Pruned {counted(len(deleted), 'versions')} that update had made."] if deleted else []
