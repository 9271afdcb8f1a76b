"""The verbs and their options."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from ipr_mlflow import __version__
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import Option, names, numbers

DATA = "a CSV, TSV, Parquet or Excel file, or a built-in name such as diabetes"
MODEL_URI = "such as models:/prices/1, models:/prices@champion or a folder"
TRACKING = {"tracking": options.TRACKING, "reading files": options.READING}

VERBS: dict[str, tuple[str, dict[str, list[Option]]]] = {
    "train": (
        "tune, fit, test and log a model",
        {
            "data": [
                Option("data", f"{DATA} (default: friedman)", nargs="?", default="friedman"),
                *options.LABELLED,
                Option("--prediction-column", "a system's logged predictions, as the outcome"),
            ],
            "model": [
                Option(
                    "--outcome", "knn lr nn rf rt svr xgb (default) mlp_ml mlp_bayes mlp_bootstrap"
                ),
                Option("--outcome-params", "its hyperparameters, as JSON", options.json_object),
                Option("--log-target", "the outcome model learns the logarithm", bool),
                Option("--like", "a model whose settings and columns to reuse, without tuning"),
                Option("--allow-pickle", "needed if that model is stored as a pickle", bool),
                *options.MODEL,
            ],
            "training": options.TRAINING,
            **TRACKING,
        },
    ),
    "predict": (
        "add the output columns to a file",
        {
            "data": [
                Option("model_uri", MODEL_URI),
                Option("data", DATA),
                Option("-o --output", "the .csv, .tsv, .parquet or .xlsx to write", required=True),
                Option("--prefix", "put before the names of the output columns", default=""),
                options.LEVEL,
                Option("--tolerance", "add p_within, the chance of an error at most this", float),
            ],
            "reading files": options.READING,
        },
    ),
    "compare": (
        "compare reliability methods by the paper's protocol",
        {
            "data": [
                Option("data", f"{DATA}; or several", nargs="+"),
                options.TARGET,
                options.DROP,
                options.GROUP,
            ],
            "study": [
                Option("--outcomes", "the outcome learners (default: lr,rf,xgb)", names),
                Option(
                    "--methods", "the reliability methods (default: auto and the paper's)", names
                ),
                Option(
                    "--repeats", "random splits, or a list with one per set (default: 3)", numbers
                ),
                *options.PROTOCOL,
                Option("--n-jobs", "cells at once (default: one per core)", int, default=-1),
                Option("--scheduler", "the address of a Dask scheduler to run the cells"),
                options.STATE,
            ],
            **TRACKING,
        },
    ),
    "coverage": (
        "study the coverage of variance networks",
        {
            "data": [
                Option("data", f"{DATA} (default: the Friedman sets)", nargs="?"),
                options.TARGET,
                options.DROP,
            ],
            "study": options.COVERAGE,
            **TRACKING,
        },
    ),
    "attach": (
        "add reliability to an MLflow model that exists",
        {
            "data": [
                Option("model_uri", MODEL_URI),
                Option("data", f"labelled rows that it has not seen: {DATA}"),
                *options.LABELLED,
            ],
            "model": options.MODEL,
            "training": options.TRAINING,
            **TRACKING,
        },
    ),
    "evaluate": (
        "log the metrics and the report on labelled rows",
        {
            "data": [
                Option("model_uri", MODEL_URI),
                Option("data", DATA),
                *options.JUDGING,
                options.BY,
                Option("--recalibrate", "then log a new version, calibrated on these rows", bool),
                Option("--register", "that version's name (default: the one in MODEL_URI)"),
            ],
            **TRACKING,
        },
    ),
    "monitor": (
        "estimate the error on unlabelled rows",
        {
            "data": [
                Option("model_uri", MODEL_URI),
                Option("data", DATA),
                Option("--target", "the column of labels, if any (default: the model's target)"),
                Option("--time", "the column by which to report each period"),
                Option("--period", "such as D, W or M (default: chosen from the data)"),
            ],
            **TRACKING,
        },
    ),
    "promote": (
        "move an alias to a version that passes its checks",
        {
            "data": [
                Option("name", "the registered model"),
                Option("version", "the version to check"),
                Option("data", DATA),
                *options.JUDGING,
                options.ALIAS,
            ],
            **TRACKING,
        },
    ),
}


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        "ipr-mlflow",
        description="How far off each prediction of a regression model is likely to be.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    flags = set()
    for verb, (purpose, sections) in VERBS.items():
        command = verbs.add_parser(verb, help=purpose, description=purpose, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print the result as one object")
        for title, members in sections.items():
            section = command.add_argument_group(title)
            for option in members:
                option.add_to(section)
                flags |= {option.names} if option.read is bool else set()
    return parser.parse_args(_tidied(argv, flags | {"--json"}))


def _tidied(argv: Sequence[str], flags: set[str]) -> list[Any]:
    """Also take options as `mlflow run` writes them: `--log_target true`, `--bounds -1,1`."""
    words: list[str] = []
    for word in argv:
        last = words[-1] if words else ""
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            words.append(name.replace("_", "-") + equals + value)
        elif last in flags and word.lower() in ("true", "false"):
            words[-1] = last if word.lower() == "true" else f"--no-{last[2:]}"
        elif last.startswith("--") and "=" not in last and re.match(r"-[\d.]|-inf", word):
            words[-1] = f"{last}={word}"
        else:
            words.append(word)
    return [word for word in words if word != "--no-json"]
