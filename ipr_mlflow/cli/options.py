"""Options that several verbs share, and how their values are read."""

import json
import os
from argparse import SUPPRESS, Action, ArgumentError, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from tempfile import gettempdir
from typing import Any


class Option:
    """One argument. Left out, it is None, so that the function behind it picks the default."""

    def __init__(
        self, names: str, help: str, read: Callable[[str], Any] = str, **more: Any
    ) -> None:
        self.names, self.help, self.read, self.more = names, help, read, more

    def add_to(self, section: Any) -> None:
        if self.read is not bool:
            section.add_argument(*self.names.split(), help=self.help, type=self.read, **self.more)
            return
        flag = section.add_argument(self.names, help=self.help, action="store_const", const=True)
        opposite = self.names.replace("--", "--no-")
        section.add_argument(
            opposite, help=SUPPRESS, action="store_const", const=False, dest=flag.dest
        )


class OneTarget(Action):
    """Of other repeated options the last one counts. Here the first would become an input."""

    def __call__(self, parser: Any, arguments: Any, name: Any, option_string: Any = None) -> None:
        earlier = getattr(arguments, self.dest)
        if earlier and name and earlier != name:
            raise ArgumentError(
                self,
                f"a model has one target, got {earlier!r} and {name!r}. "
                "Train one model for each, with the other in --drop.",
            )
        setattr(arguments, self.dest, name or earlier)


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, names(text)))


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"must be a whole number, 0 or more, got {text!r}")
    return int(text)


def bounds(text: str) -> tuple[float | None, ...]:
    ends = [end.strip() for end in text.strip("()[] ").split(",")]
    if len(ends) != 2:
        raise ArgumentTypeError(f"must be LOW,HIGH, such as 0,100 or 0,None, got {text!r}")
    return tuple(None if end.lower() in ("", "none", "null") else float(end) for end in ends)


def json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            f"""must be JSON such as '{{"max_depth": 4}}', got {text!r}"""
        ) from None


def tolerance(text: str) -> float | str:
    """A number, or a percentage as it was typed."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise ArgumentTypeError(f"must be 0 or more, such as 500 or 10%, got {text!r}")
    return f"{number:f}".rstrip("0").rstrip(".") + "%" if "%" in text else number


def state_folder(text: str) -> Path:
    """`mlflow run GIT_URL` works in a new temporary folder each time, so there the cache serves."""
    scratch = Path(gettempdir()).resolve()
    is_clone = any(
        folder.parent == scratch and folder.name.startswith("tmp") and (folder / ".git").exists()
        for folder in [Path.cwd(), *Path.cwd().parents]
    )
    if "MLFLOW_RUN_ID" not in os.environ or not is_clone:
        return Path(text)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ipr-mlflow", text)


def _columns(name: str, help: str) -> Option:
    """A comma list, which may also be given several times."""
    return Option(name, help, names, action="extend", default=[])


DATA = "a CSV, TSV, Parquet or Excel file, or a built-in name such as diabetes"
MODEL_URI = "such as models:/prices/1, models:/prices@champion or a folder"

TARGET = Option("--target", "the column to predict", action=OneTarget)
DROP = _columns("--drop", "columns to leave out, such as id,name")
GROUP = Option("--group", "a column whose rows are held out together, such as a patient")
TIME = Option("--time", "a column that orders the rows in time")
WEIGHT = Option("--weight", "a column of sample weights")
BY = Option("--by", "a column by which the report splits its results")
LEVEL = Option("--confidence-level", "the share of targets that intervals should hold", float)
TOLERANCE = Option(
    "--tolerance", "the largest acceptable error, such as 500, or 10%% of the prediction", tolerance
)
MIN_PRECISION = Option(
    "--min-precision", "the share of accepted rows that must be within it, such as 0.9", float
)
SHOW_ROWS = Option("--show-rows", "the report shows the least reliable rows' values", bool)
ALIAS = Option("--alias", "the alias that promotion moves (default: champion)")
STATE = Option(
    "--state",
    "the folder for finished trials and cells (default: .ipr)",
    state_folder,
    default=".ipr",
)

JUDGING = [TARGET, GROUP, TIME, WEIGHT, LEVEL]
LABELLED = [
    TARGET,
    DROP,
    GROUP,
    TIME,
    _columns("--series", "with --time: the columns that name a series, such as store,item"),
    Option("--cutoff", "with --time: the column of the last time known when a forecast was made"),
    WEIGHT,
    _columns("--keep", "columns of --group, --time or --weight to use as features too"),
    BY,
    SHOW_ROWS,
    Option("--outcome-data", "a file of the rows that an existing model was trained on"),
]
MODEL = [
    Option("--reliability", "auto (default), constant, variance, a learner or a heuristic"),
    Option("--reliability-params", "its hyperparameters, as JSON", json_object),
    LEVEL,
    TOLERANCE,
    MIN_PRECISION,
    Option("--error-scale", "absolute (default), or relative to the prediction"),
    Option("--bounds", "LOW,HIGH that clip the intervals, such as 0,None", bounds),
    Option("--calibrate-by", "a column whose values each get their own coverage"),
    Option("--cv", "the number of folds", count),
    Option("--n-jobs", "folds to fit at once", int),
    Option("--seed --random-state", "seeds the splits, tuning and learners (default: 0)", count),
]
TRAINING = [
    Option("--trials", "Optuna trials per stage; 0 does not tune (default: up to 20)", count),
    Option("--timeout", "seconds after which no new trial starts", float),
    Option("--objective", "for stage 2: reliability_rmse (default), interval_score or crps"),
    Option("--test", "a file to test on, in place of a share of the data"),
    Option("--test-share", "the share of rows to test on (default: 0.2)", float),
    Option("--refit", "log a model fitted on every row, in place of the tested one", bool),
    Option("--register", "the name under which to register the model"),
    Option("--promote", "give it the alias, if it passes the checks of promote", bool),
    ALIAS,
    STATE,
]
TRACKING = [
    Option("--experiment", "the MLflow experiment"),
    Option("--run-name", "the run's name"),
]
READING = [
    Option("--encoding", "text encoding, if not UTF-8, UTF-16 or Windows-1252; such as cp1251"),
    Option("--separator", "the character between fields, or 'tab' (default: detected)"),
    Option("--sheet", "the sheet to read, in a workbook that has several"),
    Option("--header-row", "number of the row with the column names, counted from 1"),
    Option("--decimal", "the decimal mark, '.' or ','; the other one then marks thousands"),
    Option("--date-order", "dmy, mdy or ymd, for dates such as 01/02/2024"),
    Option("--missing", "more values that mean missing, such as unknown,-999", names),
    Option("--categories", "columns to read as categories, whatever they look like", names),
]
TRACKED = {"tracking": TRACKING, "reading files": READING}
