"""The MLflow flavor `ipr`."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.models import Model, ModelSignature
from mlflow.models.model import ModelInfo
from sklearn.utils.validation import check_is_fitted

from ipr_mlflow import storage
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.serving import pyfunc
from ipr_mlflow.serving.limits import Limits
from ipr_mlflow.serving.loading import FLAVOR_NAME, SOURCE, has_users_signature, load_folder
from ipr_mlflow.serving.source import source_of
from ipr_mlflow.tracking import carried_code, uris
from ipr_mlflow.tracking.requirements import (
    either_build_of_xgboost,
    inherited_requirements,
    needed_modules,
    requirements,
    requirements_of_its_own,
)
from ipr_mlflow.version import __version__

# MLflow copies these from the working folder, where they describe another project.
UV_FILES = ("uv.lock", "pyproject.toml", ".python-version")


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
    model_config: dict[str, Any] | None = None,
    mlflow_model: Model | None = None,
) -> None:
    """Save a fitted model as a new folder, which appears whole or not at all.

    Parameters
    ----------
    allow_pickle : bool
        Permits pickle for an estimator of your own that cannot be stored otherwise.
    code_paths, extra_pip_requirements : list, optional
        That estimator's source, if it is no installed package, and what it needs.
    model_config : dict, optional
        Limits on a request: `max_cells` and `max_rows_with_reasons`.
    input_example, signature, metadata, mlflow_model : optional
        As in MLflow's own flavors. The default example is a made-up row of typical values.

    Examples
    --------
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant").fit(*friedman(100))
    >>> ipr_mlflow.save_model(model, "prices")
    """
    if not isinstance(model, ReliabilityRegressor):
        raise InputError(f"The model must be a ReliabilityRegressor, got {type(model).__name__}.")
    check_is_fitted(model)
    limits = Limits.from_config(model_config)
    path = Path(path).resolve()
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise FileExistsError(f"{path} exists already. Choose a new folder for the model.")
    path.parent.mkdir(parents=True, exist_ok=True)

    files, modules = storage.to_files(model, allow_pickle=allow_pickle), needed_modules(model)
    described = mlflow_model or Model()
    entry = {"ipr_mlflow_version": __version__, "users_signature": bool(signature)}
    described.add_flavor(FLAVOR_NAME, **entry, **storage.flavor_entry(files))
    if input_example is None:
        input_example = pyfunc.input_example(model, signature.inputs if signature else None)
    source = source_of(model)
    inherited = inherited_requirements(Path(source.folder), SOURCE) if source else []
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch, either_build_of_xgboost():
        draft = Path(scratch, "model")
        package = carried_code.write_package(Path(scratch), networks="torch" in modules)
        mlflow.pyfunc.save_model(
            str(draft),
            loader_module=f"{package.name}.serving.pyfunc",
            mlflow_model=described,
            code_paths=[*map(str, [package, *(code_paths or [])])],
            pip_requirements=requirements(modules, [*(extra_pip_requirements or []), *inherited]),
            signature=signature or pyfunc.signature(model),
            input_example=input_example,
            model_config=asdict(limits),
            metadata=(described.metadata or {}) | _metadata(model) | (metadata or {}),
        )
        for name, content in files.items():
            (draft / name).write_bytes(content)
        for name in UV_FILES:
            (draft / name).unlink(missing_ok=True)
        if source:
            shutil.copytree(source.folder, draft / SOURCE)
        described.model_size_bytes = sum(file.stat().st_size for file in draft.rglob("*"))
        described.save(str(draft / "MLmodel"))
        draft.replace(path)


def log_model(model: ReliabilityRegressor, name: str = "model", **options: Any) -> ModelInfo:
    """Log a fitted model. Takes `registered_model_name`, and the options of `save_model`.

    Examples
    --------
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant").fit(*friedman(100))
    >>> ipr_mlflow.log_model(model).model_uri.startswith("models:/")
    True
    """
    flavor = sys.modules[__name__]
    with either_build_of_xgboost():
        return Model.log(artifact_path=None, name=name, flavor=flavor, model=model, **options)


def load_model(model_uri: str | Path, dst_path: str | None = None) -> ReliabilityRegressor:
    """The estimator of a saved or logged model, of any release.

    Examples
    --------
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant").fit(*friedman(100))
    >>> ipr_mlflow.save_model(model, "saved")
    >>> ipr_mlflow.load_model("saved").outcome
    'lr'
    """
    uri = uris.without_latest(model_uri)
    return load_folder(Path(mlflow.artifacts.download_artifacts(uri, dst_path=dst_path)))


def saving_options(folder: str) -> dict[str, Any]:
    """The options of `save_model` that let a changed copy of a saved model run as it did."""
    described, code = Model.load(folder), Path(folder, "code")
    example = described.load_input_example(folder)
    params = described.load_input_example_params(folder)
    return {
        "allow_pickle": any(Path(folder).glob("*.pkl")),
        "code_paths": [
            path
            for path in code.glob("*")
            if not path.name.startswith((carried_code.PREFIX, "__pycache__"))
        ],
        "extra_pip_requirements": requirements_of_its_own(Path(folder)),
        "metadata": described.metadata,
        "model_config": described.flavors["python_function"].get("config"),
        # Our own signature is made anew for each copy, whose outputs may differ.
        "signature": described.signature if has_users_signature(described) else None,
        "input_example": (example, params) if params else example,
    }


def check_savable(model: ReliabilityRegressor, *, allow_pickle: bool) -> None:
    """Refuse, before any fitting, an estimator of the user's that could not be saved."""
    storage.to_files(model, allow_pickle=allow_pickle)


def _load_pyfunc(path: str) -> Any:
    """Models of format 1 name this module as their loader."""
    return pyfunc.ServedModel(Path(path), Limits())


def _metadata(model: ReliabilityRegressor) -> dict[str, Any]:
    keepers = model.stages_keeping_rows_
    metadata = {
        "keeps_training_rows": bool(keepers),
        "training_rows_kept_by": keepers,
        "keeps_training_words": any(
            alone.fitted_.reader.keeps_words for alone in model.by_target().values()
        ),
        "column_kinds": dict(model.schema_.kinds),
    }
    return metadata | ({"source_model": source.uri} if (source := source_of(model)) else {})
