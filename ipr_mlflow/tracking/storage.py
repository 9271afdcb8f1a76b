"""Turn an estimator into a file and back: with skops, or with pickle on request."""

import hashlib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import cloudpickle
from mlflow.environment_variables import MLFLOW_ALLOW_PICKLE_DESERIALIZATION

from ipr_mlflow.errors import InputError

# Raise this, with a migration in `read_estimator`, whenever the stored classes change.
FORMAT_VERSION = 1

# Classes that skops may rebuild, beyond scikit-learn's estimators. A model's files cannot add any.
TRUSTED = (
    "ipr_mlflow.",
    "numpy.dtype",
    "sklearn._loss.",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.gaussian_process.kernels.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.model_selection._split.",
    "sklearn.neighbors._ball_tree.",
    "sklearn.neighbors._kd_tree.",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.tree._tree.",
    "sklearn.utils._bunch.",
    "xgboost.core.Booster",
    "xgboost.sklearn.",
)


def serialise(model: Any, *, allow_pickle: bool) -> tuple[dict[str, Any], bytes]:
    """What `read_estimator` needs to know about the file, and its content."""
    try:
        file, content = "model.skops", _to_skops(model)
    # skops fails in many ways on types that it does not know.
    except Exception as error:
        if not allow_pickle:
            raise InputError(
                f"This model cannot be stored without pickle ({error}). Pass allow_pickle=True "
                "if whoever loads it trusts you: loading a pickle can run any code."
            ) from error
        file, content = "model.pkl", cloudpickle.dumps(model)
    return {"format_version": FORMAT_VERSION, "file": file, "sha256": _checksum(content)}, content


def read_estimator(folder: Path, stored: dict[str, Any]) -> Any:
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {stored['format_version']}, but this ipr-mlflow reads "
            f"formats up to {FORMAT_VERSION}. Upgrade to a newer release."
        )
    file = folder / stored["file"]
    if not file.is_file() or _checksum(content := file.read_bytes()) != stored["sha256"]:
        raise InputError(
            f"The model's file {file.name} is missing, truncated or changed: it does not match "
            "its checksum. Copy or download the model again."
        )
    if file.suffix == ".skops":
        return _from_skops(content)
    if not MLFLOW_ALLOW_PICKLE_DESERIALIZATION.get():
        raise InputError(
            f"The model is a pickle, which {MLFLOW_ALLOW_PICKLE_DESERIALIZATION.name} forbids. "
            "Set that variable to true if you trust the model."
        )
    return cloudpickle.loads(content)


def _to_skops(model: Any) -> bytes:

    import skops.io  # slow to import, for it loads torch where that is installed

    content = skops.io.dumps(model, compression=ZIP_DEFLATED, compresslevel=1)
    _from_skops(content)
    return content


def _from_skops(content: bytes) -> Any:
    import skops.io

    names = skops.io.get_untrusted_types(data=content)
    if foreign := _foreign(names):
        raise InputError(f"it holds the untrusted types {foreign}")
    return skops.io.loads(content, trusted=names)


def _foreign(names: Iterable[str]) -> list[str]:
    def is_trusted(name: str) -> bool:
        module, _, attribute = name.rpartition(".")
        found = name.startswith(TRUSTED) and getattr(import_module(module), attribute)
        # A function, or a class that a trusted module merely imports, does not count.
        return isinstance(found, type) and found.__module__ == module

    return [name for name in names if not is_trusted(name)]


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
