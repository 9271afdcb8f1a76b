"""What a run records about its data, its model's settings and its assessment."""

import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.data.code_dataset_source import CodeDatasetSource
from mlflow.data.meta_dataset import MetaDataset

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.core.digest import digest
from ipr_mlflow.evaluation.finding import Finding
from ipr_mlflow.evaluation.report.examination import Examination, examine
from ipr_mlflow.evaluation.report.page import Heading
from ipr_mlflow.evaluation.report.tuning import loss_in_words, tuning_figure, tuning_summary
from ipr_mlflow.evaluation.targets import targets_of
from ipr_mlflow.learners import LEARNERS, OUTCOMES, Stage, blend_weights
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.serving.source import source_of
from ipr_mlflow.tracking import banners, cautions, uris
from ipr_mlflow.tracking.links import HAS_REPORT, REPORT, TEST_ROWS
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.runs import Dataset, log_params, log_series

STAGES: tuple[Stage, ...] = ("outcome", "reliability")


def data_name(source: str | None) -> str:
    return Path(source or "table").name.removesuffix(".gz").rsplit(".", 1)[0]


def log_data(X: Any, y: Any, source: str | None, context: str) -> Dataset:
    """The rows' name, origin and digest; never the rows themselves."""
    origin = CodeDatasetSource({"source": source or "memory", "rows": str(len(X))})
    dataset = MetaDataset(origin, data_name(source), digest(as_table(X), y))
    mlflow.log_input(dataset, context)
    return Dataset(dataset.name, dataset.digest)


def tag_test_rows(rows: Labelled, data: str) -> None:
    """Rows are known by their targets, so runs that use other columns of them still match."""
    mlflow.set_tag(
        TEST_ROWS, f"{digest(np.sort(rows.target, axis=0))[:6]}: {len(rows):,} of {data}"
    )


def log_csv(table: pd.DataFrame, file: str) -> None:
    mlflow.log_text(table.to_csv(index=False), file)


def model_params(model: ReliabilityRegressor) -> dict[str, Any]:
    """The settings, with each stage's hyperparameters under its own prefix."""
    params = model.get_params(deep=False)
    for stage in STAGES:
        del params[f"{stage}_params"]
        if not isinstance(params[stage], str):
            params[stage] = " ".join(repr(params[stage]).split())
    for target in targets_of(model):
        params |= {
            target.key(name): value for name, value in _hyperparameters(target.model).items()
        }
    return params | ({"outcome": source.uri} if (source := source_of(model)) else {})


def _hyperparameters(model: ReliabilityRegressor) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for stage in STAGES:
        choice, chosen = getattr(model, stage), getattr(model, f"{stage}_params") or {}
        if isinstance(choice, str) and choice in (OUTCOMES if stage == "outcome" else LEARNERS):
            chosen = OUTCOMES[choice].defaults(stage) | chosen
        params |= {f"{stage}.{name}": value for name, value in chosen.items()}
    blend = blend_weights(model.outcome_)
    return params | {f"blend.{member}": f"{weight:.3f}" for member, weight in blend.items()}


def role_params(rows: Labelled) -> dict[str, Any]:
    """The columns that have a role, under their options' names."""
    roles = {"group": rows.groups, "time": rows.time, "weight": rows.sample_weight, "by": rows.by}
    return {
        role: "given" if values.name is None else values.name
        for role, values in roles.items()
        if values is not None
    }


def blend_note(model: ReliabilityRegressor) -> list[str]:
    return [line for target in targets_of(model) for line in target.says(_blend(target.model))]


def _blend(model: ReliabilityRegressor) -> list[str]:
    largest_first = sorted(blend_weights(model.outcome_).items(), key=lambda item: -item[1])
    members = [f"{weight:.0%} {member}" for member, weight in largest_first if weight >= 0.005]
    return (
        [f"The prediction is a blend of {', '.join(members).replace('_', ' ')}."] if members else []
    )


