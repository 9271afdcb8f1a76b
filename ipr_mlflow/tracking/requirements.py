"""The packages that a saved model needs in order to run."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ipr_mlflow.storage import manifest, own

# What this package imports in order to load a model and predict.
SERVING_MODULES = ("joblib", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost")
# Distributions that own the same files, and so cannot be installed at different versions.
SAME_PACKAGE = {"mlflow-skinny": "mlflow", "mlflow-tracing": "mlflow", "xgboost-cpu": "xgboost"}


def needed_modules(model: Any) -> set[str]:
    objects, parts = manifest.own_objects(model)
    modules = {*SERVING_MODULES, *(["torch"] if "variance_network" in parts else [])}
    return modules | ({"cloudpickle", "skops", *own.modules_in(objects)} if objects else set())


def requirements(modules: set[str], extra: Iterable[str]) -> list[str]:
    """The exact versions of these modules here, then any `extra` lines for other packages.

    XGBoost comes without GPU libraries, unless an `extra` line asks for its usual build.
    """
    # mlflow pins its own other distributions.
    names = {"mlflow", *own.distributions(modules - {"mlflow"})}
    pinned = {_package(name): f"{canonicalize_name(name)}=={_installed(name)}" for name in names}
    lines, extra = sorted(pinned.values()), list(dict.fromkeys(extra))
    if "xgboost" in pinned and "xgboost" not in map(_name, extra):
        lines.remove(pinned["xgboost"])
        lines += _xgboost_without_gpu(pinned["xgboost"].partition("==")[2])
    for line in extra:
        if (wanted := _parsed(line)) is None or _package(wanted.name) not in pinned:
            lines.append(line)
        else:
            _fits(wanted, pinned[_package(wanted.name)])
    return lines


def inherited_requirements(folder: Path, place: str) -> list[str]:
    """What the model in `folder` needs, once it lies at `place` inside one of ours.

    It has just been run here, so the versions here work together, which its own may not with ours.
    """
    constraints = {_package(c.name): c for c in map(_parsed, _lines(folder, constraints=True)) if c}
    lines = []
    for line in _lines(folder):
        if (folder / line).exists():  # such as a wheel
            lines.append(f"{place}/{line}")
        elif (wanted := _parsed(line)) is None:
            lines.append(line)
        else:
            if (limit := constraints.get(_package(wanted.name))) and not wanted.url:
                wanted.specifier &= limit.specifier
            if (have := _installed(wanted.name)) and not _fits(wanted, f"{wanted.name}=={have}"):
                wanted.specifier = SpecifierSet(f"=={have}")
            lines.append(str(wanted))
    return lines


def requirements_of_its_own(folder: Path) -> list[str]:
    """Those of one of our saved models, less XGBoost, whose build `requirements` chooses anew."""
    return [line for line in _lines(folder) if _package(_name(line)) != "xgboost"]


@contextmanager
def either_build_of_xgboost() -> Iterator[None]:
    """MLflow tries a model as it saves it, and would warn that `xgboost-cpu` is not installed."""

    def is_news(record: logging.LogRecord) -> bool:
        return re.findall(r"(?m)^ - (\S+)", record.getMessage()) != ["xgboost-cpu"]

    logger = logging.getLogger("mlflow.utils.requirements_utils")
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def _xgboost_without_gpu(version: str) -> list[str]:
    """On Linux the usual build brings NVIDIA's NCCL. The other build has no wheel for macOS."""
    return [
        f'xgboost-cpu=={version}; sys_platform == "linux"',
        f'xgboost=={version}; sys_platform != "linux"',
    ]


def _lines(
    folder: Path, name: str = "requirements.txt", *, constraints: bool = False, inside: bool = False
) -> Iterator[str]:
    """The requirements, or else the constraints, of a file and of those that it names."""
    text = (folder / name).read_text(encoding="utf-8") if (folder / name).exists() else ""
    for line in filter(
        None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    ):
        if found := re.fullmatch(r"(?:-([cr])|--([cr])(?:onstraint|equirement))[ =]*(.+)", line):
            limits = inside or "c" in found.groups()[:2]
            yield from _lines(folder, found[3], constraints=constraints, inside=limits)
        elif inside == constraints:
            yield line


def _parsed(line: str) -> Requirement | None:
    """None for one of pip's options, or a file."""
    with suppress(InvalidRequirement):
        return None if line.endswith(".whl") and "@" not in line else Requirement(line)
    return None


def _name(line: str) -> str:
    wanted = _parsed(line)
    return canonicalize_name(wanted.name) if wanted else ""


def _fits(wanted: Requirement, pin: str) -> bool:
    if not (fits := wanted.specifier.contains(pin.partition("==")[2], prereleases=True)):
        warnings.warn(
            f"The model will require {pin}, with which it was fitted, in place of {wanted}.",
            stacklevel=2,
        )
    return fits


def _package(name: str) -> str:
    return SAME_PACKAGE.get(canonicalize_name(name), canonicalize_name(name))


def _installed(name: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(name).partition("+")[0]  # a local version such as +cpu is on no index
    return None
