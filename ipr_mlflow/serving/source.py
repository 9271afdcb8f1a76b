"""Another MLflow model as a frozen outcome model."""

from functools import cached_property
from typing import Any, Self

import mlflow
import pandas as pd
from mlflow.models import Model
from mlflow.types import DataType
from sklearn.base import BaseEstimator, RegressorMixin

from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.values import Kind
from ipr_mlflow.errors import InputError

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
            output = self._pyfunc.predict(self._cast(X))
        # The model is someone else's code, and may raise anything.
        except Exception as error:
            cause = str(error).rpartition(". Error: ")[2]  # MLflow quotes the whole table first
            raise InputError(f"The model {self.uri} could not predict: {cause}") from error
        is_table = isinstance(output, pd.DataFrame | dict)
        return output["prediction"] if is_table and "prediction" in output else output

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
        return mlflow.pyfunc.load_model(self.folder)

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
        if not self._types or not isinstance(X, pd.DataFrame):
            return X
        types = self._types.items()
        return pd.DataFrame({name: _as(X[name], kind) for name, kind in types if name in X})

    def stored(self) -> dict[str, Any]:
        return {"uri": self.uri, "folder": ""}  # a saved model has its own copy

    def __getstate__(self) -> dict[str, Any]:
        return {"uri": self.uri, "folder": self.folder}


def source_of(model: Any) -> SourceModel | None:
    """The MLflow model that this one was attached to."""
    inner = getattr(model.outcome, "estimator", None)
    return inner if isinstance(inner, SourceModel) else None


def _as(column: pd.Series, kind: DataType) -> pd.Series:
    if kind == DataType.string:
        return column.astype(object).where(column.notna(), None)
    if kind in (DataType.integer, DataType.long, DataType.boolean):
        whole = column.notna().all() and (column.astype(float) % 1 == 0).all()
        if not whole:
            raise InputError(f"its signature needs a {kind.name} in every row of {column.name!r}.")
    return column.astype(kind.to_pandas())