def log_trials(run_id: str, model: ReliabilityRegressor, trials: pd.DataFrame) -> list[str]:
    """Log the trials, and say how each stage went.

    They are no runs of their own, so that every run in the UI is a tested model.
    """
    if trials.empty:
        return []
    as_text = trials["params"].map(lambda params: json.dumps(params, default=str))
    mlflow.log_table(trials.assign(params=as_text), "tuning_trials.json")
    said, targets = [], {target.name: target for target in targets_of(model)}
    named = trials if "target" in trials else trials.assign(target="")
    for (name, stage), own in named.groupby(["target", "stage"]):
        key = targets[name].key
        # A trial that was stopped has the loss of fewer folds, which compares with no other.
        loss = own["loss"].where(own["state"] == "complete")
        best_trial = own["trial"][own["best"]]
        # A lower loss that is within noise does not win, and so is not the best.
        best = loss.where(own["best"] | (own["trial"] == 0)).ffill()
        series = {"best": best, "best_trial": best_trial, "loss": loss}
        log_series(
            run_id, {key(f"tuning/{stage}_{what}"): values for what, values in series.items()}
        )
        log_params({key(f"tuning.{stage}_loss"): loss_in_words(own)})
        mlflow.log_figure(tuning_figure(own), key(f"tuning/{stage}.png"))
        said += targets[name].says([tuning_summary(own)])
    return said


def log_report(
    examination: Examination,
    subject: str,
    notes: Sequence[str],
    facts: Mapping[str, str],
    ruling: Finding | None = None,
    details: Sequence[str] = (),
) -> None:
    """A report is written once, so this comes after the version and the gate's ruling."""
    heading = Heading(
        f"Reliability of {subject}", notes, facts, cautions.lines(notes), ruling, details
    )
    for path, page in examination.pages(heading).items():
        mlflow.log_text(page, path)
    mlflow.log_dict({"findings": [each.record for each in examination.findings]}, "findings.json")
    mlflow.set_tag(HAS_REPORT, REPORT)


def log_figures(examination: Examination) -> None:
    for path, figure in examination.figures().items():
        mlflow.log_figure(figure, path)


def model_in_words(uri: str) -> str:
    version = uris.number_in(uri)
    return f"version {version} of {uris.name_in(uri)} ({uri})" if version else uri


def log_evaluation(
    run_id: str, stored: Stored, rows: Labelled, data: str, options: Mapping[str, Any]
) -> tuple[dict[str, float], list[str]]:
    """Assess the model with the `options` of `assess`, log the report, and update the card.

    Returns the metrics, which are yet to be logged, and the summary.
    """
    examination = examine(stored.model, rows, **options)
    notes = warn_if_seen(stored.model, rows)
    log_params({"confidence_level": examination.first.confidence_level})
    log_figures(examination)
    facts = {"Model": model_in_words(stored.pinned_uri), "Data": data}
    log_report(examination, stored.uri, notes, facts)
    findings = examination.summary
    if not notes:
        banners.show_check(stored, run_id, len(rows), data, findings)
    which = f" (version {stored.version})" if stored.pinned_uri != stored.uri else ""
    judged = f"Judged {stored.uri}{which} on {len(rows):,} rows of {data}."
    return examination.metrics, [judged, *notes, *findings]


def warn_if_seen(model: ReliabilityRegressor, rows: Labelled) -> list[str]:
    """A note for the report, if some rows cannot test the model."""
    seen = model.has_seen(rows.X, rows.y)
    if not seen.any():
        return []
    note = (
        f"{seen.sum():,} of these {len(seen):,} rows were used to fit or calibrate the model, "
        "so the figures flatter it. Judge it on fresh rows."
    )
    warnings.warn(note, stacklevel=3)
    mlflow.set_tag("ipr.rows_already_seen", int(seen.sum()))
    return [note]
