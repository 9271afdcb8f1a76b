"""The model as a pyfunc: its signature, and its answers to requests."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType
from pandas.api.types import is_list_like

from ..errors import InputError
from ..regressor import ReliabilityRegressor
from . import requests
from .csv_requests import take_over_csv_requests
from .limits import Limits
from .loading import has_users_signature, load_folder
from .source import source_of

LARGEST_SHARE = 100  # of a relative tolerance; more must be meant in the target's units


class ServedModel:
    def __init__(self, folder: Path, limits: Limits) -> None:
        self.folder, self.limits = folder, limits
        self.model, self.described = load_folder(folder), Model.load(str(folder))
        self.optional = optional_columns(self.model)
        self.takes_arrays = _takes_arrays(self.model)
        self.has_users_signature = has_users_signature(self.described)
        specs = self.described.get_params_schema() or []
        self.defaults = {spec.name: spec.default for spec in specs if spec.name in requests.PARAMS}
        source = source_of(self.model)
        self.params_of_source = source.param_names if source else []
        take_over_csv_requests()

    def checks_itself(self, params: Any) -> bool:
        """A user's signature is left to MLflow, unless that would drop a column that is named."""
        names_columns = isinstance(params, dict) and bool(requests.named_columns(params))
        return names_columns or not self.has_users_signature

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        with _as_bad_request():
            params = self.defaults | requests.checked_params(params or {}, self.params_of_source)
            table, named = self._as_table(data), requests.named_columns(params)
            names_itself, _ = params.pop("model_id", False), params.pop("total_by", None)
            _check_present(named, table.columns.tolist())
            if by := named.pop("total_by", None):
                outputs = self._totals(table, by, params)
            else:
                columns = {param: table[name] for param, (name,) in named.items()}
                outputs = self._rows(table, params, columns)
        if names_itself:
            outputs["model_id"] = self.described.model_id or self.described.model_uuid
        return outputs

    def get_raw_model(self) -> ReliabilityRegressor:
        return self._installed_model

    def _rows(
        self, table: pd.DataFrame, params: dict[str, Any], columns: dict[str, Any]
    ) -> pd.DataFrame:
        """`columns` has the values of the params that name a column."""
        self._check_share(params.get("tolerance"))
        self.limits.check(self.model, len(table), params | dict.fromkeys(columns, 0))
        return self.model.predict_reliability(table, **params | columns)

    def _totals(self, table: pd.DataFrame, by: list[str], params: dict[str, Any]) -> pd.DataFrame:
        level = params.pop("confidence_level", None)
        for_rows = [name for name, value in params.items() if requests.is_asked(name, value)]
        if for_rows:
            raise InputError(
                f"{for_rows[0]} adds to each row, but total_by answers with totals in place of "
                "rows. Leave one of them out."
            )
        self.limits.check(self.model, len(table), {})
        totals = self.model.predict_total(table, by, level)
        values = totals.index.to_frame(index=False).astype(object)
        if clashes := [name for name in values if name in totals]:
            raise InputError(f"total_by names {clashes}, as the answer does. Rename the column.")
        return values.where(values.notna(), None).join(totals.reset_index(drop=True))

    def _check_share(self, tolerance: Any) -> None:
        """The estimator only warns of this, and whoever sends a request sees no warning."""
        is_share = self.model.error_scale == "relative" and isinstance(tolerance, Real)
        if is_share and tolerance > LARGEST_SHARE:
            raise InputError(
                f"This model's tolerance is a share of the prediction, of at most {LARGEST_SHARE}, "
                f"got {tolerance:,g}. For 10%, send 0.1."
            )

    def _as_table(self, data: Any) -> pd.DataFrame:
        """Records, rows or columns as a table, with gaps for the fields that were left out."""
        if isinstance(data, dict | list | np.ndarray | pd.Series):
            data = _as_frame(data)
        if not isinstance(data, pd.DataFrame):
            raise InputError(f"The request's rows make no table: got {type(data).__name__}.")
        schema = self.model.schema_
        is_numbered = isinstance(data.columns, pd.RangeIndex)
        if is_numbered and (self.takes_arrays or self.has_users_signature):
            # Under other names, columns go by their positions, and one too many is refused.
            return replace(schema, named=False).select(data.add_prefix("unnamed "))
        if is_numbered and len(data.columns):
            raise InputError(f"The request must name its columns. The model has {schema.names}.")
        given = {*map(str, data.columns)}
        if not schema.named:  # its columns go by position, unless the request uses their names
            if given & set(schema.kinds) and (missing := sorted(set(schema.kinds) - given)):
                raise InputError(f"The model needs the missing column(s) {missing}.")
            return data
        if absent := [str(name) for name in self.optional if str(name) not in given]:
            requests.check_not_misspelled(absent, given - set(schema.kinds))
        return data.assign(**dict.fromkeys(absent)) if absent else data

    @cached_property
    def _installed_model(self) -> ReliabilityRegressor:
        """Of the installed package's class, if that can read it: a caller knows no other."""
        with suppress(ImportError, ValueError):
            return import_module("ipr_mlflow.serving.loading").load_folder(self.folder)
        return self.model


