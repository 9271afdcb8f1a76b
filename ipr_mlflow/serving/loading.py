"""Open the folder of an MLflow model that has the flavor `ipr`."""

from pathlib import Path

from mlflow.models import Model
from mlflow.types import Schema
from mlflow.types.schema import AnyType

from ..errors import InputError
from ..regressor import ReliabilityRegressor
from ..storage import read_model
from .source import source_of

FLAVOR_NAME = "ipr"
SOURCE = "source"


def load_folder(folder: Path) -> ReliabilityRegressor:
    if not (folder / "MLmodel").is_file():
        raise InputError(f"{folder} is no MLflow model: it has no MLmodel file.")
    flavors = Model.load(str(folder)).flavors
    if FLAVOR_NAME not in flavors:
        raise InputError(
            f"The model has the flavors {list(flavors)}, but not {FLAVOR_NAME!r}. "
            "Use `attach` to add reliability to it."
        )
    model = read_model(folder, flavors[FLAVOR_NAME])
    if source := source_of(model):
        # Each target's fitted outcome was saved with a copy of it.
        wrapped = [alone.outcome_.estimator.estimator for alone in model.by_target().values()]
        for each in [source, *(getattr(inner, "estimator", inner) for inner in wrapped)]:
            each.folder = str(folder.resolve() / SOURCE)
    return model


def has_users_signature(described: Model) -> bool:
    """Ours leave the inputs untyped, so types were given by a user, perhaps after logging."""
    # Models of the first releases do not say. Theirs had params.
    says = described.flavors[FLAVOR_NAME].get("users_signature", not described.get_params_schema())
    return says or not is_untyped(described.get_input_schema())


def is_untyped(inputs: Schema | None) -> bool:
    return inputs is None or all(isinstance(kind, AnyType) for kind in inputs.input_types())
