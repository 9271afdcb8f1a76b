"""`attach`: add reliability to an MLflow model that exists."""

import warnings
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.memorised import memorisation_warning
from ipr_mlflow.forecasts.log import unknown_to
from ipr_mlflow.jobs.train import train
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled
from ipr_mlflow.serving.source import SourceModel
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.tracking.runs import open_store
from ipr_mlflow.tracking.uris import without_latest

CHECKED_ROWS = 5_000


def attach(model_uri: str | SourceModel, X: Any, y: Any, **options: Any) -> Result:
    """Log a new model with the predictions of the one at `model_uri`, and their reliability.

    X and y must be rows that the model has not seen. Takes the options of `train` and of
    `ReliabilityRegressor`, and tunes only if given `n_trials` or `timeout`. Refuses if any
    prediction would change.

    Examples
    --------
    >>> import ipr_mlflow, mlflow
    >>> from ipr_mlflow.data import friedman
    >>> from xgboost import XGBRegressor
    >>> plain = XGBRegressor(n_estimators=5).fit(*friedman(200, random_state=0))
    >>> mlflow.xgboost.save_model(plain, "plain", pip_requirements=[])
    >>> X, y = friedman(90, random_state=1)
    >>> result = ipr_mlflow.attach("plain", X, y, reliability="constant")
    >>> bool((ipr_mlflow.load_model(result.model_uri).predict(X) == plain.predict(X)).all())
    True
    """
    open_store()
    if not isinstance(source := model_uri, SourceModel):
        source = SourceModel.fetch(without_latest(model_uri))
    if source.kinds and isinstance(X, pd.DataFrame):
        wanted = [*source.kinds, options.get("calibrate_by")]
        wanted += getattr(options.get("timeline"), "columns", [])
        X = X.loc[:, X.columns.isin(wanted)]
    settings = {
        n: options.pop(n) for n in signature(ReliabilityRegressor).parameters if n in options
    }
    model = ReliabilityRegressor(FrozenEstimator(source), **settings)
    if options.get("n_trials") is None and options.get("timeout") is None:
        options["n_trials"] = 0

    rows = read_labelled(model.settings.timeline, X, y)
    if model.timeline:
        rows = replace(
            rows, X=as_table(rows.X).drop(columns=unknown_to(model.outcome, model.timeline))
        )
    _check_predictions_are_kept(source, model, rows)
    notes = [f"The predictions are those of {source.uri}.", *options.pop("notes", ())]
    # With the model's training rows at hand, `fit` looks for the very rows instead.
    if options.get("outcome_data") is None and (
        warning := memorisation_warning(model.outcome, rows)
    ):
        warnings.warn(warning, stacklevel=2)
        notes.append(warning)
    return train(model, X, y, notes=notes, **options)


def _check_predictions_are_kept(
    source: SourceModel, model: ReliabilityRegressor, rows: Labelled
) -> None:
    rows = rows[sample_index(len(rows), CHECKED_ROWS, 0)]
    reader = Reader(rows.X, keep_table=True)
    ours = model.settings.make_outcome(0).predict(reader.rows(rows))
    theirs = np.asarray(source.predict_untouched(rows.X), float).ravel()
    if (moved := ~np.isclose(ours, theirs, rtol=1e-9, atol=1e-12 * np.abs(theirs).max())).any():
        raise InputError(
            f"Attaching would change {moved.sum():,} of {len(rows):,} predictions of {source.uri}, "
            f"by up to {np.abs(ours - theirs).max():.3g}. The model must answer a row the same way "
            "each time, and each column must write its missing values in one way."
        )