def _load_pyfunc(path: str, model_config: dict[str, Any] | None = None) -> ServedModel:
    requests.pass_requests_as_written(ServedModel)
    return ServedModel(Path(path), Limits.from_config(model_config))


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from error


def _check_present(named: dict[str, list[str]], given: list[Any]) -> None:
    for param, names in named.items():
        if absent := [name for name in names if name not in given]:
            raise InputError(f"{param} names {absent}, but the request's columns are {given}.")


def _as_frame(data: Any) -> pd.DataFrame:
    is_one_record = isinstance(data, dict) and not any(map(is_list_like, data.values()))
    try:
        return pd.DataFrame([data] if is_one_record else data)
    except (TypeError, ValueError) as error:
        raise InputError(f"The request's rows make no table: {error}") from error


def signature(model: ReliabilityRegressor) -> ModelSignature:
    """Inputs are named but untyped, and the model checks them itself.

    MLflow's own check would refuse integers for floats, and cut 1.7 to 1 in an integer column.
    An array's columns are named "0", "1" and so on, since MLServer needs inputs. A column with
    gaps is not marked optional, since `spark_udf` would then want every column named in its call.
    """
    names = [str(name) for name in model.schema_.names]
    optional = {*map(str, _optional_by_design(model))}
    columns = [ColSpec(AnyType(), name, name not in optional) for name in names]
    outputs = Schema([ColSpec(column.type, column.name) for column in model.output_columns()])
    inputs = Schema(columns) if all(names) else None  # MLflow takes no empty name
    return ModelSignature(inputs, outputs, ParamSchema([*_params(model)]))


def optional_columns(model: ReliabilityRegressor) -> list[Any]:
    """Those that a request may leave out."""
    with_gaps = [column.name for column in model.schema_.columns if column.had_gaps]
    return list(dict.fromkeys([*with_gaps, *_optional_by_design(model)]))


def _optional_by_design(model: ReliabilityRegressor) -> list[Any]:
    source = source_of(model)
    return [*(source.optional_columns if source else []), *model.fitted_.filled_columns]


def _takes_arrays(model: ReliabilityRegressor) -> bool:
    """Whether a request may come without the columns' names."""
    schema, source = model.schema_, source_of(model)
    has_names = schema.named and all(isinstance(name, str) and name for name in schema.names)
    return not has_names or bool(source and source.takes_arrays)


def _params(model: ReliabilityRegressor) -> Iterator[ParamSpec]:
    for name, option in requests.PARAMS.items():
        default = float(model.confidence_level) if name == "confidence_level" else option.default
        yield ParamSpec(name, option.type, *([[], (-1,)] if option.many else [default]))


def input_example(model: ReliabilityRegressor, inputs: Schema | None = None) -> pd.DataFrame:
    """A made-up row of typical values, so that no training row is shown.

    It has the types of `inputs`, since MLflow refuses an example that does not fit the signature.
    """
    row = pd.DataFrame([model.fitted_.example_row()])
    for spec in inputs.inputs if inputs else []:
        if spec.name in row and isinstance(spec.type, DataType) and row[spec.name].notna().all():
            row[spec.name] = _with_type(row[spec.name], spec.type)
    return row.rename(columns=str)


def _with_type(values: pd.Series, kind: DataType) -> pd.Series:
    if kind == DataType.string:
        return values.astype(str).astype(object)
    if kind == DataType.datetime:
        values = pd.to_datetime(values, utc=True).dt.tz_localize(None)
    return values.astype(kind.to_pandas())
