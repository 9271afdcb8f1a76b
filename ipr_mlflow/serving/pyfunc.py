"""The model as a pyfunc: its signature, and its answers to requests."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ..decisions.outputs import REQUEST_OPTIONS
from ..errors import InputError
from ..forecasts.forecaster import Forecaster
from ..regressor import ReliabilityRegressor
from . import server
from .loading import load_folder
from .source import source_of

LARGEST_SHARE = 100  # of a relative tolerance; more must be meant in the target's units


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.folder, self.model = folder, load_folder(folder)
        self.optional = _optional_columns(self.model)
        server.take_over_csv_requests()

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            table, params = self._as_table(data), params or {}
            self._check_share(params.get("tolerance"))
            server.check_size(self.model, len(table), params)
            return self.model.predict_reliability(table, **params)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def get_raw_model(self) -> ReliabilityRegressor:
        return self._installed_model

    def _check_share(self, tolerance: Any) -> None:
        """The estimator only warns of this, and whoever sends a request sees no warning."""
        is_share = self.model.error_scale == "relative" and isinstance(tolerance, Real)
        if is_share and tolerance > LARGEST_SHARE:
            raise InputError(
                f"This model's tolerance is a share of the prediction, of at most {LARGEST_SHARE}, "
                f"got {tolerance:,g}. For 10%, send 0.1."
            )

    def _as_table(self, data: Any) -> Any:
        # Without an input signature, MLflow passes records, rows or columns on as they came.
        if isinstance(data, dict | list):
            data = pd.DataFrame(data)
        numbered = isinstance(data, pd.DataFrame) and isinstance(data.columns, pd.RangeIndex)
        if (
            numbered
            and data.shape[1] == self.model.n_features_in_
            and 0 not in self.model.schema_.names
        ):
            return data.set_axis(self.model.schema_.names, axis="columns")
        absent = [name for name in self.optional if name not in data]
        return data.assign(**dict.fromkeys(absent)) if absent else data

    @cached_property
    def _installed_model(self) -> ReliabilityRegressor:
        """Of the installed package's class, if that can read it: a caller knows no other."""
        with suppress(ImportError, ValueError):
            return import_module("ipr_mlflow.serving.loading").load_folder(self.folder)
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Path(path))


def signature(model: ReliabilityRegressor) -> ModelSignature:
    """Inputs are named but untyped, and the model checks them itself.

    MLflow's own check would refuse integers for floats, and cut 1.7 to 1 in an integer column.
    """
    schema, source, inputs = model.schema_, source_of(model), None
    named = schema.named and all(isinstance(name, str) and name for name in schema.names)
    if named and not (source and source.takes_arrays):
        optional = _optional_columns(model)
        inputs = Schema([ColSpec(AnyType(), name, name not in optional) for name in schema.names])
    outputs = Schema([ColSpec(column.type, column.name) for column in model.output_columns()])
    return ModelSignature(inputs, outputs, ParamSchema([*_params(model)]))


def _optional_columns(model: ReliabilityRegressor) -> list[Any]:
    source = source_of(model)
    return [*(source.optional_columns if source else []), *_cutoff_column(model)]


def _cutoff_column(model: ReliabilityRegressor) -> list[Any]:
    return model.timeline_.time_columns[1:] if model.timeline_ else []


def _params(model: ReliabilityRegressor) -> Iterator[ParamSpec]:
    for name, option in REQUEST_OPTIONS.items():
        default = float(model.confidence_level) if name == "confidence_level" else option.default
        yield ParamSpec(name, option.type, *([[], (-1,)] if option.many else [default]))


def input_example(model: ReliabilityRegressor, inputs: Schema | None = None) -> pd.DataFrame:
    """A made-up row of typical values, so that no training row is shown.

    It has the types of `inputs`, since MLflow refuses an example that does not fit the signature.
    """
    row = pd.DataFrame([{column.name: column.typical for column in model.schema_.columns}])
    if isinstance(state := model.fitted_, Forecaster):  # a forecast that is made now
        row = row.drop(columns=_cutoff_column(model))
        row[state.timeline.time] = state.next_time()
    for spec in inputs.inputs if inputs else []:
        if spec.name in row and isinstance(spec.type, DataType) and row[spec.name].notna().all():
            row[spec.name] = _with_type(row[spec.name], spec.type)
    return row


def _with_type(values: pd.Series, kind: DataType) -> pd.Series:
    if kind == DataType.string:
        return values.astype(str).astype(object)
    if kind == DataType.datetime:
        values = pd.to_datetime(values, utc=True).dt.tz_localize(None)
    return values.astype(kind.to_pandas())
