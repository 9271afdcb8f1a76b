"""Another MLflow model as a frozen outcome model."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import mlflow
import pandas as pd
from mlflow.models import Model
from mlflow.types import DataType
from sklearn.base import BaseEstimator, RegressorMixin

from ..columns.values import Kind
from ..core.parts import EstimatorPart
from ..errors import InputError
from ..learners.boosters import with_known_categories
from ..storage.own import naming_versions, pinned_versions

KINDS: dict[DataType, Kind] = {
    DataType.string: "category",
    DataType.boolean: "boolean",
    DataType.datetime: "date",
    **dict.fromkeys([DataType.integer, DataType.long, DataType.float, DataType.double], "number"),
}


class SourceModel(EstimatorPart, RegressorMixin, BaseEstimator, name="mlflow_model"):
    """The model at `uri`, of which `folder` is a local copy."""

    def __init__(self, uri: str, folder: str) -> None:
        self.uri = uri
        self.folder = folder

    @classmethod
    def fetch(cls, uri: str) -> Self:
        return cls(uri, mlflow.artifacts.download_artifacts(uri))

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Any) -> Any:
        try:
            output = self._ask(self._cast(_plain(X)))
        # The model is someone else's code, and may raise anything.
        except Exception as error:
            cause = str(error).rpartition(". Error: ")[2]  # MLflow quotes the whole table first
            if self.metadata.get_input_schema() is None:
                cause += (
                    " (It has no signature to give its columns' types. Pass a data frame in "
                    "Python, typed as in its training.)"
                )
            raise InputError(f"The model {self.uri} could not predict: {cause}") from error
        return _prediction_in(output)

    def predict_untouched(self, X: Any) -> Any:
        """What the model's users get for X today; or `predict`, if it would refuse them."""
        X = _plain(X)
        with suppress(Exception):
            if with_known_categories(self._raw, X) is X:
                return _prediction_in(self._pyfunc.predict(X))
        return self.predict(X)

    @property
    def takes_arrays(self) -> bool:
        """Whether its requests may come without column names."""
        schema = self.metadata.get_input_schema()
        return schema is None or not schema.has_input_names()

    @property
    def feature_names_in_(self) -> list[str]:
        """The columns that it is known to take."""
        if not self.takes_arrays:
            return self.metadata.get_input_schema().input_names()
        return list(getattr(self._raw, "feature_names_in_", ()))

    @property
    def optional_columns(self) -> list[str]:
        return [] if self.takes_arrays else self.metadata.get_input_schema().optional_input_names()

    @property
    def param_names(self) -> list[str]:
        return [spec.name for spec in self.metadata.get_params_schema() or []]

    @property
    def kinds(self) -> dict[str, Kind] | None:
        """The columns that the signature asks for, if it gives their names and types."""
        return {name: KINDS[kind] for name, kind in self._types.items()} or None

    @property
    def links(self) -> dict[str, str]:
        """Tags that lead back to the model, even after an alias in its URI has moved."""
        return {"ipr.source_model": self.uri, "ipr.source_model_id": self.metadata.model_uuid or ""}

    @cached_property
    def metadata(self) -> Model:
        return Model.load(self.folder)

    @cached_property
    def _pyfunc(self) -> Any:
        with naming_versions(pinned_versions(Path(self.folder))):
            return mlflow.pyfunc.load_model(self.folder)

    @cached_property
    def _raw(self) -> Any:
        """The booster inside, if there is one."""
        boosters = {"catboost", "lightgbm", "sklearn", "xgboost"} & set(self.metadata.flavors)
        return self._pyfunc.get_raw_model() if boosters else None

    def _ask(self, X: Any) -> Any:
        table = with_known_categories(self._raw, X)
        if table is X:
            return self._pyfunc.predict(X)
        # A signature has no type for categories, so MLflow would refuse them or make them text.
        return getattr(self._raw, "inplace_predict", self._raw.predict)(table)

    @cached_property
    def _types(self) -> dict[str, DataType]:
        schema = self.metadata.get_input_schema()
        if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
            return {}
        types = dict(zip(schema.input_names(), schema.input_types(), strict=True))
        return types if all(kind in list(KINDS) for kind in types.values()) else {}

    def _cast(self, X: Any) -> Any:
        """X in the types of the signature, which MLflow enforces to the letter."""
        schema = self.metadata.get_input_schema()
        if schema is not None and schema.is_tensor_spec() and not schema.has_input_names():
            return pd.DataFrame(X).to_numpy(schema.input_types()[0])
        if schema is not None and schema.is_tensor_spec() and isinstance(X, pd.DataFrame):
            return X.astype({spec.name: spec.type for spec in schema.inputs})
        if not self._types or not isinstance(X, pd.DataFrame):
            return X
        types = self._types.items()
        cast = {
            name: _as(X[name].reset_index(drop=True), kind) for name, kind in types if name in X
        }
        return pd.DataFrame(cast)

    def stored(self) -> dict[str, Any]:
        return {"uri": self.uri, "folder": ""}  # a saved model has its own copy

    def __getstate__(self) -> dict[str, Any]:
        return {"uri": self.uri, "folder": self.folder}


def source_of(model: Any) -> SourceModel | None:
    """The MLflow model that this one was attached to."""
    inner = getattr(model.outcome, "estimator", None)
    return inner if isinstance(inner, SourceModel) else None


def _plain(X: Any) -> Any:
    """XGBoost takes no subclass of a data frame, such as the table of a file."""
    return pd.DataFrame(X) if isinstance(X, pd.DataFrame) else X


def _prediction_in(output: Any) -> Any:
    is_table = isinstance(output, pd.DataFrame | dict)
    return output["prediction"] if is_table and "prediction" in output else output


def _as(column: pd.Series, kind: DataType) -> pd.Series:
    if kind == DataType.string:
        return column.astype(object)
    if kind in (DataType.integer, DataType.long, DataType.boolean):
        whole = column.notna().all() and (column.astype(float) % 1 == 0).all()
        if not whole:
            raise InputError(f"its signature needs a {kind.name} in every row of {column.name!r}.")
    return column.astype(kind.to_pandas())
