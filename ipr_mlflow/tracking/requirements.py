"""The packages that a saved model needs in order to run."""

import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ipr_mlflow.storage import manifest, own

# What this package imports in order to load a model and predict.
SERVING_MODULES = ("joblib", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost")


def needed_modules(model: Any) -> set[str]:
    objects, parts = manifest.own_objects(model)
    modules = {*SERVING_MODULES, *(["torch"] if "variance_network" in parts else [])}
    return modules | ({"cloudpickle", "skops", *own.modules_in(objects)} if objects else set())


def requirements(modules: set[str], extra: Iterable[str]) -> list[str]:
    """The exact versions of these modules here, then any `extra` lines for other packages."""
    # mlflow pins its own other distributions.
    names = {"mlflow", *own.distributions(modules - {"mlflow"})}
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
