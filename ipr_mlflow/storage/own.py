"""A user's own estimators, which only skops or pickle can store, and only for their versions."""

import io
import json
import pickle
import platform
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from types import FunctionType
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from ..errors import InputError
from .trust import PACKAGE, check_allowed, untrusted

FILES = SKOPS, PICKLE = "own.skops", "own.pkl"
ALWAYS_RECORDED = ("numpy", "pandas", "scipy", "sklearn", "xgboost")
_OURS = r"ipr_mlflow(?:_[0-9a-f]+)?(?=\.)"  # the installed package, or a model's copy of it


def write(objects: list[Any], *, allow_pickle: bool) -> tuple[str, bytes]:
    """The file's name and content."""
    import cloudpickle
    import skops.io  # slow to import, for it loads torch where that is installed

    try:
        content = skops.io.dumps(_simplified(objects), compression=ZIP_DEFLATED, compresslevel=1)
        from_skops(content)
    # skops fails in many ways on types that it does not know.
    except Exception as error:
        if not allow_pickle:
            raise InputError(
                f"This model cannot be stored without pickle ({error}). Pass allow_pickle=True "
                "if whoever loads it trusts you: loading a pickle can run any code."
            ) from error
        return PICKLE, cloudpickle.dumps(objects)
    return SKOPS, content


def read(name: str, content: bytes, saved_with: dict[str, str], folder: Path) -> list[Any]:
    check_allowed(pickled=name == PICKLE)
    with naming_versions(saved_with):
        return from_skops(content) if name == SKOPS else Unpickler(content, folder).load()


def from_skops(content: bytes, choose: Callable[[Any], Any] = lambda schema: schema) -> Any:
    """`choose` picks the part of the file's schema to rebuild."""
    import skops.io

    with ZipFile(io.BytesIO(content)) as given, ZipFile(renamed := io.BytesIO(), "w") as copy:
        for name in set(given.namelist()) - {"schema.json"}:
            copy.writestr(name, given.read(name))
        schema = json.dumps(choose(json.loads(given.read("schema.json"))))
        copy.writestr("schema.json", re.sub(f'(?<="__module__": "){_OURS}', PACKAGE, schema))
    names = skops.io.get_untrusted_types(data=renamed.getvalue())
    if foreign := untrusted(names):
        raise InputError(f"it holds the untrusted types {foreign}")
    return skops.io.loads(renamed.getvalue(), trusted=names)


class Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, folder: Path) -> None:
        super().__init__(io.BytesIO(content))
        if str(folder / "code") not in sys.path:
            sys.path.append(str(folder / "code"))  # the user's own source

    def find_class(self, module: str, name: str) -> Any:
        if np.__version__.startswith("1."):
            module = module.replace("numpy._core", "numpy.core")
        return super().find_class(re.sub(f"^{_OURS}", PACKAGE, module), name)


@contextmanager
def naming_versions(saved_with: dict[str, str]) -> Iterator[None]:
    try:
        yield
    # Another version of a library may fail in any way on this one's private state.
    except Exception as error:
        changed = [
            f"{name} {then} (here: {now})"
            for name, then in saved_with.items()
            if (now := _version(name)).partition("+")[0] != then.partition("+")[0]
        ]
        cause = f"It was saved with {', '.join(changed)}. " if changed else ""
        raise InputError(
            f"The model's own estimator could not be loaded ({type(error).__name__}: {error}). "
            f"{cause}Install the versions in the model's requirements.txt, or fit it again here."
        ) from error


def pinned_versions(folder: Path) -> dict[str, str]:
    """What the requirements of the MLflow model in this folder say that it was saved with."""
    file = folder / "requirements.txt"
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    return dict(re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE))


def versions(objects: list[Any]) -> dict[str, str]:
    names = distributions({*ALWAYS_RECORDED, *modules_in(objects)})
    return {name: _version(name) for name in ["python", *sorted(names)]}


def distributions(modules: set[str]) -> set[str]:
    """The installed packages that provide these top-level modules, ours apart."""
    foreign = (module for module in modules if not module.startswith("ipr_mlflow"))
    return {name for module in foreign for name in _installed().get(module, [])}


def modules_in(objects: list[Any]) -> set[str]:
    """The top-level packages of every class and function that the objects hold."""
    import cloudpickle

    found = set()

    class Visitor(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType):
                found.add(value.__module__ or "")
            return super().reducer_override(value)

    Visitor(io.BytesIO()).dump(objects)
    if any(re.match(rf"{_OURS}\.networks", module) for module in found):
        found.add("torch")
    return {module.partition(".")[0] for module in found}


def _simplified(objects: list[Any]) -> list[Any]:
    """A copy without two things that skops cannot write, and that scikit-learn does without."""
    import cloudpickle

    class Simplifier(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, pd.Index):  # of columns to choose
                return list, (value.tolist(),)
            if type(value).__name__.endswith("MetadataRequest") and not isinstance(
                value.owner, str
            ):
                return (
                    object.__new__,
                    (type(value),),
                    vars(value) | {"owner": type(value.owner).__name__},
                )
            return super().reducer_override(value)

    Simplifier(content := io.BytesIO()).dump(objects)
    return pickle.loads(content.getvalue())


def _version(name: str) -> str:
    if name == "python":
        return platform.python_version()
    with suppress(PackageNotFoundError):
        return version(name)
    return "not installed"


@cache
def _installed() -> Any:
    return packages_distributions()
