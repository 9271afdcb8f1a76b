"""`train`: tune, fit, test and log a model as one run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from ipr_mlflow.assessment.gate import check_promotion
from ipr_mlflow.assessment.holdout import share_since, split_off_test, train_and_test
from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.report.wording import headline_metrics, verdict
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.flavor import log_model, source_of
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.tracking.storage import serialise

TEST_SHARE = 0.2


def train(
    model: ReliabilityRegressor,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    outcome_data: tuple[Any, Any] | None = None,
    test: tuple[Any, Any] | Labelled | None = None,
    test_share: float | None = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    storage: Any = None,
    refit: bool = False,
    register: str | None = None,
    promote: bool = False,
    alias: str = registry.DEFAULT_ALIAS,
    allow_pickle: bool = False,
    source: str | None = None,
    notes: Sequence[str] = (),
) -> Result:
    """Tune and fit `model`, judge it on test rows, and log it with its metrics and report.

    Parameters
    ----------
    groups, time, sample_weight, outcome_data : as in `fit`.
    by : one value per row, by which the report splits its results.
    test, test_share : the pair (X, y) to test on, or else the share of rows to set aside: 0.2,
        or with `promote` and `time` at most the rows that are newer than the holder.
    n_trials, timeout, storage : as in `tune`; `n_trials=0` does not tune.
    refit : log a model fitted on every row, in place of the one that was tested.
    register : the name under which to register the model.
    promote : give the new version `alias` if the tested model passes the checks of `promote`.
    source, notes : where the rows came from, and lines for the top of the report.
    """
    if promote and not register:
        raise InputError("promote moves an alias in the registry, so it needs register too.")
    registry.check_names(register, alias)
    serialise(model, allow_pickle=allow_pickle)  # so that a refusal comes before the work
    rows = Labelled.of(X, y, groups=groups, time=time, sample_weight=sample_weight, by=by)
    holder = registry.load_holder(register, alias) if register and promote else None
    if test is None:
        share = _usual_share(rows, holder) if test_share is None else test_share
        everything, (rows, test) = rows, split_off_test(rows, share, model.random_state)
    else:
        test = test if isinstance(test, Labelled) else Labelled.of(*test)
        everything = rows + test
    if refit:
        _check_refit(rows, everything)

    attached, name = source_of(model), records.data_name(source)
    links = attached.links if attached else {}
    stages = [stage for stage in (model.outcome, model.reliability) if isinstance(stage, str)]
    with runs.job_run("attach" if attached else "train", " ".join([name, *stages])) as run_id:
        runs.set_tags(links)
        records.log_data(rows.X, rows.y, source, "training")
        records.log_data(test.X, test.y, source, "testing")
        tuning = {"n_trials": n_trials, "timeout": timeout, "storage": storage, "progress": True}
        trained = train_and_test(model, rows, test, outcome_data, **tuning)
        tested = logged = trained.model
        notes = [
            f"Fitted on {len(rows):,} rows of {name} and tested on {len(test):,} others.",
            *notes,
            *records.warn_if_seen(tested, test.X, test.y),
        ]
        if refit:
            options = everything.fit_options | {"outcome_data": outcome_data}
            logged = clone(tested).fit(everything.X, everything.y, **options)
            notes.append("The logged model was refitted on every row after this test.")

        sizes = {"train_rows": len(rows), "test_rows": len(test), "refit": refit}
        runs.log_params(records.model_params(tested) | sizes | {"target": tested.target_name_})
        info = log_model(logged, allow_pickle=allow_pickle)
        records.log_trials(run_id, trained.trials)
        title = f"Reliability of {register or name}"
        metrics = records.log_assessment(run_id, trained.assessment, info.model_id, title, notes)
        summary = [*notes, *verdict(trained.assessment), "", *headline_metrics(metrics), ""]
        result = Result(run_id, info.model_uri, metrics)
        if register:
            # Last of all, so that a run that fails leaves nothing in the registry.
            version = registry.register(info.model_uri, register, links)
            result = replace(result, model_uri=f"models:/{register}/{version}", version=version)
            summary.append(f"Registered as version {version} of {register}.")
            if promote:
                decision = check_promotion(
                    tested, holder, test.X, test.y, time=test.time, groups=test.groups
                )
                result = replace(result, promoted=decision.passed, reasons=decision.reasons)
                summary += registry.apply_decision(register, version, alias, decision)
        advice = runs.viewing_advice(run_id) + registry.serving_advice(str(result.model_uri))
        return replace(result, summary=summary + advice)


def _usual_share(rows: Labelled, holder: ReliabilityRegressor | None) -> float:
    """A candidate that lacked recent rows which the holder has seen would lose to it unfairly."""
    if holder is None or rows.time is None:
        return TEST_SHARE
    return min(share_since(holder, rows), TEST_SHARE) or TEST_SHARE


def _check_refit(rows: Labelled, everything: Labelled) -> None:
    for role, values in rows.fit_options.items():
        if values is not None and everything.fit_options[role] is None:
            raise InputError(f"refit needs {role} for the test rows too. Use test_share instead.")
