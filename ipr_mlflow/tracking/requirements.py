"""The packages that a saved model needs in order to run."""

import io
import warnings
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

# What this package imports in order to load a model and predict.
SERVING_MODULES = (
    *("cloudpickle", "joblib", "mlflow", "numpy", "packaging", "pandas", "pyarrow"),
    *("scipy", "sklearn", "skops", "xgboost"),
)


def requirements(model: Any, extra: Iterable[str]) -> list[str]:
    """Exact versions of what the model uses here, then any `extra` lines for other packages."""
    modules = {*SERVING_MODULES, *_modules_in(model)} - {"ipr_mlflow"}
    names = {name for module in modules for name in _distributions(module)}
    # A local version such as +cpu exists on no public index.
    pinned = {canonicalize_name(name): version(name).partition("+")[0] for name in names}
    lines = [f"{name}=={pinned[name]}" for name in sorted(pinned)]
    return lines + [line for line in dict.fromkeys(extra) if _is_new(line, pinned)]


def read_requirements(folder: Path) -> list[str]:
    file = folder / "requirements.txt"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return [line for line in map(str.strip, lines) if line and not line.startswith("#")]


def _is_new(line: str, pinned: dict[Any, str]) -> bool:
    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return True  # one of pip's options, or a file
    have = pinned.get(canonicalize_name(wanted.name))
    if have and not wanted.specifier.contains(have, prereleases=True):
        warnings.warn(
            f"The model will require {wanted.name}=={have}, with which it was fitted, "
            f"in place of {line}.",
            stacklevel=2,
        )
    return have is None


def _distributions(module: str) -> list[str]:
    # mlflow pins its own other distributions.
    return ["mlflow"] if module == "mlflow" else _installed().get(module, [])


@cache
def _installed() -> Any:
    return packages_distributions()


def _modules_in(model: Any) -> set[str]:
    """The top-level packages of every class and function that the model holds."""
    found = set()

    class Visitor(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType):
                found.add(value.__module__ or "")
            return super().reducer_override(value)

    Visitor(io.BytesIO()).dump(model)
    if any(module.startswith("ipr_mlflow.networks") for module in found):
        found.add("torch")
    return {module.partition(".")[0] for module in found}
