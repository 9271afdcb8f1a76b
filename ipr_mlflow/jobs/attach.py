"""`attach`: add reliability to an MLflow model that exists."""

import warnings
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.memorised import memorisation_warning
from ipr_mlflow.evaluation.assessment.other_scale import check_scale
from ipr_mlflow.evaluation.targets import targets_of
from ipr_mlflow.jobs.frozen import frozen_predictions, rows_for_frozen
from ipr_mlflow.jobs.train import train
from ipr_mlflow.learners.own import is_fitted
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled
from ipr_mlflow.serving.source import SourceModel
from ipr_mlflow.targets.settings import OneOutput
from ipr_mlflow.tracking import uris
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.tracking.runs import open_store


def attach(model_uri: Any, X: Any, y: Any, **options: Any) -> Result:
    """Log a new model with the predictions of the one at `model_uri`, and their reliability.

    A fitted scikit-learn estimator, or a pyfunc that was logged, may stand in place of the URI.
    X and y must be rows that the model has not seen. Takes the options of `train` and of
    `ReliabilityRegressor`, and tunes only if given `n_trials` or `timeout`. Refuses if any
    prediction would change, or if they are on another scale than y. For a model that predicts
    the logarithm, pass `log_target=True`.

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
    source = _as_estimator(model_uri)
    if isinstance(source, SourceModel) and source.kinds and isinstance(X, pd.DataFrame):
        wanted = [*source.kinds, options.get("calibrate_by")]
        wanted += getattr(options.get("timeline"), "columns", [])
        X = X.loc[:, X.columns.isin(wanted)]
    settings = {
        n: options.pop(n) for n in signature(ReliabilityRegressor).parameters if n in options
    }
    model = ReliabilityRegressor(FrozenEstimator(source), **settings)
    if options.get("n_trials") is None and options.get("timeout") is None:
        options["n_trials"] = 0

    labelled = read_labelled(model.timeline, X, y)
    own_rows = {
        target: rows_for_frozen(target.model, target.rows(labelled))
        for target in targets_of(model, labelled)
    }
    if isinstance(source, SourceModel):
        for target, rows in own_rows.items():
            _check_predictions_are_kept(source, target.model, rows)
    whose = source.uri if isinstance(source, SourceModel) else f"a {type(source).__name__}"
    what = "the exponential of those" if model.log_target else "those"
    notes = [f"The predictions are {what} of {whose}.", *options.pop("notes", ())]
    # With the model's training rows at hand, `fit` looks for the very rows instead.
    for target, rows in own_rows.items() if options.get("outcome_data") is None else ():
        if warning := _memorised(target.model, rows):
            notes += target.says([warning])
            warnings.warn(notes[-1], stacklevel=2)
    return train(model, X, y, notes=notes, **options)


def _as_estimator(given: Any) -> Any:
    if uri := uris.uri_of(given):
        return SourceModel.fetch(uris.without_latest(uri))
    if not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise InputError(
            f"attach takes a model's URI or a fitted estimator, got a {type(given).__name__}. "
            "Log it with its MLflow flavor, and pass that URI."
        )
    if isinstance(given, BaseEstimator) and not is_fitted(given):
        raise InputError(
            f"This {type(given).__name__} is not fitted. Fit it on other rows first, or pass it to "
            "train as the outcome."
        )
    return given


def _memorised(model: ReliabilityRegressor, rows: Labelled) -> str | None:
    if model.log_target and rows.target.min() > 0:
        rows = replace(rows, y=np.log(rows.y))
    return memorisation_warning(model.outcome, rows)


def _check_predictions_are_kept(
    source: SourceModel, model: ReliabilityRegressor, rows: Labelled
) -> None:
    rows, ours = frozen_predictions(model, rows)
    theirs = source.predict_untouched(rows.X)
    if isinstance(one_output := model.outcome.estimator, OneOutput):
        theirs = one_output.pick(theirs)
    theirs = np.asarray(theirs, float).ravel()
    if model.log_target:
        check_scale(ours, rows.target, log_target=True)  # before the exponential can overflow
        theirs = np.exp(theirs)
    if (moved := ~np.isclose(ours, theirs, rtol=1e-9, atol=1e-12 * np.abs(theirs).max())).any():
        raise InputError(
            f"Attaching would change {moved.sum():,} of {len(rows):,} predictions of {source.uri}, "
            f"by up to {np.abs(ours - theirs).max():.3g}. The model must answer a row the same way "
            "each time, and each column must write its missing values in one way."
        )
