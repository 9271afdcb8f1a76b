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


class Once(Action):
    """A later setting may override an earlier one. But a second column or file would be lost."""

    remedy = "Leave one out."

    def __call__(self, parser: Any, arguments: Any, name: Any, option_string: Any = None) -> None:
        earlier = getattr(arguments, self.dest)
        if earlier and name and earlier != name:
            raise ArgumentError(
                self, f"takes one value, got {earlier!r} and {name!r}. {self.remedy}"
            )
        setattr(arguments, self.dest, name or earlier)


class OnePrediction(Once):
    remedy = (
        "A model has one column of predictions. If these are rival models', train on each, with "
        "the others in --drop. If there is one for each horizon, stack them into rows with a time "
        "and a cutoff, as pandas.melt does."
    )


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


def quantile_columns(text: str) -> dict[float, str]:
    pairs = [pair.partition(":") for pair in names(text)]
    try:
        columns = {float(level): name.strip() for level, _, name in pairs}
    except ValueError:
        columns = {}
    if len(columns) < len(pairs) or not all(0 < p < 1 and name for p, name in columns.items()):
        raise ArgumentTypeError(
            "must be LEVEL:COLUMN pairs with different levels between 0 and 1, such as "
            f"0.05:q5,0.95:q95, got {text!r}"
        )
    return columns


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


def single(name: str, help: str) -> Option:
    """One column or file."""
    return Option(name, help, action=Once)


def _columns(name: str, help: str) -> Option:
    """A comma list, which may also be given several times."""
    return Option(name, help, names, action="extend", default=[])


DATA = "a CSV, TSV, Parquet or Excel file, or a built-in name such as diabetes"
MODEL_URI = "such as models:/prices/1, models:/prices@champion or a folder"

TARGET = Option("--target", "the column to predict; repeat it for several", action="append")
DROP = _columns("--drop", "columns to leave out, such as id,name")
GROUP = single("--group", "a column whose rows are held out together, such as a patient")
TIME = single("--time", "a column that orders the rows in time")
WEIGHT = single("--weight", "a column of sample weights")
BY = single("--by", "a column by which the report splits its results")
LEVEL = Option("--confidence-level", "the share of targets that intervals should hold", float)
TOLERANCE = Option(
    "--tolerance", "the largest acceptable error, such as 500, or 10%% of the prediction", tolerance
)
MIN_PRECISION = Option(
    "--min-precision", "the share of accepted rows that must be within it, such as 0.9", float
)
SHOW_ROWS = Option("--show-rows", "let the run show cells, such as the least reliable rows", bool)
ALIAS = Option("--alias", "the alias that promotion moves (default: champion)")
STATE = Option(
    "--state",
    "the folder for finished trials and cells (default: .ipr)",
    state_folder,
    default=".ipr",
)

JUDGING = [TARGET, GROUP, TIME, WEIGHT, LEVEL]
REGISTER = Option("--register", "the name under which to register the model")

# `train` and `attach` show their options under these headings, after the few that most users need.
ROWS = [
    GROUP,
    TIME,
    WEIGHT,
    _columns("--keep", "columns of --group or --weight to use as inputs too"),
]
FORECASTS = [
    _columns("--series", "with --time: the columns that name a series, such as store,item"),
    single("--cutoff", "with --time: the column of the last time known when a forecast was made"),
]
ANSWERS = [
    TOLERANCE,
    MIN_PRECISION,
    Option("--error-scale", "absolute (default), or relative to the prediction"),
    Option("--bounds", "LOW,HIGH that clip the intervals, such as 0,None", bounds),
    single("--calibrate-by", "a column whose values each get their own coverage"),
]
TESTING = [
    BY,
    SHOW_ROWS,
    single("--test", "a file to test on, in place of a share of the data"),
    Option("--test-share", "the share of rows to test on (default: 0.2)", float),
    Option(
        "--refit",
        "then fit on every row, and log that model (default where rows have a clock; "
        "--no-refit logs the tested one)",
        bool,
    ),
    Option("--promote", "give the version the alias, if it passes the checks of promote", bool),
    ALIAS,
]
OUTCOME_DATA = single("--outcome-data", "a file of the rows that an existing model was trained on")
FITTING = [
    Option("--reliability", "auto (default), constant, variance, a learner or a heuristic"),
    Option("--reliability-params", "its hyperparameters, as JSON", json_object),
    Option("--cv", "the number of folds", count),
    Option("--n-jobs", "folds to fit at once", int),
    Option("--seed --random-state", "seeds the splits, tuning and learners (default: 0)", count),
    Option("--trials", "Optuna trials per stage; 0 does not tune", count),
    Option("--timeout", "seconds after which no new trial starts", float),
    Option("--objective", "for stage 2: reliability_rmse (default), interval_score or crps"),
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
    Option(
        "--missing", "more values that mean missing, such as unknown,-999", names, action="extend"
    ),
    Option(
        "--categories",
        "columns to read as categories, whatever they look like",
        names,
        action="extend",
    ),
]
TRACKED = {"tracking": TRACKING, "reading files": READING}
