"""The model as a pyfunc: its signature, and its answers to requests."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import scoring_server
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ipr_mlflow.decisions.outputs import REQUEST_OPTIONS
from ipr_mlflow.errors import InputError
from ipr_mlflow.model.regressor import ReliabilityRegressor
from ipr_mlflow.serving.loading import load_folder
from ipr_mlflow.serving.source import source_of


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.folder, self.model = folder, load_folder(folder)
        source = source_of(self.model)
        self.optional = source.optional_columns if source else []
        _let_csv_requests_through()

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self.model.predict_reliability(self._as_table(data), **params or {})
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def get_raw_model(self) -> ReliabilityRegressor:
        return self._installed_model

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
        optional = source.optional_columns if source else []
        inputs = Schema([ColSpec(AnyType(), name, name not in optional) for name in schema.names])
    outputs = Schema([ColSpec(column.type, column.name) for column in model.output_columns()])
    return ModelSignature(inputs, outputs, ParamSchema([*_params(model)]))


def _params(model: ReliabilityRegressor) -> Iterator[ParamSpec]:
    for name, option in REQUEST_OPTIONS.items():
        default = float(model.confidence_level) if name == "confidence_level" else option.default
        yield ParamSpec(name, option.type, *([[], (-1,)] if option.many else [default]))


def input_example(model: ReliabilityRegressor) -> pd.DataFrame:
    """A made-up row of typical values, so that no training row is shown."""
    return pd.DataFrame([{column.name: column.typical for column in model.schema_.columns}])


@cache
def _let_csv_requests_through() -> None:
    """MLflow's server refuses every CSV request for untyped inputs. Have it read them as text.

    Text also keeps the zero of 01234, and the label None. Other signatures are left to MLflow.
    """
    typed, parse = Schema.pandas_types, scoring_server.parse_csv_input

    def pandas_types(schema: Schema) -> list[Any]:
        return [object] * len(schema.inputs) if _is_untyped(schema) else typed(schema)

    def parse_csv_input(csv_input: Any, schema: Schema | None = None) -> pd.DataFrame:
        if not (schema and _is_untyped(schema)):
            return parse(csv_input, schema)
        try:
            return pd.read_csv(csv_input, dtype=object, keep_default_na=False, na_values=[""])
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(f"The CSV is faulty: {error}") from error

    Schema.pandas_types, scoring_server.parse_csv_input = pandas_types, parse_csv_input


def _is_untyped(schema: Schema) -> bool:
    return all(isinstance(kind, AnyType) for kind in schema.input_types())
