"""From the arguments to data: files, and the columns that have a role."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from ipr_mlflow.cli.options import OnePrediction, names
from ipr_mlflow.data import BUILT_IN, Dataset, Kind, ReadOptions, load_dataset, suspicious_columns
from ipr_mlflow.data.names import find_column, matches
from ipr_mlflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from ipr_mlflow.columns.timeline import Timeline
    from ipr_mlflow.learners import LoggedPredictions
    from ipr_mlflow.regressor import ReliabilityRegressor

ROLES = {"group": "groups", "time": "time", "weight": "sample_weight", "by": "by", "id": "ids"}


def given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named options that the user set."""
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value not in (None, "")}


def filled(kind: Any, arguments: Namespace) -> Any:
    """A dataclass whose fields are options of the same names."""
    chosen = given(arguments, [field.name for field in fields(kind)]).items()
    return kind(**{name: tuple(value) if type(value) is list else value for name, value in chosen})


def read(
    arguments: Namespace,
    source: str,
    kinds: Mapping[str, Kind] | None = None,
    target: str | Sequence[str] | None = None,
    *,
    labelled: bool = True,
) -> Dataset:
    """A file or built-in set. `kinds` are a model's columns, `target` the default --target."""
    options = filled(ReadOptions, arguments)
    if kinds is None:  # store 007 is a name, and no number
        options = replace(
            options, categories=(*options.categories, *getattr(arguments, "series", ()))
        )
    data = load_dataset(
        source,
        [name for name in arguments.target or () if name] or target,
        drop=getattr(arguments, "drop", ()),
        options=options,
        kinds=kinds,
        labelled=labelled,
        numbered=True,
    )
    if data.n_unlabelled:
        warnings.warn(unlabelled_note(data), stacklevel=1)
    return data


def read_training(
    arguments: Namespace,
    source: str,
    kinds: Mapping[str, Kind] | None = None,
    target: str | Sequence[str] | None = None,
) -> Dataset:
    """Rows to learn from. A column of groups or weights is no input unless it is kept."""
    data = read(arguments, source, kinds, target)
    if kinds is not None:
        return data
    from ipr_mlflow.learners.logged import logged_columns

    timeline = timeline_of(arguments, data)
    logged = logged_columns(logged_outcome(arguments, data), data.X.columns)
    on_timeline = timeline.columns if timeline else []
    needed = [*given(arguments, ["calibrate_by"]).values(), *logged, *on_timeline]
    kept = [
        find_column(name, data.X, data.name) for name in [*getattr(arguments, "keep", ()), *needed]
    ]
    roles = given(arguments, ["group", "weight"]).values()
    aside = list({name for role in roles for name in matches(role, data.X) if name not in kept})
    data = replace(data, X=data.X.drop(columns=aside), dropped=data.dropped.join(data.X[aside]))
    inputs = data.X.drop(columns=[*logged, *on_timeline])
    for y in each_target(data):
        for warning in suspicious_columns(inputs.loc[y.index], y):
            warnings.warn(warning, stacklevel=1)
    return data


def each_target(data: Dataset) -> list["pd.Series"]:
    """Each without its gaps."""
    assert data.y is not None
    table = data.y if data.y.ndim == 2 else data.y.to_frame()
    return [table[name].dropna() for name in table]


def logged_outcome(arguments: Namespace, data: Dataset) -> "LoggedPredictions | None":
    """--prediction-column makes one."""
    from ipr_mlflow.learners import LoggedPredictions

    name = getattr(arguments, "prediction_column", None)
    quantiles = getattr(arguments, "quantile_columns", None)
    if not name:
        if quantiles:
            raise InputError("--quantile-columns needs --prediction-column, such as the median.")
        return None
    if arguments.outcome:
        raise InputError("--prediction-column is the outcome already. Leave out --outcome.")
    if len(names(name)) > 1 and not matches(name, data.X):
        raise InputError(f"--prediction-column names {name}. {OnePrediction.remedy}")
    if quantiles:
        quantiles = {p: find_column(column, data.X, data.name) for p, column in quantiles.items()}
    return LoggedPredictions(find_column(name, data.X, data.name), quantiles)


def timeline_of(arguments: Namespace, data: Dataset) -> "Timeline | None":
    """--series or --cutoff beside --time makes one."""
    from ipr_mlflow.columns.timeline import Timeline

    series, cutoff = getattr(arguments, "series", ()), getattr(arguments, "cutoff", None)
    if not series and not cutoff:
        return None
    if not arguments.time:
        raise InputError(
            "--series and --cutoff need --time, the column that says when each target falls."
        )
    time, *found = (find_column(name, data.X, data.name) for name in [arguments.time, *series])
    cutoff = find_column(cutoff, data.X, data.name) if cutoff else None
    return Timeline(time, found[0] if len(found) == 1 else found or None, cutoff)


def per_row(arguments: Namespace, data: Dataset, *, optional: Iterable[str] = ()) -> dict[str, Any]:
    """The columns of options such as --group and --time, under the names that Python takes."""
    return {
        ROLES[option]: data.column(name, typed=option in ("time", "weight"))
        for option, name in given(arguments, ROLES).items()
        if option not in optional or matches(name, [*data.X, *data.dropped])
    }


def unlabelled_note(data: Dataset) -> str:
    return f"Left out {data.n_unlabelled:,} row(s) of {data.name} that have no target."


def judged(arguments: Namespace, model: "ReliabilityRegressor") -> tuple[Dataset, dict[str, Any]]:
    """Labelled rows to judge a model on, and the options that go with them."""
    data = read(arguments, arguments.data, model.schema_.kinds, target_of(model, arguments.data))
    options = per_row(arguments, data) | given(arguments, ["confidence_level"])
    return data, options | {"source": data.source}


def target_of(model: "ReliabilityRegressor", source: str) -> str | list[str] | None:
    """The default for --target: a built-in set has its own, and a file the model's."""
    return None if source in BUILT_IN else model.target_names_ or model.target_name_
