"""The MLflow flavor `ipr`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.models import Model, ModelSignature
from mlflow.models.model import ModelInfo
from sklearn.utils.validation import check_is_fitted

import ipr_mlflow
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.serving import pyfunc as serving
from ipr_mlflow.serving.source import SourceModel
from ipr_mlflow.tracking.requirements import read_requirements, requirements
from ipr_mlflow.tracking.storage import read_estimator, serialise

FLAVOR_NAME = "ipr"
NOT_USERS_CODE = ("ipr_mlflow", "__pycache__")


def save_model(
    model: ReliabilityRegressor,
    path: str | Path,
    *,
    allow_pickle: bool = False,
    input_example: Any = None,
    signature: ModelSignature | None = None,
    extra_pip_requirements: Sequence[str] | None = None,
    code_paths: Sequence[str | Path] | None = None,
    metadata: dict[str, Any] | None = None,
    mlflow_model: Model | None = None,
) -> None:
    """Save a fitted model as a new folder, which appears whole or not at all.

    `allow_pickle` permits pickle for an estimator of your own that cannot be stored otherwise.
    `code_paths` are files or folders with its source, if that is no installed package.
    """
    if not isinstance(model, ReliabilityRegressor):
        raise InputError(f"The model must be a ReliabilityRegressor, got {type(model).__name__}.")
    check_is_fitted(model)
    path = Path(path).resolve()
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise FileExistsError(f"{path} exists already. Choose a new folder for the model.")
    path.parent.mkdir(parents=True, exist_ok=True)

    stored, content = serialise(model, allow_pickle=allow_pickle)
    described = mlflow_model or Model()
    described.add_flavor(FLAVOR_NAME, ipr_mlflow_version=ipr_mlflow.__version__, **stored)
    source = source_of(model)
    inherited = read_requirements(Path(source.folder)) if source else []
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, "model")
        mlflow.pyfunc.save_model(
            str(draft),
            loader_module=__name__,
            mlflow_model=described,
            code_paths=[*ipr_mlflow.__path__, *map(str, code_paths or [])],
            pip_requirements=requirements(model, [*(extra_pip_requirements or []), *inherited]),
            signature=signature or serving.signature(model),
            input_example=serving.input_example(model) if input_example is None else input_example,
            metadata=(described.metadata or {}) | _metadata(model) | (metadata or {}),
        )
        (draft / stored["file"]).write_bytes(content)
        if source:
            shutil.copytree(source.folder, draft / "source")
        described.model_size_bytes = sum(file.stat().st_size for file in draft.rglob("*"))
        described.save(str(draft / "MLmodel"))
        draft.replace(path)


def log_model(model: ReliabilityRegressor, name: str = "model", **options: Any) -> ModelInfo:
    """Log a fitted model. Takes `registered_model_name`, and the options of `save_model`."""
    flavor = sys.modules[__name__]
    return Model.log(artifact_path=None, name=name, flavor=flavor, model=model, **options)


def load_model(model_uri: str | Path, dst_path: str | None = None) -> ReliabilityRegressor:
    return _load(Path(mlflow.artifacts.download_artifacts(str(model_uri), dst_path=dst_path)))


def saving_options(folder: str) -> dict[str, Any]:
    """The options of `save_model` that let a changed copy of a saved model run as it did."""
    described, code = Model.load(folder), Path(folder, "code")
    return {
        "allow_pickle": _is_pickle(described.flavors[FLAVOR_NAME]),
        "code_paths": [path for path in code.iterdir() if path.name not in NOT_USERS_CODE],
        "extra_pip_requirements": read_requirements(Path(folder)),
        "metadata": described.metadata,
    }


def source_of(model: ReliabilityRegressor) -> SourceModel | None:
    """The MLflow model that this one was attached to."""
    inner = getattr(model.outcome, "estimator", None)
    return inner if isinstance(inner, SourceModel) else None


def _load_pyfunc(path: str) -> serving.ServedModel:
    return serving.ServedModel(_load(Path(path)))


def _load(folder: Path) -> ReliabilityRegressor:
    if not (folder / "MLmodel").is_file():
        raise InputError(f"{folder} is no MLflow model: it has no MLmodel file.")
    flavors = Model.load(str(folder)).flavors
    if FLAVOR_NAME not in flavors:
        raise InputError(
            f"The model has the flavors {list(flavors)}, but not {FLAVOR_NAME!r}. "
            "Use `attach` to add reliability to it."
        )
    stored = flavors[FLAVOR_NAME]
    if not {"file", "format_version", "sha256"} <= set(stored or ()):
        raise InputError("The model's MLmodel file is damaged. Copy or download the model again.")
    if _is_pickle(stored) and str(folder / "code") not in sys.path:
        sys.path.append(str(folder / "code"))
    model = read_estimator(folder, stored)
    if source := source_of(model):
        source.folder = model.outcome_.estimator.estimator.folder = str(folder.resolve() / "source")
    return model


def _is_pickle(stored: dict[str, Any]) -> bool:
    return stored["file"].endswith(".pkl")


def _metadata(model: ReliabilityRegressor) -> dict[str, Any]:
    stages = {"outcome": model.outcome_.keeps_rows, "reliability": model.reliability_.keeps_rows}
    keepers = [stage for stage, keeps in stages.items() if keeps]
    metadata = {
        "keeps_training_rows": bool(keepers),
        "training_rows_kept_by": keepers,
        "column_kinds": model.schema_.kinds,
    }
    return metadata | ({"source_model": source.uri} if (source := source_of(model)) else {})
